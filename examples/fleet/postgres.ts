// Run it on several machines, or under several HOST_NAMEs: each starts from what the others have learnt.
//   FORERUN_STORE=postgres://… HOST_NAME=a npx tsx examples/fleet/postgres.ts
import { Forerun } from 'forerun';
import { setting } from './settings.js';
import { compress } from './work.js';

const forerun = await Forerun.open({ store: setting('FORERUN_STORE'), host: process.env.HOST_NAME });

for (const megabytes of [2, 1, 3]) {
  const { seconds, predicted } = await forerun.run('compress', () => compress({ megabytes }), {
    size: megabytes,
  });
  console.log(
    `${megabytes} MB: predicted ${predicted?.seconds.toFixed(3) ?? 'nothing'}, took ${seconds.toFixed(3)} s`,
  );
}

await forerun.publishReading();
for (const { host, prediction } of await forerun.predictByHost('compress', { size: 4 }))
  console.log(`4 MB would take ${prediction.seconds.toFixed(3)} s on ${host}`);
await forerun.close();
