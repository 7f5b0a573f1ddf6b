import { LoopbackServer } from '../meter/server.ts';
import { Upstream } from '../meter/upstream.ts';
import type { HouseRules } from './household.ts';
import type { Link, Spec, Tell } from './link.ts';
import { Questions } from './questions.ts';
import { Session } from './session.ts';

/** Starts the loopback server, and on it the session of a run that is inside no other. */
export async function openOutermost(spec: Spec, rules: HouseRules, tell: Tell): Promise<Link> {
  const server = await new LoopbackServer(new Upstream(rules.env, spec.plan !== undefined)).listen();
  return Session.open(spec, { ...rules, server, questions: new Questions() }, tell);
}
