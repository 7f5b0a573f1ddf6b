// Runs agent.js under `budget run`, against a small provider on loopback. It needs no key and no network.
import { spawn } from 'node:child_process';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';

let billedCalls = 0;

const provider = createServer(async (request, response) => {
  const usage = { input_tokens: Math.ceil((await text(request)).length / 4), output_tokens: 200 };
  const isCount = request.url.endsWith('/count_tokens');
  if (!isCount) billedCalls++;
  const message = { type: 'message', content: [{ type: 'text', text: 'Let me try once more.' }], usage };
  response.setHeader('content-type', 'application/json').end(JSON.stringify(isCount ? usage : message));
});

provider.listen(0, '127.0.0.1', () => {
  const path = (name) => fileURLToPath(new URL(name, import.meta.url));
  const caps = process.argv.length > 2 ? process.argv.slice(2) : ['--steps', '3', '--cost', '0.50'];
  const args = [path('../../bin/budget.cjs'), 'run', '--no-history', ...caps, '--', process.execPath, path('agent.js')];
  const { PATH, HOME, TMPDIR, TERM, NO_COLOR } = process.env;
  const ANTHROPIC_BASE_URL = `http://127.0.0.1:${provider.address().port}`;
  const env = { PATH, HOME, TMPDIR, TERM, NO_COLOR, ANTHROPIC_BASE_URL, ANTHROPIC_API_KEY: 'demo' };
  console.log(`$ budget run ${caps.join(' ')} -- node agent.js`);
  spawn(process.execPath, args, { env, stdio: 'inherit' }).on('exit', (code) => {
    console.log(`exit code ${code}; the provider billed ${billedCalls} calls`);
    provider.close();
  });
});
