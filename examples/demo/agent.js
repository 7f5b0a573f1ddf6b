// An agent that knows nothing of budget and never stops: it calls the model for as long as it gets answers.
const messages = [{ role: 'user', content: 'Fix the flaky test.' }];

for (let turn = 1; ; turn++) {
  const response = await fetch(`${process.env.ANTHROPIC_BASE_URL}/v1/messages`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', 'x-api-key': process.env.ANTHROPIC_API_KEY },
    body: JSON.stringify({ model: 'claude-sonnet-4-5', max_tokens: 1024, messages }),
  });
  const reply = await response.json();
  if (!response.ok) {
    console.log(`agent: the API answered ${response.status}, giving up`);
    process.exit(1);
  }
  console.log(`agent: turn ${turn}: ${reply.content[0].text}`);
  messages.push({ role: 'assistant', content: reply.content }, { role: 'user', content: 'It still fails.' });
}
