// A TypeDoc plugin that groups the names of the root entry point by task, going by the folder that declares each.
import { Comment, CommentTag, Converter } from 'typedoc';

/** A name goes to the first task that has its path. */
const TASKS = [
  ['Ask for limits, and predict pipelines', /^(advice\/(limits|pipeline)|jobs\/(recommend|pipeline))/],
  ['Dispatch tasks and run batches', /^(advice\/(dispatch|end-forecast)|jobs\/(dispatcher|batch))/],
  ['Scale a pool and order a queue', /^(advice|jobs\/autoscale|forecast\/arrivals|evaluate\/scaling)/],
  ['Run and predict jobs', /^(jobs|core\/(run|distribution)|model\/(prediction|time-left|scorecard|shift))/],
  ['Move workloads away from noisy neighbours', /^act/],
  ['Place workloads', /^schedule/],
  ['Collect and forecast usage', /^(usage|forecast|core\/sample)/],
  ['Probe a machine', /^probe/],
  ['Store, import and report', /^(store|files|report)/],
  ['Choose and evaluate models', /^(model|evaluate)/],
  ['Handle errors', /^core\/errors/],
];

export function load(app) {
  app.on('bootstrapEnd', () => {
    const [limits, dispatch, scale, run, ...others] = TASKS.map(([task]) => task);
    app.options.setValue('categoryOrder', [run, limits, dispatch, scale, ...others]);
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
