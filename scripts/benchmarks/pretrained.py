"""The suite of `fit.py`: ordinary programs, most of them on models from the Hugging Face hub.

Each is fitted on one set of inputs and timed on another, beside what people use instead.
"""

import json
import math
import os
import re
import statistics
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from fitting import HOSTFIT, fit, output_of, pinned_to

FOLDER = Path(__file__).with_name("suite")
GPT2, SMOL = "distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"
TOLERANCES = {"16": "0.02", "8": "0.05"}
PORTS = "onnx", "onnx-int8", "openvino"


class Case(NamedTuple):
    program: str
    steps: int  # for the fit. The measurement takes three times as many.
    model: str = ""
    bits: tuple[str, ...] = ("exact",)  # of each fit's weights, and after a dash its activations
    tolerance: str | None = None  # with exact weights
    uses_pytorch: bool = True
    ports: tuple[str, ...] = ()
    more_inputs: tuple[str, ...] = ()  # on which the exact profile is timed too


SUITE = {
    "distilbert": Case("distilbert", 5, bits=("exact", "16-16", "8-8"), ports=PORTS),
    "distilgpt2": Case("language_model", 3, GPT2, ("exact", "16", "8")),
    "smollm2": Case("language_model", 2, SMOL, ("exact", "8", "8-8"), TOLERANCES["16"]),
    "smollm2-prompt": Case("prompt", 2, SMOL, ("exact", "8-8"), TOLERANCES["16"]),
    "whisper": Case("whisper_tiny", 1),
    "minilm": Case(
        "minilm", 3, bits=("exact", "8-8"), ports=PORTS, more_inputs=("half", "seen", "twice")
    ),
    "resnet": Case("resnet", 2),
    "scikit-learn": Case("digits", 5, uses_pytorch=False),
    "pandas": Case("orders", 8, uses_pytorch=False),
}


def fitted(name, options, hostfit, bits):
    """Return the words that run a command under this profile, which is made if it is not there."""
    case, (weights, _, activations) = SUITE[name], bits.partition("-")
    profile = f"{name}.{bits}.{options.cores}" + ("" if hostfit == HOSTFIT else ".rival")
    words = ["--answer", r"score (\S+)", "--weights", weights]
    if activations:
        words += "--activations", activations
    if tolerance := TOLERANCES.get(weights, case.tolerance):
        words += "--tolerance", tolerance
    if not Path(os.environ["XDG_DATA_HOME"], "hostfit/profiles", profile).exists():
        command = options.python, FOLDER / f"{case.program}.py", "seen", str(case.steps)
        fit(profile, (*pinned_to(options.cores), hostfit), profile, command, words)
    return hostfit, "env.run", "--profile", profile, "--"


def measure(name, options):
    case, pinned, python = SUITE[name], pinned_to(options.cores), options.python
    os.environ["MODEL"], program = case.model, FOLDER / f"{case.program}.py"
    steps, launchers = str(3 * case.steps), {"default": ()}
    wanted = [each for each in case.bits if each in (options.bits or case.bits)]
    launchers |= {bits: fitted(name, options, HOSTFIT, bits) for bits in wanted}
    if options.rival:
        launchers["rival"] = fitted(name, options, options.rival, "exact")
    if not options.rounds:
        return
    other = program, "other", steps
    commands = {title: (*launcher, python, *other) for title, launcher in launchers.items()}
    if "launchers" in options.beside:
        commands["-j"] = HOSTFIT, "env.run", "-j", "--", python, *other
    if "launchers" in options.beside and case.uses_pytorch:
        cores = f"--ncores-per-instance={options.cores}", f"--core-list={pinned[-1]}"
        launcher = python, "-m", "torch.backends.xeon.run_cpu", "--ninstances=1", *cores
        commands["run_cpu"] = *launcher, *other
    if "edits" in options.beside and case.uses_pytorch:
        commands |= {edit: (python, *other, edit) for edit in ("compile", "quantise")}
    if "ports" in options.beside:
        commands |= {port: (python, *other, port) for port in case.ports}
    if "ports" in options.beside and case.model == SMOL and "LLAMA" in os.environ:
        commands["llama.cpp"] = python, FOLDER / "llama.py", "other", steps, case.program
    print(f"{name}:", flush=True)
    compare({title: (*pinned, *command) for title, command in commands.items()}, options.rounds)
    for title, launcher in launchers.items() if case.model else ():
        command = *pinned, *launcher, python, program, "other", "0"
        said = output_of(*command, stderr=subprocess.DEVNULL)
        print(f"  perplexity, {title}: {math.exp(numbers_in(said, 'score')[0]):.3f}", flush=True)
    if "exact" in launchers and "sizes" in options.beside:
        pair = {title: (*pinned, *launchers[title], python) for title in ("default", "exact")}
        for inputs in case.more_inputs:
            print(f"{name}, with the inputs {inputs}:")
            compare({n: (*pair[n], program, inputs, steps) for n in pair}, options.rounds)
        if name == "distilbert":
            lengths(pair)


def lengths(pair):
    best = {title: {} for title in pair}
    for title in [*pair, *reversed(pair)]:
        command = *pair[title], FOLDER / "lengths.py", "other", "2"
        for line in output_of(*command, stderr=subprocess.DEVNULL).splitlines():
            _, length, seconds = line.split()
            best[title][length] = min(float(seconds), best[title].get(length, math.inf))
    gains = (f"{n}: {seconds / best['exact'][n]:.2f}" for n, seconds in best["default"].items())
    print("  gain at each length:", ", ".join(gains), flush=True)


def compare(commands, rounds):
    """torch.compile and the ports keep what they made, so the median leaves a first run out."""
    runs, answers = {title: [] for title in commands}, {}
    answer = Path(os.environ["PORTS"], "answer.json")
    for turn in range(rounds):
        for title in sorted(runs, reverse=bool(turn % 2)):
            answer.unlink(missing_ok=True)
            start, environ = time.perf_counter(), os.environ | {"ANSWER": str(answer)}
            done = subprocess.run(commands[title], capture_output=True, text=True, env=environ)
            if done.returncode:
                print(f"  {title} failed: {done.stderr.strip().splitlines()[-1]}")
                del runs[title]
                continue
            runs[title].append((numbers_in(done.stdout, "seconds")[0], time.perf_counter() - start))
            kept = json.loads(answer.read_text()) if answer.exists() else None
            answers[title] = kept or numbers_in(done.stdout, "score"), done.stdout
    usual = [statistics.median(run[at] for run in runs["default"]) for at in (0, 1)]
    print(f"  default: its steps take {usual[0]:.2f} s, and the whole process {usual[1]:.1f} s")
    for title in [*runs][1:]:
        step, whole = (
            usual[at] / statistics.median(run[at] for run in runs[title]) for at in (0, 1)
        )
        (ours, said), right = answers[title], answers["default"][0]
        (error,) = numbers_in(said, "error") or [math.dist(ours, right) / math.hypot(*right)]
        print(f"  {title}: step {step:.2f}, whole {whole:.2f}, error {error:.1e}", flush=True)


def numbers_in(output, label):
    return [float(each) for each in re.findall(rf"^{label} (\S+)", output, re.MULTILINE)]
