import { textAt } from '../tables/json.js';
import { ownerOf, recordOf } from './kubernetes.js';
import type { Source } from './source.js';

/** `argo list -o json` or `kubectl get workflows -o json`: a run for each workflow. */
export const argo: Source = {
  format: 'argo',
  lists: { items: {} },
  records(workflow) {
    const at = (path: string): string | undefined => textAt(workflow, path);
    const isWorkflow = at('kind')
      ? /^workflow$/i.test(at('kind')!)
      : at('status.phase') && at('status.startedAt');
    if (!isWorkflow || !at('metadata.name')) return undefined;
    const message = at('status.phase') === 'Succeeded' ? '' : (at('status.message') ?? '');
    const record = {
      ...recordOf(workflow),
      job:
        at('metadata.labels.workflows.argoproj.io/cron-workflow') ??
        ownerOf(workflow, ['CronWorkflow', 'ScheduledWorkflow']) ??
        at('metadata.generateName')?.replace(/(?<=.)-$/, '') ??
        at('spec.workflowTemplateRef.name') ??
        at('metadata.name'),
      start: at('status.startedAt'),
      end: at('status.finishedAt'),
      outcome: at('status.phase') ?? 'pending',
      timedOut: /deadline|max duration/i.test(message),
      killed: message.startsWith('Stopped with strategy'),
      outOfMemory: message.includes('OOMKilled'),
    };
    return [record];
  },
};
