"""Finds the switch that makes a project need a GPU's toolkit, where its name does not tell.

Likely switches are turned one at a time, and one is kept if the project then needs less.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence

from .dry_run import DryRun
from .options import Option
from .profiles import Backend
from .tool import is_on
from .trace import Call

_MAX_TRIES = 8
_BUILDING = ("add_library", "add_executable")
_ABOUT_GPUS = re.compile(r"(?i)gpu|cuda|nvidia|nvcc|\bhip\b|rocm|sycl|accelerat")
_NEGATIVE = re.compile(r"(?i)(^|_)(NO|DISABLE|WITHOUT|SKIP|CPU_?ONLY|ONLY_?CPU|HOST_?ONLY)(_|$)")


def switches_without_gpu(
    dry_run: DryRun,
    options: Collection[Option],
    backends: Sequence[Backend],
    dry_run_with: Callable[[Mapping[str, str]], DryRun],
) -> tuple[dict[str, str], DryRun]:
    """Return the values that free the project of GPU toolkits, and a dry run made with them."""
    turned = {
        each.name: "OFF" if is_on(each.value) else "ON"
        for each in options
        if each.is_switch
        and each.settable
        and is_on(each.value) != bool(_NEGATIVE.search(each.name))
    }
    hinted = {each.name for each in options if _ABOUT_GPUS.search(f"{each.name} {each.help}")}
    if not dry_run.sandbox.is_confined:  # any other switch may lead to code that does harm
        turned = {name: value for name, value in turned.items() if name in hinted}
    chosen, needs = dict[str, str](), _gpu_needs(dry_run, backends)
    for _ in range(_MAX_TRIES):
        if not needs or not turned:
            break
        place, first = next(iter(needs.items()))
        name = min(turned, key=lambda each: (_distance(each, first), each not in hinted))
        trial = chosen | {name: turned.pop(name)}
        later = dry_run_with(trial)
        left = _gpu_needs(later, backends)
        # A value at which CMake stops before that place only seems to help.
        is_cut_short = later.errors and len(later.calls) <= dry_run.calls.index(first)
        builds_nothing = dry_run.named(*_BUILDING) and not later.named(*_BUILDING)
        if place not in left and not is_cut_short and not builds_nothing:
            chosen, needs, dry_run = trial, left, later
    return chosen, dry_run


def _gpu_needs(dry_run: DryRun, backends: Sequence[Backend]) -> dict[tuple[str, int], Call]:
    """Return the calls that fail on a machine with no GPU toolkit, by their places."""
    languages = {each.language for each in backends}
    packages = {name.lower() for each in backends for name in each.packages}

    def is_need(call: Call) -> bool:
        if call.command == "find_package":
            return "REQUIRED" in call.words and call.words[0].lower() in packages
        return not languages.isdisjoint(call.words[call.command == "project" :])

    calls = dry_run.named("project", "enable_language", "find_package")
    return {(call.file, call.line): call for call in calls if call.words and is_need(call)}


def _distance(name: str, need: Call) -> int:
    """Return how many `if` commands lie between the last one that tests a switch and a call."""
    tests = reversed(need.tested)
    return next((at for at, text in enumerate(tests) if f'"{name}"' in text), len(need.tested))
