"""Serves DistilBERT: POST a text, and learn how positive it is.

Its argument is the port. It listens on loopback, or on the address in the variable LISTEN. MODEL
may name another classifier, or a folder with one.
"""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

NAME = os.environ.get("MODEL", "distilbert/distilbert-base-uncased-finetuned-sst-2-english")
tokenizer = AutoTokenizer.from_pretrained(NAME)
model = AutoModelForSequenceClassification.from_pretrained(NAME)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        with torch.inference_mode():
            logits = model(**tokenizer(text, truncation=True, return_tensors="pt")).logits[0]
        body = json.dumps({"score": float(logits[-1] - logits[0])}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


HTTPServer((os.environ.get("LISTEN", "127.0.0.1"), int(sys.argv[1])), Handler).serve_forever()
