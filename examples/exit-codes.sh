#!/bin/sh
# Acts on why a run stopped.
#   examples/exit-codes.sh --steps 3 -- examples/steps.sh
budget run --quiet "$@"
case $? in
  0) echo "finished" ;;
  120) echo "went in circles: look at the prompt" ;;
  121 | 122 | 123) echo "out of budget: resume it later" ;;
  124) echo "out of time" ;;
  125 | 126 | 127) echo "could not run: fix the setup" ;;
  *) echo "the agent failed, or was interrupted" ;;
esac
