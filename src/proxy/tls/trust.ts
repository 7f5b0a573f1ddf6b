import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Env } from '../../core/env.ts';
import { writeKeptFile } from '../../system/kept-files.ts';

/** Each of these replaces the default roots. `NODE_EXTRA_CA_CERTS` alone adds to them. */
const BUNDLE_VARIABLES = [
  'SSL_CERT_FILE',
  'CURL_CA_BUNDLE',
  'REQUESTS_CA_BUNDLE',
  'AWS_CA_BUNDLE',
  'PERL_LWP_SSL_CA_FILE',
  // Codex prefers this to SSL_CERT_FILE, which its own .env file can replace.
  'CODEX_CA_CERTIFICATE',
];
/** Every variable that names a file of roots. */
export const CA_VARIABLES = [...BUNDLE_VARIABLES, 'NODE_EXTRA_CA_CERTS'];
const SYSTEM_BUNDLES = ['/etc/ssl/certs/ca-certificates.crt', '/etc/pki/tls/certs/ca-bundle.crt', '/etc/ssl/cert.pem'];

/** Loaded on first use, since a run with no model call needs none of it. */
export const tls = (): typeof import('node:tls') => require('node:tls');

const readPem = (file: string | undefined): Buffer | undefined =>
  file && existsSync(file) ? readFileSync(file) : undefined;

function defaultRoots(): Buffer {
  const system = readPem(SYSTEM_BUNDLES.find((file) => existsSync(file)));
  return system ?? Buffer.from(tls().rootCertificates.join('\n'));
}

/** What the user trusts, for checking providers' certificates. */
export function userRoots(env: Env): Buffer[] {
  const files = new Set(CA_VARIABLES.map((name) => env[name]));
  return [
    ...(readPem(env.SSL_CERT_FILE) ? [] : [defaultRoots()]),
    ...[...files].flatMap((file) => readPem(file) ?? []),
  ];
}

export const authorityFile = (dir: string): string => join(dir, 'authority.pem');

/** Writes what each variable trusted before, plus the run's authority, and returns the new values. */
export function trustVariables(env: Env, certificate: string, dir: string): Env {
  const written = new Map<string | undefined, string>();
  const write = (name: string, earlier: Buffer = Buffer.alloc(0)): string => {
    const file = join(dir, `${name.toLowerCase()}.pem`);
    writeKeptFile(file, Buffer.concat([earlier, Buffer.from(`\n${certificate}`)]));
    return file;
  };
  const bundles = BUNDLE_VARIABLES.map((name) => {
    const source = env[name] || env.SSL_CERT_FILE;
    if (!written.has(source)) written.set(source, write(name, readPem(source) ?? defaultRoots()));
    return [name, written.get(source)];
  });
  writeKeptFile(authorityFile(dir), certificate);
  const extra = write('NODE_EXTRA_CA_CERTS', readPem(env.NODE_EXTRA_CA_CERTS));
  return { ...Object.fromEntries(bundles), NODE_EXTRA_CA_CERTS: extra };
}
