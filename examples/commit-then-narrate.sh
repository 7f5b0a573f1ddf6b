#!/bin/sh
# Once the effect is real, a spent budget should not turn the run into a failure.
#   budget run --steps 1 --finish-time 30s -- examples/commit-then-narrate.sh
budget step || exit
echo "sent the invoice"
budget commit "invoice 17 sent"

if budget step; then
  echo "a summary written by a model"
else
  echo "no budget for a summary; the invoice was sent"
fi
