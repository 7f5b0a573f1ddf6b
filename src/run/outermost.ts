import { LoopbackServer } from '../meter/server.ts';
import { Upstream } from '../meter/upstream.ts';
import type { Link, Message, Spec } from './link.ts';
import { serveNested } from './nesting.ts';
import { Questions } from './questions.ts';
import { type Household, Session } from './session.ts';

export type HouseRules = Omit<Household, 'server' | 'questions' | 'nest'>;

/** Starts the loopback server, and on it the session of a run that is inside no other. */
export async function openOutermost(spec: Spec, rules: HouseRules, tell: (message: Message) => void): Promise<Link> {
  const house: Household = {
    ...rules,
    server: await new LoopbackServer(new Upstream(rules.env, spec.plan !== undefined)).listen(),
    questions: new Questions(),
    nest: (socket, parent) => serveNested(socket, (inner, tellInner) => Session.open(inner, house, tellInner, parent)),
  };
  return Session.open(spec, house, tell);
}
