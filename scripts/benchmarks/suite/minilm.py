"""all-MiniLM-L6-v2 embeds a batch of sentences at once."""

from pathlib import Path

import job
import torch
from transformers import AutoModel, AutoTokenizer

NAME = "sentence-transformers/all-MiniLM-L6-v2"
words = Path(__file__).with_name("page.txt").read_text().split()
count, length = job.inputs((32, 20), (24, 26), half=(16, 20), twice=(64, 20))
sentences = [" ".join(words[9 * at % (len(words) - length) :][:length]) for at in range(count)]
tokenizer, model = AutoTokenizer.from_pretrained(NAME), job.edited(AutoModel.from_pretrained(NAME))


def step():
    tokens = tokenizer(sentences, padding=True, return_tensors="pt")
    return torch.nn.functional.normalize(model(**tokens).last_hidden_state.mean(1))


with torch.inference_mode():
    embeddings = job.keep(job.timed(step))
    print(f"score {(embeddings @ embeddings.T).mean():.5f}")
