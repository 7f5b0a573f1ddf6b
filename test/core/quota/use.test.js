import { expect, test } from 'vitest';
import { Login } from '../../../src/core/quota/login.ts';
import { QuotaUse } from '../../../src/core/quota/use.ts';

function loginWith(subscription, percent, { host = 'gateway.test', isRecalled = false } = {}) {
  const login = new Login(host, isRecalled);
  const windows = [{ name: 'five-hour', isWeekly: false, percent }];
  login.noteReply({ subscription, windows, hasPaidOverage: false }, true, 0);
  return login;
}

test("an earlier run's reading stays in the report until the same subscription has a newer one", () => {
  const use = new QuotaUse({ caps: { quota: 80 } });
  const shown = () => use.windows().map(({ subscription, end }) => `${subscription} ${end}`);
  use.see(loginWith('Claude', 79, { isRecalled: true }));
  use.see(loginWith('ChatGPT', 10));
  expect(shown()).toEqual(['Claude 79', 'ChatGPT 10']);
  use.see(loginWith('Claude', 20, { host: 'other.test' }));
  use.see(loginWith('Claude', 2));
  expect(shown()).toEqual(['ChatGPT 10', 'Claude 20', 'Claude 2']);
});
