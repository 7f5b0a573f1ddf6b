# Set ANTHROPIC_API_KEY as a masked CI/CD variable.
agent:
  image: node:22
  timeout: 30m
  script:
    # With budget and the agent among the project's dev dependencies.
    - npm ci
    - >-
      npx budget run --cost 5 --time 20m --wrap-up --report report.json --
      claude -p "Fix the failing tests" --permission-mode acceptEdits
  allow_failure:
    # A spent budget is a warning, not a broken pipeline.
    exit_codes: [121, 122, 123]
  artifacts:
    when: always
    paths: [report.json]
