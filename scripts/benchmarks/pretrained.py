"""The suite of `fit.py`: ordinary programs, most of them on models from the Hugging Face hub.

Each is fitted on one set of inputs and timed on another, beside what people use instead.
"""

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


class Case(NamedTuple):
    program: str
    steps: int  # for the fit. The measurement takes three times as many.
    model: str = ""
    weights: tuple[str, ...] = ("exact",)
    tolerance: str | None = None  # with exact weights
    uses_pytorch: bool = True


SUITE = {
    "distilbert": Case("distilbert", 5),
    "distilgpt2": Case("language_model", 3, GPT2, ("exact", "16", "8")),
    "smollm2": Case("language_model", 2, SMOL, tolerance=TOLERANCES["16"]),
    "whisper": Case("whisper_tiny", 1),
    "minilm": Case("minilm", 3),
    "resnet": Case("resnet", 2),
    "scikit-learn": Case("digits", 5, uses_pytorch=False),
    "pandas": Case("orders", 8, uses_pytorch=False),
}


def measure(name, options):
    case, pinned, python = SUITE[name], pinned_to(options.cores), options.python
    os.environ["MODEL"], program = case.model, FOLDER / f"{case.program}.py"
    other, short = (program, "other", str(3 * case.steps)), (program, "seen", str(case.steps))
    launchers = {"default": ()}

    def options_for(weights):
        tolerance = TOLERANCES.get(weights, case.tolerance)
        words = "--answer", r"score (\S+)", "--weights", weights
        return (*words, "--tolerance", tolerance) if tolerance else words

    for weights in case.weights:
        profile, words = f"{name}.{weights}", options_for(weights)
        fit(f"{name}, weights {weights}", (*pinned, HOSTFIT), profile, (python, *short), words)
        launchers[weights] = HOSTFIT, "env.run", "--profile", profile, "--"
    if rival := options.rival:
        fit(
            f"{name}, rival",
            (*pinned, rival),
            f"{name}.rival",
            (python, *short),
            options_for("exact"),
        )
        launchers["rival"] = rival, "env.run", "--profile", f"{name}.rival", "--"
    commands = {title: (*launcher, python, *other) for title, launcher in launchers.items()}
    if not options.profiles_only:
        commands["-j"] = HOSTFIT, "env.run", "-j", "--", python, *other
    if case.uses_pytorch and not options.profiles_only:
        cores = f"--ncores-per-instance={options.cores}", f"--core-list={pinned[-1]}"
        launcher = python, "-m", "torch.backends.xeon.run_cpu", "--ninstances=1", *cores
        commands["run_cpu"] = *launcher, *other
        commands |= {edit: (python, *other, edit) for edit in ("compile", "quantise")}
    compare({title: (*pinned, *command) for title, command in commands.items()}, options.rounds)
    for title, launcher in launchers.items() if case.model else ():
        said = output_of(
            *pinned, *launcher, python, program, "other", "0", stderr=subprocess.DEVNULL
        )
        print(f"  perplexity, {title}: {math.exp(scores_in(said)[0]):.3f}", flush=True)


def compare(commands, rounds):
    """torch.compile keeps what it compiled, so the median leaves its first run out."""
    runs = {title: [] for title in commands}
    for turn in range(rounds):
        for title in sorted(runs, reverse=bool(turn % 2)):
            start = time.perf_counter()
            done = subprocess.run(commands[title], capture_output=True, text=True)
            if done.returncode:
                print(f"  {title} failed: {done.stderr.strip().splitlines()[-1]}")
                del runs[title]
                continue
            step = float(re.search(r"seconds (\S+)", done.stdout)[1])
            runs[title].append((step, time.perf_counter() - start, scores_in(done.stdout)))
    usual = [statistics.median(run[at] for run in runs["default"]) for at in (0, 1)]
    print(f"  default: its steps take {usual[0]:.2f} s, and the whole process {usual[1]:.1f} s")
    for title in [*runs][1:]:
        step, whole = (
            usual[at] / statistics.median(run[at] for run in runs[title]) for at in (0, 1)
        )
        pairs = zip(runs[title][0][2], runs["default"][0][2], strict=True)
        error = max(abs(ours / theirs - 1) for ours, theirs in pairs)
        print(
            f"  {title}: step {step:.2f}, whole {whole:.2f}, score off by {error:.1e}", flush=True
        )


def scores_in(output):
    return [float(each) for each in re.findall(r"score (\S+)", output)]
