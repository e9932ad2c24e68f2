export const TALLY = 'tally';
export const SCORECARD = 'scorecard';
export const DEFAULT_MODEL = 'model';
export const USAGE = 'usage';
