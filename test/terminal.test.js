import { expect, test } from 'vitest';
import { CTRL_C, CTRL_Z, RESIZE, terminal } from './support/terminal.js';
import { isAlive, workspace } from './support/workspace.js';

async function running(script, line = 'budget run --report r.json -- sh agent.sh') {
  const space = workspace();
  space.write('agent.sh', script);
  const shell = await terminal(space);
  shell.type(`${line}\n`);
  return { ...space, ...shell, report: () => JSON.parse(space.read('r.json')) };
}

test('the agent reads a line, opens /dev/tty, and sees a resize, Ctrl-Z and fg', async () => {
  const shell = await running(`echo "name?"; read name; echo "hello $name" >/dev/tty
    trap 'stty size' WINCH; echo waiting; until test -e go; do sleep 0.05; done; read last </dev/tty; echo "bye $last"`);
  await shell.sees(/name\?/);
  shell.type('ada\n');
  await shell.sees(/hello ada\s+waiting/);
  shell.type(RESIZE);
  await shell.sees(/33 111/);
  shell.type(CTRL_Z);
  await shell.sees(/Stopped[\s\S]*prompt> /);
  shell.type('touch go; fg\nnow\n');
  await shell.sees(/bye now[\s\S]*done/);
});

test('an agent that suspends itself alone gives the prompt back', async () => {
  const shell = await running('kill -STOP $$; echo resumed');
  await shell.sees(/Stopped[\s\S]*prompt> /);
  shell.type('fg\n');
  await shell.sees(/resumed[\s\S]*done/);
});

test('Ctrl-C reaches the agent once, ends its daemons, and ends the shell loop around it', async () => {
  const script = `trap 'echo int >>signals; exit 0' INT; perl -MPOSIX -e 'setsid; $| = 1; print "daemon $$\\n"; sleep 60' & while :; do sleep 0.05; done`;
  const shell = await running(
    script,
    'for n in 1 2; do echo $n >>launches; budget run --report r.json -- sh agent.sh; done',
  );
  const [, pid] = await shell.sees(/daemon (\d+)\s/);
  shell.type(CTRL_C);
  await shell.sees(/interrupted \(exit 130\)[\s\S]*prompt> /);
  expect([shell.read('signals'), shell.read('launches'), isAlive(Number(pid))]).toEqual(['int\n', '1\n', false]);
  expect(shell.report()).toMatchObject({ reason: 'interrupted', exitCode: 130, agentExitCode: 0 });
});

test('an agent that handles Ctrl-C goes on, as it would unwrapped', async () => {
  const shell = await running(
    `trap 'echo cancelled' INT; echo ready; until test -e go; do sleep 0.05; done; sleep 2.5`,
  );
  await shell.sees(/ready/);
  shell.type(CTRL_C);
  await shell.sees(/cancelled/);
  shell.write('go', '');
  await shell.sees(/budget: done/);
});

test('a second Ctrl-C ends an agent that ignores the first', async () => {
  const shell = await running(`trap 'echo ignored' INT; echo ready; while :; do sleep 0.05; done`);
  await shell.sees(/ready/);
  const pressing = setInterval(() => shell.type(CTRL_C), 300);
  await shell.sees(/interrupted \(exit 130\)/).finally(() => clearInterval(pressing));
});

test('a SIGINT to budget alone is forwarded on a terminal too', async () => {
  const shell = await running('kill -INT $PPID; sleep 60');
  await shell.sees(/interrupted \(exit 130\)/);
});

test('the terminal is restored after an agent in raw mode is killed', async () => {
  const line =
    'stty -g >before; budget run --time 1 --kill-after 0.2 -- sh agent.sh </dev/null >log 2>&1; stty -g >after; echo "over $((1+1))"';
  const shell = await running(`trap '' INT TERM; stty raw -echo </dev/tty; stty -g </dev/tty >during; sleep 60`, line);
  await shell.sees(/over 2/);
  expect(shell.read('during')).not.toBe(shell.read('before'));
  expect(shell.read('after')).toBe(shell.read('before'));
});

test('a person at the terminal raises a cap, then declines', async () => {
  const shell = await running(
    'while budget step; do :; done',
    'budget run --steps 1 --on-limit ask --report r.json -- sh agent.sh',
  );
  await shell.sees(/Raise it to 2\? \[y\/N\] /);
  shell.type('y\n');
  await shell.sees(/Raise it to 4\? \[y\/N\] /);
  shell.type('\n');
  await shell.sees(/step-budget[\s\S]*prompt> /);
  expect(shell.report()).toMatchObject({ limits: { steps: 2 }, used: { steps: 2 } });
});

test('a person at the terminal approves, and the agent can read again afterwards', async () => {
  const shell = await running('budget approve "Deploy?" && echo "tag?" && read tag && echo "deployed $tag"');
  await shell.sees(/Deploy\? \[y\/N\] /);
  shell.type('yes\n');
  await shell.sees(/tag\?/);
  shell.type('v1\n');
  await shell.sees(/deployed v1/);
});

test('a late yes does not approve the next question', async () => {
  const script =
    'budget approve First; echo "first $?"; until test -e go; do sleep 0.05; done; budget approve Second; echo "second $?"';
  const shell = await running(script, 'budget run --ask-timeout 1 -- sh agent.sh');
  await shell.sees(/first 1/);
  shell.type('y\n');
  await shell.sees(/y\s/);
  shell.write('go', '');
  expect((await shell.sees(/second (\d)/))[1]).toBe('1');
});
