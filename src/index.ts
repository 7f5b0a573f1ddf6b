export type { Reason } from './core/ending.ts';
export { UserError } from './core/errors.ts';
export type { Stop } from './core/gate.ts';
export type { Caps, LimitName } from './core/limits.ts';
export type { Notice, Report, Used } from './core/report.ts';
export { type RunEvent, type RunOptions, run } from './run/detached.ts';
export { type Admission, type Budget, type BudgetOptions, createBudget, type StepAmounts } from './run/in-process.ts';
export { type Limits, type LoadedLimits, type LoadOptions, loadLimits, tighter } from './run/library-limits.ts';
