import { execFileSync } from 'node:child_process';
import { cpSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './workspace.js';

export const NOBODY = 65534;
export const AS_NOBODY = `setpriv --reuid ${NOBODY} --regid ${NOBODY} --clear-groups`;

const NEEDED = ['bin', 'dist', 'node_modules/koffi', 'node_modules/@koromix', 'node_modules/@pydantic/genai-prices'];

/** Hands a workspace to an ordinary user, with a copy of budget, since the checkout may be root's alone. */
export function handOver({ base, home, dir, tmp }) {
  for (const name of NEEDED) cpSync(join(ROOT, name), join(base, 'copy', name), { recursive: true });
  rmSync(join(base, 'bin/budget'));
  symlinkSync(join(base, 'copy/bin/budget.cjs'), join(base, 'bin/budget'));
  execFileSync('chmod', ['-R', 'a+rX', base]);
  execFileSync('chown', ['-R', String(NOBODY), home, dir, tmp]);
}
