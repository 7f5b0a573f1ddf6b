import { readFileSync, writeFileSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { createBudget } from '../dist/index.js';
import { conversation } from './inputs.js';
import { dir, installPortkey, median, memoryMb, path, race, row, serve, startRun, timed } from './rig.js';

const HEADERS = { 'content-type': 'application/json', authorization: 'Bearer dummy' };

/** Returns a function that posts a body over kept connections, and fails unless the whole reply comes. */
function caller(url, { headers, createConnection, expected = 'total_tokens' } = {}) {
  const agent = Object.assign(new Agent({ keepAlive: true }), createConnection && { createConnection });
  const { hostname: host, port, pathname } = new URL(url);
  const options = { host, port, path: pathname, method: 'POST', agent, headers: { ...HEADERS, ...headers } };
  return (body) =>
    new Promise((resolve, reject) => {
      const onReply = (response) => {
        const chunks = [];
        response.on('data', (chunk) => chunks.push(chunk));
        response.on('end', () => {
          const tail = Buffer.concat(chunks.slice(-4));
          return response.statusCode === 200 && tail.includes(expected)
            ? resolve()
            : reject(new Error(`${url}: ${tail}`));
        });
      };
      request(options, onReply).on('error', reject).end(body);
    });
}

function throughProxy({ HTTPS_PROXY, NODE_EXTRA_CA_CERTS }, port) {
  const proxy = new URL(HTTPS_PROXY);
  const headers = { 'proxy-authorization': `Basic ${btoa(`${proxy.username}:${proxy.password}`)}` };
  return (_options, done) =>
    void request({ host: proxy.hostname, port: proxy.port, method: 'CONNECT', path: `localhost:${port}`, headers })
      .on('connect', (_response, socket) =>
        done(
          null,
          connect({ socket: socket.setNoDelay(), servername: 'localhost', ca: readFileSync(NODE_EXTRA_CA_CERTS) }),
        ),
      )
      .end();
}

async function callsPerSecond(call, next, seconds) {
  const bodies = Array.from({ length: 256 }, next);
  let count = 0;
  const endAt = performance.now() + seconds * 1000;
  const ms = await timed(() =>
    Promise.all(
      Array.from({ length: 64 }, async () => {
        while (performance.now() < endAt) await call(bodies[count++ % bodies.length]);
      }),
    ),
  );
  return (count / ms) * 1000;
}

async function contenders(upstream) {
  const base = `http://127.0.0.1:${upstream.plain}/v1`;
  const chat = (url, options) => caller(`${url}/chat/completions`, options);
  const byBase = async (flags, more, depth) => {
    const { env } = await startRun(flags, { OPENAI_BASE_URL: base, ...more }, depth);
    return chat(env.OPENAI_BASE_URL, { headers: { authorization: `Bearer ${env.OPENAI_API_KEY}` } });
  };
  const peer = await serve((port) => [
    process.execPath,
    '--require',
    path('loopback.cjs'),
    installPortkey(),
    `--port=${port}`,
    '--headless',
  ]);
  const redis = await serve((port) => ['redis-server', '--bind', '127.0.0.1', '--port', port, '--save', '']);
  writeFileSync(
    join(dir, 'pool.json'),
    JSON.stringify({ pool: 'p', pools: { p: { per: 'day', cost: 9e6, tokens: 9e11 } } }),
  );
  const proxied = await startRun(['--host', `https://localhost:${upstream.secure}`]);
  const secure = `http://localhost:${upstream.secure}/v1`;
  const viaFetch = (fetcher) => async (body) =>
    (await fetcher(`${base}/chat/completions`, { method: 'POST', headers: HEADERS, body })).arrayBuffer();
  return {
    direct: chat(base),
    portkey: chat(`http://127.0.0.1:${peer}/v1`, {
      headers: { 'x-portkey-provider': 'openai', 'x-portkey-custom-host': base },
    }),
    plain: await byBase([]),
    bare: chat(
      `http://127.0.0.1:${await serve((port) => [process.execPath, path('bare-proxy.js'), port, upstream.plain])}/v1`,
    ),
    directTls: chat(secure, {
      createConnection: () =>
        connect({ host: '127.0.0.1', servername: 'localhost', port: upstream.secure, ca: upstream.ca }).setNoDelay(),
    }),
    'by HTTPS proxy, TLS on both sides': chat(secure, { createConnection: throughProxy(proxied.env, upstream.secure) }),
    'with a SQLite pool': await byBase(['--config', 'pool.json']),
    'with a Redis pool': await byBase(['--config', 'pool.json'], { BUDGET_POOL_STORE: `redis://127.0.0.1:${redis}` }),
    'three runs deep': await byBase([], {}, 3),
    'with --mask, --repeats and --wrap-up': await byBase(['--mask', 'A_TOKEN', '--repeats', '5', '--wrap-up'], {
      A_TOKEN: 'tok-0123456789/abc',
    }),
    directFetch: viaFetch(fetch),
    "through the library's fetch": viaFetch(createBudget({ limits: { tokens: 9e11, cost: 9e6 } }).fetch),
  };
}

export async function latency(random, upstream) {
  const all = await contenders(upstream);
  const { direct, portkey, plain, bare } = all;
  for (const [name, bytes, rounds, target] of [
    ['small call', 200, 2000, 3],
    ['400 KB call, 500 events back', 400_000, 300, 15],
    ['4 MB call', 4_000_000, 40, 8],
  ]) {
    const isAgentSized = bytes === 400_000;
    const next = conversation(random, bytes, { stream: isAgentSized });
    const ms = await race({ direct, portkey, plain, bare }, rounds, next);
    const [ours, theirs] = [ms.plain - ms.direct, ms.portkey - ms.direct];
    row(`Added latency, ${name}`, ours, 'ms', {
      against: ['less than Portkey', theirs],
      ratio: theirs / ours,
      target: ['at least', target],
    });
    const floor = ms.bare - ms.direct;
    row('… of a node:http proxy that meters nothing', floor, 'ms', {
      against: ['less than Portkey', theirs],
      ratio: theirs / floor,
    });
    const { portkey: _, bare: __, ...variants } = all;
    const each = await race(variants, Math.min(rounds, 500), next);
    const basis = each.plain - each.direct;
    for (const variant of Object.keys(variants).filter((key) => key.includes(' '))) {
      const added =
        each[variant] - each[/TLS/.test(variant) ? 'directTls' : /fetch/.test(variant) ? 'directFetch' : 'direct'];
      const hasTarget = isAgentSized && /TLS|pool|deep/.test(variant);
      row(`… ${variant}`, added, 'ms', {
        against: ['the plain path', basis],
        ratio: added / basis,
        target: hasTarget && ['at most', 2],
      });
    }
  }

  const rates = { portkey: [], plain: [], bare: [] };
  for (let round = 0; round < 5; round++)
    for (const name in rates) rates[name].push(await callsPerSecond(all[name], conversation(random, 200), 2));
  const [ours, theirs] = [median(rates.plain), median(rates.portkey)];
  row('Calls a second, 64 connections', ours, '/s', {
    against: ['Portkey', theirs],
    ratio: ours / theirs,
    target: ['at least', 7],
  });
  const floor = median(rates.bare);
  row('… of a node:http proxy that meters nothing', floor, '/s', {
    against: ['Portkey', theirs],
    ratio: floor / theirs,
  });
}

export async function endurance(random, upstream) {
  const run = await startRun([], { OPENAI_BASE_URL: `http://127.0.0.1:${upstream.plain}/v1` });
  const [call, next] = [caller(`${run.env.OPENAI_BASE_URL}/chat/completions`), conversation(random, 200)];
  const blocks = [];
  for (let block = 0; block < 10; block++) {
    const times = [];
    for (let i = 0; i < 10_000; i++) times.push(await timed(() => call(next())));
    blocks.push({ ms: median(times), mb: memoryMb(run.pid) });
  }
  for (const [name, unit] of [
    ['Time a call', 'ms'],
    ['Memory', 'mb'],
  ]) {
    const [early, late] = [blocks[1][unit], blocks[9][unit]];
    row(`${name} at 100,000 calls`, late, unit.replace('mb', 'MB'), {
      against: ['that at 20,000', early],
      ratio: late / early,
      target: ['at most', 1.1],
    });
  }
  const step = caller(`${run.env.BUDGET_URL}/step`, { expected: '"admitted":true' });
  const budget = createBudget({ limits: { tokens: 9e11 } });
  const ms = await race(
    {
      http: () => step('{"tokens":800,"cost":0.01}'),
      library: async () => (await budget.admit({ tokens: 800 })).settle(),
    },
    3000,
  );
  row('`POST $BUDGET_URL/step`, connection kept', ms.http, 'ms');
  row("The library's admit and settle", ms.library, 'ms');
  await run.stop();
}
