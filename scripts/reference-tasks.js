// A TypeDoc plugin that groups the names of the root entry point by task, going by the folder that declares each.
import { Comment, CommentTag, Converter } from 'typedoc';

/** A name goes to the first task that has its path. */
const TASKS = [
  ['Ask for limits, and predict pipelines', /^(advice\/(limits|pipeline)|launch\/(recommend|pipeline))/],
  ['Run and predict jobs', /^(launch|history|core\/run|runtime\/(prediction|time-left|scorecard|shift))/],
  ['Scale a pool and order a queue', /^advice/],
  ['Move workloads away from noisy neighbours', /^act/],
  ['Place workloads', /^schedule/],
  ['Collect and forecast usage', /^(usage|horizon|core\/sample)/],
  ['Probe a machine', /^probe/],
  ['Store, import and report', /^(store|import|report)/],
  ['Choose and evaluate models', /^(runtime|evaluate)/],
  ['Handle errors', /^core\/errors/],
];

export function load(app) {
  app.on('bootstrapEnd', () => {
    const [limits, run, ...others] = TASKS.map(([task]) => task);
    app.options.setValue('categoryOrder', [run, limits, ...others]);
  });
  app.converter.on(Converter.EVENT_RESOLVE_BEGIN, (context) => {
    for (const reflection of context.project.getChildByName('forerun').children) {
      const path = context.project.getSymbolIdFromReflection(reflection).packagePath.replace(/^src\//, '');
      const [task] = TASKS.find(([, pattern]) => pattern.test(path)) ?? [];
      if (task === undefined)
        app.logger.warn(`${reflection.name} belongs to no task in scripts/reference-tasks.js`);
      else
        (reflection.comment ??= new Comment()).blockTags.push(
          new CommentTag('@category', [{ kind: 'text', text: task }]),
        );
    }
  });
}
