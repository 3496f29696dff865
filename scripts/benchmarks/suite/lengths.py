"""DistilBERT's time at many lengths. It prints each length with its best time of STEPS."""

import timeit

import job
import torch
from transformers import AutoModelForSequenceClassification

NAME = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
ROUND = 48, 64, 96, 128, 256
model = AutoModelForSequenceClassification.from_pretrained(NAME)
with torch.inference_mode():
    for length in [*range(1, 35), *(each + more for each in ROUND for more in (0, 1)), 383, 512]:
        tokens = torch.arange(2000, 2000 + length)[None]
        times = timeit.repeat(lambda tokens=tokens: model(tokens), number=1, repeat=job.STEPS)
        print("length", length, min(times))
