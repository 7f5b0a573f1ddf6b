#!/bin/sh
# Asks before each of five steps, and stops at the first no.
#   budget run --steps 4 --tokens 4000 -- examples/steps.sh
for tokens in 800 1200 900 1500 700; do
  budget step --tokens "$tokens" || exit
  echo "did a step of $tokens tokens"
done
