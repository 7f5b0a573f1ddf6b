import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { poolContract } from '../support/pool-contract.js';

const PASSWORD = 'dummy-password';
let server;

async function startRedis() {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  const child = spawn(
    'redis-server',
    ['--bind', '127.0.0.1', '--port', port, '--save', '', '--requirepass', PASSWORD],
    { env: { PATH: process.env.PATH } },
  );
  onTestFinished(() => void child.kill('SIGKILL'));
  let log = '';
  child.stdout.on('data', (chunk) => (log += chunk));
  await once(child, 'spawn');
  await expect.poll(() => log).toContain('Ready to accept');
  server = child;
  return `redis://:${PASSWORD}@127.0.0.1:${port}`;
}

const { pooled, at } = poolContract(startRedis);

test.each(['SIGKILL', 'SIGSTOP'])(
  'a server that gets %s in the middle of a run stops it, and no further call is sent',
  async (signal) => {
    const space = await pooled({ steps: 9 });
    const run = await space.open('');
    expect((await run.call('anthropic')).status).toBe(200);
    server.kill(signal);
    expect((await run.call('anthropic')).status).toBe(402);
    const result = await run.finish();
    expect([result.code, space.bill.length]).toEqual([125, 1]);
    expect(result.stderr).toContain('redis://127.0.0.1:');
    expect(JSON.stringify(result)).not.toContain(PASSWORD);
  },
);

test("a machine whose clock is wrong spends in the server's day", async () => {
  const space = await pooled({ per: 'month', timeZone: 'Asia/Shanghai', steps: 2 });
  await space.run('', 'budget step');
  expect((await space.run('', 'budget step; budget step', at('2031-05-05T00:00:00Z'))).report).toMatchObject({
    reason: 'step-budget',
    used: { steps: 1 },
  });
});
