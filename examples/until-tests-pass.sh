#!/bin/sh
# Launches an agent until the tests pass, under one budget. This "agent" fixes one bug a launch;
# put `claude -p "fix the tests"` and `npm test` in place of the two.
cd "$(mktemp -d)" || exit
trap 'rm -r "$PWD"' EXIT
budget loop --until 'test -e fix-3' --iterations 5 --cost 2 -- \
  sh -c 'touch "fix-$BUDGET_ITERATION"; echo "fixed bug $BUDGET_ITERATION"'
