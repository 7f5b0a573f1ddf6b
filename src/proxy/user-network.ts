import { X509Certificate } from 'node:crypto';
import type { ConnectionOptions, SecureContext } from 'node:tls';
import { readIfPresent } from '../agents/files.ts';
import { type AgentNetwork, withSettings } from '../agents/network.ts';
import { type Address, covers } from '../core/address.ts';
import type { Env } from '../core/env.ts';
import { readClientCertificate } from './tls/client-certificate.ts';
import { TlsFailure, tlsAdvice } from './tls/failures.ts';
import { CA_VARIABLES, tls, userRoots } from './tls/trust.ts';
import { userProxy } from './user-proxy.ts';

const NO_CERTIFICATE =
  "It may want a client certificate. budget shows the one in CLAUDE_CODE_CLIENT_CERT and CLAUDE_CODE_CLIENT_KEY to Claude Code's own hosts, if all are set before the run";

/** The environment's network settings, with those of at most one agent laid over them. */
class Profile {
  readonly #env: Env;
  readonly #roots: string[];
  readonly #certificate: ReturnType<typeof readClientCertificate> | undefined;
  readonly #contexts = new Map<boolean, SecureContext>();
  #chooseProxy: ReturnType<typeof userProxy> | undefined;

  /** An agent's files are read now, since the command may be able to rewrite them. */
  constructor(
    env: Env,
    readonly agent?: AgentNetwork,
  ) {
    this.#env = env;
    this.#roots = CA_VARIABLES.flatMap((name) => readIfPresent(agent?.settings[name]?.value ?? '') ?? []);
    this.#certificate = agent?.clientCertificate && readClientCertificate(agent.clientCertificate);
  }

  isAgentsHost = ({ name, port }: Address): boolean =>
    Boolean(this.agent?.hosts.some((host) => covers(host, name, port)));

  proxies(): ReturnType<typeof userProxy> {
    const settings = this.agent?.settings ?? {};
    this.#chooseProxy ??= userProxy(withSettings(this.#env, settings), (name) => settings[name]?.label ?? name);
    return this.#chooseProxy;
  }

  secureContext(target: Address): SecureContext {
    const certificate = this.#certificate;
    const shown = certificate && 'cert' in certificate && this.isAgentsHost(target) ? certificate : undefined;
    const context =
      this.#contexts.get(Boolean(shown)) ??
      tls().createSecureContext({ ca: [...userRoots(this.#env), ...this.#roots], ...shown });
    this.#contexts.set(Boolean(shown), context);
    return context;
  }

  certificateAdvice(target: Address): string {
    if (!this.#certificate || !this.isAgentsHost(target)) return NO_CERTIFICATE;
    if ('fault' in this.#certificate) return `It wants a client certificate, and ${this.#certificate.fault}`;
    return `Name a client certificate that it accepts in ${this.agent?.clientCertificate?.cert.label}`;
  }

  certificateFault(): string | undefined {
    if (!this.#certificate || 'fault' in this.#certificate) return this.#certificate?.fault;
    const { validTo } = new X509Certificate(this.#certificate.cert);
    const label = this.agent?.clientCertificate?.cert.label;
    return Date.parse(validTo) < Date.now() ? `The certificate in ${label} expired on ${validTo}` : undefined;
  }
}

/** The proxy, the certificate authorities and the client certificate that apply to each host. */
export class UserNetwork {
  readonly ofEnvironment: Profile;
  readonly ofAgents: Profile[];

  constructor(env: Env, agents: AgentNetwork[]) {
    this.ofEnvironment = new Profile(env);
    const commandFirst = agents.toSorted((a, b) => Number(b.isCommand) - Number(a.isCommand));
    this.ofAgents = commandFirst.map((agent) => new Profile(env, agent));
  }

  #profileFor(target: Address): Profile {
    return (
      this.ofAgents.find((profile) => profile.isAgentsHost(target)) ??
      this.ofAgents.find(({ agent }) => agent?.isCommand) ??
      this.ofEnvironment
    );
  }

  proxyFor(target: Address): URL | undefined {
    return this.#profileFor(target).proxies()(target);
  }

  /** For the connection to a target, and for the one to its proxy. */
  tlsOptions(target: Address): ConnectionOptions {
    return { secureContext: this.#profileFor(target).secureContext(target), rejectUnauthorized: true };
  }

  /** Reads the certificate authorities, which takes tens of milliseconds, before a call needs them. */
  loadRoots(): void {
    this.tlsOptions({ name: 'vendor.invalid', port: 443, secure: true });
  }

  /** The error itself, unless it is a failure of TLS. */
  withAdvice(error: Error, target: Address): Error {
    const advice = tlsAdvice(error, this.#profileFor(target).certificateAdvice(target));
    return advice ? new TlsFailure(error, advice) : error;
  }
}
