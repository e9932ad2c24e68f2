// A command's flags are a table. Each key is the name under which the action gets the value, so a flag that is keyed
// by the library's own option is handed on as it is.
import { type Command, Option } from 'commander';

/** An option of commander's. `value` only carries the type that it is parsed to. */
export type Flag<Value> = Option & { value?: Value };
type FlagTable = Record<string, Option>;
type Values<Table> = { [Key in keyof Table]?: Table[Key] extends Flag<infer Value> ? Value : never };

/** What the action of a command with these flags gets. */
export type FlagsOf<Table> = Values<Table> & { store?: string };

/** A flag that takes text, a switch, or one whose text is parsed or must be among some choices. */
export function flag(usage: `${string}>`, help: string): Flag<string>;
export function flag(usage: string, help: string): Flag<boolean>;
export function flag<Value>(usage: string, help: string, parse: (text: string) => Value): Flag<Value>;
export function flag<const Value extends string>(
  usage: string,
  help: string,
  choices: readonly Value[],
): Flag<Value>;
export function flag(
  usage: string,
  help: string,
  takes?: readonly string[] | ((text: string) => unknown),
): Option {
  const option = new Option(usage, help);
  if (takes === undefined) return option;
  return typeof takes === 'function' ? option.argParser(takes) : option.choices(takes);
}

/** Adds a table of flags, and `--store`, which every command takes. An empty variable or address counts as unset. */
export function addFlags(command: Command, table: FlagTable): Command {
  const store = flag(
    '--store <address>',
    'a SQLite file, postgres://… or :memory: (default: a file in your state folder)',
  ).env('FORERUN_STORE');
  for (const [key, option] of Object.entries({ ...table, store }))
    command.addOption(Object.assign(option, { attributeName: () => key }));
  return command.hook('preAction', () => {
    for (const option of command.options)
      if (option.envVar && command.getOptionValue(option.attributeName()) === '')
        command.setOptionValue(option.attributeName(), undefined);
  });
}

/** Lists flags together in `--help`. `conflicts` are the keys of those that make no sense beside them. */
export function underHeading<Table extends FlagTable>(
  heading: string,
  table: Table,
  conflicts: string[] = [],
): Table {
  for (const option of Object.values(table)) option.helpGroup(heading).conflicts(conflicts);
  return table;
}

/** Of all a command's values, those of one table. */
export function valuesOf<Table extends FlagTable>(table: Table, flags: Values<Table>): Values<Table> {
  return Object.fromEntries(Object.keys(table).map((key) => [key, flags[key]])) as Values<Table>;
}

export function jsonFlag(help = 'print JSON'): Flag<boolean> {
  return flag('--json', help);
}
