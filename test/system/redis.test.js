import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { RunCertificateAuthority } from '../../src/proxy/tls/authority.ts';
import { curlCall, stage } from '../support/metered.js';
import { poolContract, pooledIn } from '../support/pool-contract.js';
import { APIS } from '../support/providers/apis.js';
import { freePort, PASSWORD, redisServer, relayTo } from '../support/redis.js';
import { billed, fixture } from '../support/workspace.js';

const { pooled, at } = poolContract(async () => (await redisServer()).url);

test("a machine whose clock is wrong spends in the server's day", async () => {
  const space = await pooled({ per: 'month', timeZone: 'Asia/Shanghai', steps: 2 });
  await space.run('', 'budget step');
  expect((await space.run('', 'budget step; budget step', at('2031-05-05T00:00:00Z'))).report).toMatchObject({
    reason: 'step-budget',
    used: { steps: 1 },
  });
});

const serverDate = async (server) => new Date(Number.parseInt(await server.cli('TIME'), 10) * 1000).toISOString();

test('keys of format 1 open whole, and lose their expiry', async () => {
  const server = await redisServer();
  for (const command of JSON.parse(readFileSync(fixture('stored/redis-1.json'), 'utf8'))) await server.cli(...command);
  const space = await pooledIn(server.url, { cost: 5 });
  const { used, held } = await space.balance();
  // The sample has the hold of a killed run, which is held or spent by the server's date.
  expect(used.cost + held.cost).toBeCloseTo(1.259465, 9);
  expect(used).toMatchObject(held.cost ? { steps: 2, tokens: 3000 } : { steps: 3, tokens: 5212 });
  expect(used.toolCalls).toBe(2);
  expect((await space.run('', 'budget step --cost 1; budget step --cost 2.76')).report).toMatchObject({
    reason: 'cost-budget',
    used: { cost: 1 },
  });

  const month = `budget:1:{team}:month ${(await serverDate(server)).slice(0, 7)}:taken`;
  await server.cli('COPY', 'budget:1:{team}:total:taken', month);
  await server.cli('EXPIRE', month, 9999);
  const monthly = await pooledIn(server.url, { per: 'month', cost: 5 });
  expect((await monthly.balance()).used).toMatchObject({ cost: 2.259465, steps: 4, tokens: 5212 });
  expect(await server.cli('TTL', month)).toBe('-1');
});

test('volatile-lru evicts no balance, and a period that is long over is deleted', async () => {
  const server = await redisServer(['--maxmemory-policy', 'volatile-lru']);
  await server.cli('HSET', 'budget:1:{team}:month 2001-01:taken', 'cost', 1);
  await server.cli('ZADD', 'budget:1:{team}:periods', 1, 'budget:1:{team}:month 2001-01:');
  await server.cli('SET', 'cached', 1, 'EX', 9999);
  const space = await pooledIn(server.url, { per: 'month', cost: 1 });
  expect((await space.run('', 'budget step --cost 0.95')).code).toBe(0);
  await server.cli('CONFIG', 'SET', 'maxmemory', 1);
  await expect.poll(() => server.cli('EXISTS', 'cached')).toBe('0');
  await server.cli('CONFIG', 'SET', 'maxmemory', 0);
  expect((await space.run('', 'budget step --cost 0.95')).code).toBe(123);
  expect(await server.cli('KEYS', '*2001*')).toBe('');
  const month = (await serverDate(server)).slice(0, 7);
  expect(await server.cli('ZRANGE', 'budget:1:{team}:periods', 0, -1)).toBe(`budget:1:{team}:month ${month}:`);
});

test("another machine's hold stays open through a silence of one minute, but not of three", async () => {
  const server = await redisServer();
  const now = Date.parse(await serverDate(server));
  for (const [minutes, steps] of [
    [1, 1],
    [3, 2],
  ]) {
    await server.cli('HINCRBY', 'budget:1:{team}:total:taken', 'steps', steps);
    await server.cli('HSET', 'budget:1:{team}:total:holds', `${minutes} elsewhere 1`, JSON.stringify({ steps }));
    await server.cli('ZADD', 'budget:1:{team}:total:leases', now - minutes * 60_000, `${minutes} elsewhere 1`);
  }
  const space = await pooledIn(server.url, { steps: 9 });
  expect(await space.balance()).toMatchObject({ held: { steps: 1 }, used: { steps: 2 } });
});

test('a cluster works through any node, and goes on when the node in the URL fails over', async () => {
  const nodes = [];
  for (let i = 0; i < 3; i++) {
    const bus = await freePort();
    const settings = ['--cluster-enabled', 'yes', '--cluster-port', bus, '--repl-diskless-sync-delay', 0];
    nodes.push({ bus, ...(await redisServer(settings)) });
  }
  const [other, owner, replica] = nodes;
  await other.cli('CLUSTER', 'ADDSLOTS', 0);
  await owner.cli('CLUSTER', 'ADDSLOTSRANGE', 1, 16383);
  for (const node of [owner, replica]) await other.cli('CLUSTER', 'MEET', '127.0.0.1', node.port, node.bus);
  for (const node of nodes) await expect.poll(() => node.cli('CLUSTER', 'INFO')).toContain('cluster_state:ok');
  await replica.cli('CLUSTER', 'REPLICATE', await owner.cli('CLUSTER', 'MYID'));

  const space = await pooledIn(other.url, { steps: 9 });
  expect((await space.run('', curlCall())).code).toBe(0);
  await expect.poll(() => owner.cli('CLUSTER', 'SLOTS')).toContain(String(replica.port));
  const run = await space.open('', { env: { BUDGET_POOL_STORE: owner.url } });
  await expect.poll(() => replica.cli('KEYS', '*taken')).toContain('team');
  await owner.kill();
  await replica.cli('CLUSTER', 'FAILOVER', 'TAKEOVER');
  expect((await run.call('anthropic')).status).toBe(200);
  expect((await run.finish()).code).toBe(0);
  expect((await space.balance()).used).toMatchObject({ steps: 2, tokens: billed(space.bill).tokens });
});

test('rediss:// sends the server name and trusts SSL_CERT_FILE, which a failure names', async () => {
  const [authority, names] = [new RunCertificateAuthority(), []];
  const wrap = (socket) => {
    const secure = authority.serve(socket, ['localhost']);
    return secure.once('data', () => names.push(secure.servername));
  };
  const port = await relayTo(await redisServer(), { wrap });
  const space = await pooledIn(`rediss://:${PASSWORD}@localhost:${port}`, { steps: 9 });
  expect(await space.run('', 'true')).toMatchObject({ code: 125, stderr: expect.stringContaining('SSL_CERT_FILE') });
  space.env.SSL_CERT_FILE = space.write('redis.pem', authority.certificate);
  expect((await space.run('', 'budget step')).code).toBe(0);
  expect((await space.balance()).used.steps).toBe(1);
  expect(names).toEqual(['localhost', 'localhost']);
});

test('the documented ACL is enough, and a command that it lacks is named', async () => {
  const server = await redisServer();
  const docs = readFileSync(new URL('../../docs/pools.md', import.meta.url), 'utf8');
  await server.cli(
    'ACL',
    'SETUSER',
    'fleet',
    'on',
    '>dummy',
    ...docs
      .match(/~budget:[^`]+/)[0]
      .trim()
      .split(/\s+/),
  );
  const space = await pooledIn(`redis://fleet:dummy@127.0.0.1:${server.port}`, { per: 'month', steps: 9 });
  const run = await space.open('');
  expect((await run.call('anthropic')).status).toBe(200);
  const naming = (command) => ({ code: 125, stderr: expect.stringMatching(new RegExp(command, 'i')) });

  await server.cli('ACL', 'SETUSER', 'fleet', '-hgetall', '-del');
  expect((await run.call('anthropic')).status).toBe(402);
  expect(await run.finish()).toMatchObject(naming('HGETALL'));
  expect(await space.run('', 'echo started')).toMatchObject({ stdout: '', ...naming('HGETALL, .*DEL') });
  await server.cli('ACL', 'SETUSER', 'fleet', '-eval');
  expect(await space.run('', 'true')).toMatchObject(naming("'eval'"));
});

test("a provider's connection is used again when a reply ends while the store admits its tool calls", async () => {
  const usage = { input: 900, cache_read: 0, cache_write: 0, output: 40 };
  const { frames } = APIS.anthropic.reply(usage, 'hi', ['call_1', 'call_2', 'call_3']);
  const sockets = new Set();
  const raw = async (response) => {
    sockets.add(response.socket);
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write(frames.join(''));
    await sleep(1);
    response.end();
  };
  const space = await stage({ raw }, { BUDGET_POOL_STORE: (await redisServer()).url });
  space.write('~/.config/budget/config.json', { pools: { p: { per: 'total', toolCalls: 1000 } } });
  const run = await space.open('--steps 100 --pool p');
  for (let i = 0; i < 20; i++) expect((await run.call('anthropic', { stream: true })).text).toBe(frames.join(''));
  await run.finish();
  expect(sockets.size).toBe(1);
});
