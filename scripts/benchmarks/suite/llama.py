"""llama.cpp, with Q8_0, does the work of `language_model.py` or `prompt.py`. EDIT names which.

LLAMA is the folder of its programs. MODEL is converted once, into the folder that PORTS names. Its
error is the rise of the perplexity from that of the same model in f32, as llama.cpp measures both.
"""

import json
import os
import re
import subprocess
from pathlib import Path

import job

PLACES = {"embed_tokens": "token_embd", "norm": "output_norm", "input_layernorm": "attn_norm"}
PLACES |= {"post_attention_layernorm": "ffn_norm", "o_proj": "attn_output"}
PLACES |= {f"{each}_proj": f"attn_{each}" for each in "qkv"}
PLACES |= {f"{each}_proj": f"ffn_{each}" for each in ("gate", "up", "down")}
PLAIN = Path(os.environ["PORTS"], os.environ["MODEL"].replace("/", "-") + ".gguf")
ROUNDED, ERROR = PLAIN.with_suffix(".q8_0"), PLAIN.with_suffix(".error")
THREADS = "-t", str(len(os.sched_getaffinity(0)))


def llama(program, *words):
    command = Path(os.environ["LLAMA"], f"llama-{program}"), *words
    return subprocess.run(command, check=True, capture_output=True, text=True)


def convert():
    import gguf
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model = AutoModelForCausalLM.from_pretrained(os.environ["MODEL"]).float()
    words = json.loads(AutoTokenizer.from_pretrained(os.environ["MODEL"])._tokenizer.to_str())
    config, file = model.config, gguf.GGUFWriter(PLAIN, "llama")
    file.add_block_count(config.num_hidden_layers)
    file.add_context_length(config.max_position_embeddings)
    file.add_embedding_length(config.hidden_size)
    file.add_feed_forward_length(config.intermediate_size)
    file.add_head_count(config.num_attention_heads)
    file.add_head_count_kv(config.num_key_value_heads)
    file.add_layer_norm_rms_eps(config.rms_norm_eps)
    file.add_rope_freq_base(config.rope_parameters["rope_theta"])
    file.add_tokenizer_model("gpt2")
    file.add_tokenizer_pre("smollm")
    file.add_token_list(sorted(words["model"]["vocab"], key=words["model"]["vocab"].get))
    file.add_token_merges([" ".join(each) for each in words["model"]["merges"]])
    for name, weights in model.named_parameters():
        kind, layer = name.split(".")[-2], re.search(r"\d+", name)
        if kind in ("q_proj", "k_proj"):  # its rotation pairs neighbours, and not the two halves
            halves = weights.reshape(-1, 2, config.head_dim // 2, config.hidden_size)
            weights = halves.transpose(1, 2).reshape(weights.shape)
        place = f"blk.{layer[0]}." if layer else ""
        file.add_tensor(f"{place}{PLACES[kind]}.weight", weights.detach().numpy())
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()


def perplexity(path):
    page = Path(__file__).with_name("page.txt")
    said = llama("perplexity", "-m", path, "-f", page, "-c", "160", "-b", "160", *THREADS)
    return float(re.search(r"PPL = (\S+)", said.stdout + said.stderr)[1])


if not ERROR.exists():
    convert()
    llama("quantize", PLAIN, ROUNDED, "Q8_0")
    ERROR.write_text(str(perplexity(ROUNDED) / perplexity(PLAIN) - 1))
work = {"prompt": ("-p", "256"), "language_model": ("-p", "0", "-pg", "9,11")}[job.EDIT]
said = llama("bench", "-m", ROUNDED, "-n", "0", *work, "-r", str(job.STEPS), "-o", "json", *THREADS)
print("seconds", job.STEPS * json.loads(said.stdout)[0]["avg_ns"] / 1e9)
print("error", ERROR.read_text())
