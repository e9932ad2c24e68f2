// Scores the dispatcher in closed loops, beside simple rules.
//   npm run bench -- dispatch hosts [SEED] | workflows [SEED] | ends [SEED] | batch FOLDER | scale [SHAPE]
const [name = 'hosts', argument] = process.argv.slice(2);
const { compare } = (await import(`./dispatch/${name}.js`)) as { compare: (input: unknown) => Promise<void> };
await compare(['hosts', 'workflows', 'ends'].includes(name) ? Number(argument ?? 1) : argument);
