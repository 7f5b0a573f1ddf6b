import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { appendFileSync, cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { toJsonSchema } from '@valibot/to-json-schema';
import { build } from 'esbuild';
import { writeOffers } from './offers.js';
import { dropUnusedSignalTable, useGlobalProcess, withLazyBuiltins } from './quick-start.js';
import { writeReadyPrices } from './ready-prices.js';
import { writeSellers } from './sellers.js';
import { leaveStandardStreamsAlone } from './standard-streams-plugin.js';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
rmSync('dist', { recursive: true, force: true });
await writeSellers();
await writeOffers();

const common = {
  bundle: true,
  platform: 'node',
  target: 'node20.19',
  outdir: 'dist',
  mainFields: ['module', 'main'],
  // Native, or large and rarely needed: these load from node_modules on first use.
  external: [
    'koffi',
    'libsql',
    '@redis/client',
    '@pydantic/genai-prices',
    'ora',
    'cosmiconfig',
    'smol-toml',
    'fzstd',
    'wrap-ansi',
  ],
};
const commonJs = { ...common, format: 'cjs', outExtension: { '.js': '.cjs' }, supported: { 'dynamic-import': false } };
const asModule = {
  ...common,
  format: 'esm',
  external: [...common.external, 'execa'],
  banner: {
    js: `import { createRequire as requireAt } from 'node:module';
const require = requireAt(import.meta.url);
const __dirname = require('node:path').dirname(require('node:url').fileURLToPath(import.meta.url));`,
  },
};

await Promise.all([
  writeReadyPrices(asModule),
  // bin/budget.cjs compiles these three itself, and calls the function that each one is.
  build({
    ...commonJs,
    entryPoints: { cli: 'src/cli/main.ts', inside: 'src/cli/inside-main.ts', run: 'src/cli/run-main.ts' },
    minify: true,
    plugins: [leaveStandardStreamsAlone, useGlobalProcess, dropUnusedSignalTable],
    legalComments: 'linked',
    banner: { js: `(function (require, __dirname) { require = (${withLazyBuiltins})(require);` },
    footer: { js: '})' },
  }),
  build({
    ...commonJs,
    entryPoints: {
      preload: 'src/hooks/node-main.ts',
      watchdog: 'src/process/watchdog-main.ts',
      notify: 'src/run/notify/relay-main.ts',
      bridge: 'src/process/sandbox/bridge-main.ts',
    },
  }),
  // Loaded only under --otel. It is bundled, since the SDK's packages would take a hundred times the space.
  build({
    ...commonJs,
    entryPoints: { telemetry: 'src/telemetry/sdk/exporter.ts' },
    minify: true,
    banner: {
      js: '// Includes OpenTelemetry JS. Copyright The OpenTelemetry Authors. SPDX-License-Identifier: Apache-2.0',
    },
  }),
  build({ ...asModule, entryPoints: { index: 'src/index.ts', schema: 'src/config/schema.ts' } }),
]);

for (const file of ['dist/cli.cjs', 'dist/inside.cjs', 'dist/run.cjs']) {
  const source = readFileSync(file);
  if (source.some((byte) => byte > 127)) throw new Error(`${file} must be ASCII, since it is read as latin1`);
  appendFileSync(file, `// ${createHash('sha256').update(source).digest('hex').slice(0, 16)}\n`);
}

const { configSchema } = await import('../dist/schema.js');
const jsonSchema = toJsonSchema(configSchema, {
  ignoreActions: ['trim', 'raw_transform'],
  overrideAction: ({ valibotAction, jsonSchema: part }) =>
    valibotAction.type === 'metadata' ? { ...part, ...valibotAction.metadata } : undefined,
  // One item alone is a list of one.
  overrideSchema: ({ jsonSchema: part }) => (part.type === 'array' ? { anyOf: [part, part.items] } : undefined),
});
writeFileSync('dist/schema.json', `${JSON.stringify({ title: 'budget config', ...jsonSchema }, null, 2)}\n`);
rmSync('dist/schema.js');

cpSync('src/hooks/python', 'dist/python', { recursive: true });

execFileSync('node_modules/.bin/tsc', ['--emitDeclarationOnly', '--noCheck'], { stdio: 'inherit' });
