import { existsSync } from 'node:fs';
import { join } from 'node:path';

/** A path in the folder that an environment variable names. The optional suites fail without theirs. */
export function from(variable, ...parts) {
  const dir = process.env[variable];
  if (!dir || !existsSync(dir)) throw new Error(`This suite needs ${variable}. See "Tests" in docs/architecture.md.`);
  return join(dir, ...parts);
}
