import { ambiguous, FileProblem } from '../problems.js';

/** Raised for a value that can be read in two ways, before the file has shown which is meant. */
export class Unsettled extends Error {
  constructor(readonly isSettled: () => boolean) {
    super('unsettled');
  }
}

/**
 * A convention that holds for a whole file, such as the order of day and month. Most values show it; those that fit either
 * way follow the others, even the ones further down.
 */
export class Convention<Choice extends string> {
  /** While the file is searched for evidence, values that fit either way get any reading. */
  searching = false;
  searched = false;
  #seen?: Choice;
  #mixed = false;
  #relied = false;

  constructor(
    private readonly flag: string,
    private readonly given?: Choice,
  ) {}

  get settled(): boolean {
    return this.#seen !== undefined;
  }

  /** `text` can be read in this one way only. */
  observe(choice: Choice, text: string): void {
    if (this.given !== undefined && this.given !== choice)
      throw new FileProblem(`"${text}" does not fit ${this.flag} ${this.given}`);
    this.#mixed ||= (this.#seen ??= choice) !== choice;
    if (this.#mixed && this.#relied)
      throw ambiguous(
        `"${text}" is written differently from other values; settle it with ${this.flag} ${choice} --skip-invalid`,
      );
  }

  /** The reading of a value that fits all `choices`. `fallback` holds where nothing in the file tells. */
  choose(choices: readonly Choice[], text: string, fallback?: Choice): Choice {
    if (this.given !== undefined) return this.given;
    if (this.searching) return choices[0]!;
    if (this.#seen === undefined && !this.searched) throw new Unsettled(() => this.settled);
    const choice = this.#mixed ? undefined : (this.#seen ?? fallback);
    this.#relied = true;
    if (choice !== undefined) return choice;
    const flags =
      choices.map((each) => `${this.flag} ${each}`).join(' or ') +
      (this.#mixed ? ', and --skip-invalid' : '');
    throw ambiguous(`"${text}" can be read in more than one way; settle it with ${flags}`);
  }
}
