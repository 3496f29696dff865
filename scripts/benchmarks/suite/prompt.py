"""A language model reads a prompt of 256 tokens. MODEL names it, in the environment.

The score is the mean of minus the logarithm of each token's probability. With no steps it is that
of a whole page, whose perplexity is e to that power.
"""

import os
from pathlib import Path

import job
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(os.environ["MODEL"])
model = job.edited(AutoModelForCausalLM.from_pretrained(os.environ["MODEL"]))
page = Path(__file__).with_name("page.txt").read_text()
page = tokenizer(page, return_tensors="pt").input_ids
prompt = page[:, job.inputs(slice(256), slice(-256, None))]


def step():
    return model.generate(prompt, max_new_tokens=1, do_sample=False, pad_token_id=0)


with torch.inference_mode():
    job.timed(step)
    text = prompt if job.STEPS else page
    print(f"score {model(text, labels=text).loss:.5f}")
