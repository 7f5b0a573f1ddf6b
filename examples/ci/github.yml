name: Fix the tests
on: workflow_dispatch

jobs:
  agent:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      # With budget and the agent among the project's dev dependencies.
      - run: npm ci
      - id: agent
        run: >-
          npx budget run --cost 5 --time 20m --wrap-up --report report.json --
          claude -p "Fix the failing tests" --permission-mode acceptEdits
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - if: always()
        run: echo "The agent ended as $REASON and cost $COST dollars."
        env:
          REASON: ${{ steps.agent.outputs.reason }}
          COST: ${{ steps.agent.outputs.cost }}
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: budget-report
          path: report.json
