import { basename } from 'node:path';
import { AGENTS } from '../config/agents.ts';
import type { Account } from '../core/account.ts';
import { type Ending, failed } from '../core/ending.ts';
import type { Spec } from './link.ts';

/** Says so if nothing was metered, and turns a `done` that cannot be trusted into an error. */
export function checkMetered(account: Account, { capsSpending }: Spec, tunnelled: string[], ending: Ending): Ending {
  const hosts = tunnelled.join(', ');
  const advice = `If it serves models, add --host ${tunnelled[0]} (or ${tunnelled[0]}=KEY_VARIABLE to send it a key). If not, add --allow-host ${tunnelled[0]}.`;
  if (hosts && capsSpending && ending.reason === 'done') {
    return failed(`Nothing was metered, but the command reached ${hosts}, so the cap may not have held.\n${advice}`);
  }
  account.notice(
    'nothing_metered',
    `No model call or step was metered.${hosts ? ` The command reached ${hosts}. ${advice}` : ''}`,
  );
  return ending;
}

/** The command that picks a stopped agent's work up again, if the agent is known by its traffic or its name. */
export function resumeCommand(command: string[], userAgent: string | undefined): string | undefined {
  const words = command
    .flatMap((word, i) => (i === 0 || command[i - 1] === '-c' ? word.split(/\s+/) : []))
    .map((word) => basename(word));
  const agent =
    AGENTS.find((each) => each.userAgent.test(userAgent ?? '')) ?? AGENTS.find((each) => words.includes(each.command));
  return agent?.resume;
}
