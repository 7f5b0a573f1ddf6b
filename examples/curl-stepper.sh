#!/bin/sh
# Asks over HTTP: 200 admits the step, 402 refuses it.
#   budget run --tokens 2000 -- examples/curl-stepper.sh
while curl -sf -d '{"tokens":800}' "$BUDGET_URL/step"; do
  echo
done
