"""Sends requests to sentiment.py, four at a time. Its arguments are the port and their number."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

TEXTS = [
    "Lovely view, awful bed.",
    "The staff found my lost bag within an hour.",
    "It broke in the first week, and the shop would not take it back.",
    "Never again.",
    "My children ask for this story every night.",
]
port, count = map(int, sys.argv[1:])


def ask(number):
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", "/", TEXTS[number % len(TEXTS)])
        return json.load(connection.getresponse())["score"]


start = time.perf_counter()
with ThreadPoolExecutor(4) as pool:
    scores = [*pool.map(ask, range(count))]
print(f"requests/s {count / (time.perf_counter() - start):.1f}")
print("scores", *(f"{each:.3f}" for each in scores))
