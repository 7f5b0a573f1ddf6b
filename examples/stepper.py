#!/usr/bin/env python3
# Asks over HTTP, with nothing to install.
#   budget run --cost 0.10 -- examples/stepper.py
import json
import os
import urllib.error
import urllib.request


def step(**amounts):
    request = urllib.request.Request(os.environ["BUDGET_URL"] + "/step", json.dumps(amounts).encode())
    try:
        return json.load(urllib.request.urlopen(request))
    except urllib.error.HTTPError as refusal:
        return json.load(refusal)


while (answer := step(cost=0.03))["admitted"]:
    print("left:", answer["left"])
print("stopped:", answer["reason"])
