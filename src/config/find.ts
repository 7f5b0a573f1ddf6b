import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { UserError } from '../core/errors.ts';
import { upwards, userConfigDir } from '../system/paths.ts';
import { isCode, readConfig } from './read.ts';
import type { Config } from './schema.ts';

export interface ConfigFile {
  file: string;
  config: Config;
}

const DATA = ['', '.json', '.jsonc', '.yaml', '.yml'];
const CODE = ['.js', '.cjs', '.mjs', '.ts'];
const named = (stem: string, endings: string[]): string[] => endings.map((ending) => stem + ending);

const DOTFILES = named('.budgetrc', DATA);
const PLACES = [
  ...DOTFILES,
  ...named('.config/budgetrc', DATA),
  'package.json',
  ...named('.budgetrc', CODE),
  ...named('budget.config', CODE),
];
const NEAR_MISSES = [
  ...named('.budgetrc', ['.toml', '.txt', '.json.txt']),
  'budgetrc.json',
  ...named('budget.config', ['.json', '.yaml']),
];

function load(file: string): ConfigFile | undefined {
  const content = readConfig(file);
  if (content === undefined) return undefined;
  // Loaded here, since building the schema takes milliseconds and many runs have no config.
  const { checkConfig }: typeof import('./schema.ts') = require('./schema.ts');
  return { file, config: checkConfig(content, file.endsWith('package.json') ? `${file}: budget` : `${file}:`) };
}

/** The config in one folder. Passing over a file in silence would drop its caps, so none is. */
export function configIn(dir: string, places = PLACES): ConfigFile | undefined {
  const files = places.map((place) => `${dir === '/' ? '' : dir}/${place}`).filter((file) => existsSync(file));
  const [first, second] = files.filter((file) => !isCode(file)).flatMap((file) => load(file) ?? []);
  if (first && second) {
    throw new UserError(`Both ${first.file} and ${second.file} configure budget.`, {
      hint: 'Keep one of them, or name one with --config.',
    });
  }
  const code = files.find(isCode);
  const misnamed = first || places !== PLACES ? undefined : NEAR_MISSES.find((name) => existsSync(`${dir}/${name}`));
  if (misnamed) {
    throw new UserError(`${dir}/${misnamed} looks like a config, but budget reads no file of that name.`, {
      hint: 'Rename it to .budgetrc.json or .budgetrc.yaml, or pass it with --config.',
    });
  }
  if (first || !code) return first;
  throw new UserError(`${code} is code, which budget does not run unasked: an agent can write files.`, {
    hint: `Pass --config ${code}, or move its content to .budgetrc.json.`,
  });
}

/** The user's own config, then the one that is named or nearest. */
export function findConfigs(cwd: string, chosen?: string): ConfigFile[] {
  const user = configIn(userConfigDir(), named('config', DATA)) ?? configIn(homedir(), DOTFILES);
  let project: ConfigFile | undefined;
  if (chosen === undefined) {
    for (const dir of upwards(cwd)) project ??= configIn(dir);
  } else {
    project = load(resolve(cwd, chosen));
    if (!project) throw new UserError(`${chosen} has no "budget" key.`, { hint: 'Add one, or name another file.' });
  }
  return [user?.file === project?.file ? undefined : user, project].filter((found) => found !== undefined);
}
