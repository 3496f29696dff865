"""DistilBERT judges single sentences, one at a time."""

import job
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

NAME = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SENTENCES = job.inputs(
    [
        "A warm and funny film.",
        "The battery died after two days.",
        "I would gladly stay at this hotel again.",
        "Nobody answered the phone, and the parcel never came.",
        "The soup was cold, but the waiter was kind.",
        "Thanks!",
    ],
    [
        "What a waste of money.",
        "The staff found my lost bag within an hour.",
        "Lovely view, awful bed.",
        "It broke in the first week, and the shop would not take it back.",
        "My children ask for this story every night.",
        "Never again.",
    ],
)
tokenizer = AutoTokenizer.from_pretrained(NAME)
model = job.edited(AutoModelForSequenceClassification.from_pretrained(NAME))


def step():
    return [model(**tokenizer(each, return_tensors="pt")).logits[0] for each in SENTENCES]


with torch.inference_mode():
    for negative, positive in job.keep(torch.stack(job.timed(step))):
        print(f"score {positive - negative:.5f}")
