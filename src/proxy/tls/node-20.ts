// Node 20 parses all of its root certificates at start if NODE_EXTRA_CA_CERTS is set, which doubles its start-up time.
// So a command that is known to be Node 20 starts without that variable, and its hook stands in for it.

import { closeSync, constants, openSync, readSync, realpathSync } from 'node:fs';
import type { Env } from '../../core/env.ts';
import { orElse } from '../../core/errors.ts';
import { IS_NODE_20, LATE_CA_VARIABLE } from '../../hooks/settings.ts';
import { findOnPath } from '../../system/paths.ts';
import { authorityFile } from './trust.ts';

const NODE_SCRIPT = '#!/usr/bin/env node\n';

function isNodeScript(path: string): boolean {
  const [fd, start] = [openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), Buffer.alloc(NODE_SCRIPT.length)];
  try {
    readSync(fd, start);
    return start.toString() === NODE_SCRIPT;
  } finally {
    closeSync(fd);
  }
}

const isThisNode = (path: string | undefined): boolean => path !== undefined && realpathSync(path) === process.execPath;

function runsOnThisNode(program: string): boolean {
  const path = program.includes('/') ? program : findOnPath(program);
  return path !== undefined && (isThisNode(path) || (isNodeScript(path) && isThisNode(findOnPath('node'))));
}

/** The environment in which to start `program`, given the one of the run's commands. `dir` is the run's folder. */
export function withQuickNodeStart(program: string, env: Env, dir: string): Env {
  const { NODE_EXTRA_CA_CERTS: file, ...others } = env;
  // The hook adds only the run's authority, so the variable stays if it also has the user's.
  const isQuicker = IS_NODE_20 && file === authorityFile(dir) && orElse(() => runsOnThisNode(program), false);
  return isQuicker ? { ...others, [LATE_CA_VARIABLE]: file } : env;
}
