import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Account } from '../src/core/account.ts';
import { decide } from '../src/core/gate.ts';
import { Ledger } from '../src/core/ledger.ts';
import { layOver, tighter } from '../src/core/roles.ts';

const book = (caps, spent = {}, held = {}) => ({ scope: 'run', caps, spent, held });
const step = (amounts, more) => ({ amounts: { steps: 1, ...amounts }, step: true, ...more });
const answer = (least, most) => ({ output: { least, most, each: { tokens: 1 } } });
const settled = () => new Promise(setImmediate);

test.each([
  {
    name: 'lands exactly on the cap',
    book: book({ tokens: 4000 }, { tokens: 2900 }),
    ask: step({ tokens: 1100 }),
    is: 'fits',
  },
  {
    name: 'would pass the cap by one',
    book: book({ tokens: 4000 }, { tokens: 2900 }),
    ask: step({ tokens: 1101 }),
    is: 'tokens',
  },
  { name: 'meets a cap of zero', book: book({ steps: 0 }), ask: step(), is: 'steps' },
  {
    name: 'asks for no tokens once they are spent',
    book: book({ tokens: 10 }, { tokens: 10 }),
    ask: step(),
    is: 'tokens',
  },
  {
    name: 'follows the last allowed tool call',
    book: book({ toolCalls: 2 }, { toolCalls: 2 }),
    ask: step(),
    is: 'fits',
  },
  { name: 'passes two caps', book: book({ cost: 1, steps: 1 }, { steps: 1 }), ask: step({ cost: 2 }), is: 'steps' },
  {
    name: 'is blocked by a hold alone',
    book: book({ tokens: 10 }, {}, { tokens: 8 }),
    ask: step({ tokens: 5 }),
    is: 'wait',
  },
  {
    name: 'has a prompt as large as an earlier one',
    book: book({ contextTokens: 9 }, { contextTokens: 9 }),
    ask: step({ contextTokens: 9 }),
    is: 'fits',
  },
  { name: 'uses the last renewal', book: book({ steps: 2, renewals: 1 }, { steps: 3 }), ask: step(), is: 'fits' },
  {
    name: 'comes after the last renewal',
    book: book({ steps: 2, renewals: 1 }, { steps: 4 }),
    ask: step(),
    is: 'steps',
  },
  {
    name: 'has no room for a useful answer',
    book: book({ tokens: 300 }),
    ask: step({ tokens: 50 }, answer(256, 999)),
    is: 'tokens',
  },
])('a step that $name: $is', ({ book, ask, is }) => {
  const decision = decide(book, ask);
  expect(decision.stop?.limit ?? decision.kind).toBe(is);
});

test("an answer is shortened by settled spending, and never by another call's hold", () => {
  const decision = decide(
    book({ tokens: 1000 }, { tokens: 100 }, { tokens: 700 }),
    step({ tokens: 300 }, answer(256, 9000)),
  );
  expect(decision).toMatchObject({ kind: 'wait', grant: { output: 600, amounts: { tokens: 900 } } });
});

test.each([
  [{ steps: 64, renewals: 2 }, { steps: 100 }, { steps: 100 }],
  [
    { steps: 64, renewals: 2, cost: 5 },
    { steps: 200, cost: 3, time: 9 },
    { steps: 64, renewals: 2, cost: 3, time: 9 },
  ],
  [{}, { tokens: 0 }, { tokens: 0 }],
])('the tighter of %j and %j', (a, b, expected) => {
  expect([tighter(a, b), tighter(b, a)]).toEqual([expected, expected]);
});

test('setting steps resets renewals, unless the same or a later layer sets them', () => {
  const over = (...all) => layOver(all.map((caps) => ({ source: '', caps }))).caps;
  expect(over({ steps: 64, renewals: 2 }, { steps: 3 })).toEqual({ steps: 3 });
  expect(over({ steps: 64, renewals: 2 }, { steps: 3 }, { renewals: 1 })).toEqual({ steps: 3, renewals: 1 });
  expect(over({ steps: 64, renewals: 2 }, { steps: Infinity })).toEqual({});
});

describe('for any interleaving of admits and settles', () => {
  const caps = fc.record({ steps: fc.nat(30), tokens: fc.nat(6000), cost: fc.nat(20_000) }, { requiredKeys: [] });
  const call = fc.record({
    input: fc.nat(900),
    most: fc.nat(2000),
    share: fc.nat(100),
    who: fc.nat(3),
    settles: fc.array(fc.nat(), { maxLength: 2 }),
  });
  const askOf = ({ input, most }) =>
    step(
      { tokens: input, cost: input * 2 },
      { output: { least: Math.min(most, 50), most, each: { tokens: 1, cost: 5 } } },
    );
  const spentOf = ({ input, share }, granted) => {
    const [read, wrote] = [input, granted].map((amount) => Math.floor((amount * share) / 100));
    return { steps: 1, tokens: read + wrote, cost: read * 2 + wrote * 5 };
  };

  /** Starts each call in turn, settling open ones in a random order. Every call must get its answer. */
  async function play(calls, admit, check) {
    const open = [];
    let answered = 0;
    const settleOne = async (pick) => {
      await open.splice(pick % open.length, 1)[0]?.();
      await settled();
      check();
    };
    for (const each of calls) {
      admit(each).then((settle) => ++answered && settle && open.push(settle));
      await settled();
      check();
      for (const pick of each.settles) await settleOne(pick);
    }
    while (open.length > 0) await settleOne(0);
    expect(answered).toBe(calls.length);
  }

  test('a gate passes no cap and leaks no hold', () =>
    fc.assert(
      fc.asyncProperty(caps, fc.array(call, { maxLength: 40, size: 'max' }), async (limits, calls) => {
        const gate = new Ledger(limits);
        const admit = async (each) => {
          const { hold, stop } = await gate.admit(askOf(each));
          if (stop) expect(stop.used + stop.asked > stop.cap || stop.used === stop.cap).toBe(true);
          return hold && (() => hold.settle(spentOf(each, hold.output)));
        };
        await play(calls, admit, () => {
          for (const name in limits)
            expect((gate.spent[name] ?? 0) + (gate.held[name] ?? 0)).toBeLessThanOrEqual(limits[name]);
        });
        for (const name of ['steps', 'tokens', 'cost']) expect(gate.held[name] ?? 0).toBe(0);
      }),
      { seed: 1, numRuns: 500 },
    ));

  test('nested runs pass no cap at any level, and each call counts once at each', () =>
    fc.assert(
      fc.asyncProperty(
        fc.array(caps, { minLength: 4, maxLength: 4 }),
        fc.array(call, { maxLength: 40, size: 'max' }),
        async (all, calls) => {
          const accounts = [];
          for (const [i, limits] of all.entries())
            accounts.push(new Account({ id: `${i}`, caps: limits, now: () => 0, parent: accounts[[-1, 0, 0, 1][i]] }));
          const own = [0, 0, 0, 0];
          const admit = async (each) => {
            const { ticket } = await accounts[each.who].offer(askOf(each));
            if (ticket) own[each.who] += spentOf(each, ticket.output).tokens;
            return ticket && (() => ticket.settle({ amounts: spentOf(each, ticket.output) }));
          };
          await play(calls, admit, () => {
            for (const account of accounts)
              for (const name in account.caps) expect(account.used(name)).toBeLessThanOrEqual(account.caps[name]);
          });
          expect(accounts.map((account) => [account.open, account.used('tokens')])).toEqual(
            [own[0] + own[1] + own[2] + own[3], own[1] + own[3], own[2], own[3]].map((tokens) => [0, tokens]),
          );
        },
      ),
      { seed: 2, numRuns: 300 },
    ));
});
