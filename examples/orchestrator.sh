#!/bin/sh
# Three workers run in parallel. Each has a cap of its own, and all draw on the run around them.
#   budget run --steps 10 -- examples/orchestrator.sh
for name in docs tests lint; do
  (
    budget run --quiet --role worker --steps 3 -- sh -c 'while budget step; do :; done'
    echo "$name ended with $?"
  ) &
done
wait
