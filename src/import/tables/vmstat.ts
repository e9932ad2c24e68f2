import type { ReadOptions } from '../options.js';
import { ambiguous } from '../problems.js';
import type { TextFile } from '../text-file.js';
import { lineBatches } from './lines.js';
import type { Row, Table } from './table.js';

const HEADER = /^\s*r\s+b\s+swpd\s.*\bbi\s+bo\s.*\bus\s+sy\s/i;
const BLOCK_BYTES = 1024;

/** The first line of column names, if these are the lines of vmstat. */
export function vmstatHeader(lines: string[]): string | undefined {
  return lines.slice(0, 100).find((line) => HEADER.test(line));
}

/** The output of `vmstat STEP`, with or without `-t`. It tells free memory only, so memory in use is unknown. */
export function vmstatTable(file: TextFile, firstHeader: string, options: ReadOptions): Table {
  const header = ['time', 'cpu %', 'io'];
  return {
    format: 'vmstat',
    header,
    place: 'line',
    mapped: true,
    async *rows() {
      let names = firstHeader.trim().split(/\s+/);
      let headed = false;
      let count = 0;
      for await (const { first, lines } of lineBatches(file)) {
        const rows: Row[] = [];
        lines.forEach((text, index) => {
          const cells = text.trim().split(/\s+/);
          if (HEADER.test(text)) [names, headed] = [cells, true];
          if (!/^\d+$/.test(cells[0]!) || (!headed && cells.length < names.length)) return;
          // Figures above the first header are a log's tail, which has lost its row since boot.
          if (!headed && count === 0) count++;
          const row: Row = { line: first + index, header, cells: [] };
          rows.push(row);
          // With -t the last heading is the zone, over a date and a time of day.
          const dated = /^\d{4}-\d\d-\d\d$/.test(cells.at(-2) ?? '');
          const figure = (name: string): number =>
            Number(cells[names.findIndex((each) => each.toLowerCase() === name)]);
          const [cpu, blocks] = [figure('us') + figure('sy'), figure('bi') + figure('bo')];
          if (count++ === 0) row.skip = 'the averages since boot';
          else if (cells.length !== names.length + Number(dated) || Number.isNaN(cpu + blocks))
            row.fault = `it does not have the ${names.length} figures of the header`;
          else if (dated)
            row.cells = [`${cells.slice(-2).join(' ')} ${names.at(-1)}`, cpu, blocks * BLOCK_BYTES];
          else if (options.stepSeconds !== undefined)
            row.cells = [1000 * (count - 1) * options.stepSeconds, cpu, blocks * BLOCK_BYTES];
          else
            throw ambiguous('vmstat prints no clock without -t; give its interval with --step').at(
              file.name,
              `line ${row.line}`,
            );
        });
        yield rows;
      }
    },
  };
}
