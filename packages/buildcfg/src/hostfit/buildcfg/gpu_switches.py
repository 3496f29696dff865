"""Finds the switch that makes a project need a GPU's toolkit, where its name does not tell.

Likely switches are turned one at a time, and one is kept if the project then needs less.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence

from .options import Option
from .profiles import Backend
from .survey import Survey
from .tool import is_on
from .trace import Call

_MAX_TRIES = 8
_BUILDING = ("add_library", "add_executable")
_ABOUT_GPUS = re.compile(r"(?i)gpu|cuda|nvidia|nvcc|\bhip\b|rocm|sycl|accelerat")
_NEGATIVE = re.compile(r"(?i)(^|_)(NO|DISABLE|WITHOUT|SKIP|CPU_?ONLY|ONLY_?CPU|HOST_?ONLY)(_|$)")


def switches_without_gpu(
    survey: Survey,
    options: Collection[Option],
    backends: Sequence[Backend],
    survey_with: Callable[[Mapping[str, str]], Survey],
) -> tuple[dict[str, str], Survey]:
    """Return the values that free the project of GPU toolkits, and a survey made with them."""
    turned = {
        each.name: "OFF" if is_on(each.value) else "ON"
        for each in options
        if each.is_switch
        and each.settable
        and is_on(each.value) != bool(_NEGATIVE.search(each.name))
    }
    hinted = {each.name for each in options if _ABOUT_GPUS.search(f"{each.name} {each.help}")}
    chosen, needs = dict[str, str](), _gpu_needs(survey, backends)
    for _ in range(_MAX_TRIES):
        if not needs or not turned:
            break
        place, first = next(iter(needs.items()))
        name = min(turned, key=lambda each: (_distance(each, first), each not in hinted))
        trial = chosen | {name: turned.pop(name)}
        later = survey_with(trial)
        left = _gpu_needs(later, backends)
        # A value at which CMake stops before that place only seems to help.
        is_cut_short = later.errors and len(later.calls) <= survey.calls.index(first)
        builds_nothing = survey.named(*_BUILDING) and not later.named(*_BUILDING)
        if place not in left and not is_cut_short and not builds_nothing:
            chosen, needs, survey = trial, left, later
    return chosen, survey


def _gpu_needs(survey: Survey, backends: Sequence[Backend]) -> dict[tuple[str, int], Call]:
    """Return the calls that fail on a machine with no GPU toolkit, by their places."""
    languages = {each.language for each in backends}
    packages = {name.lower() for each in backends for name in each.packages}

    def is_need(call: Call) -> bool:
        if call.command == "find_package":
            return "REQUIRED" in call.words and call.words[0].lower() in packages
        return not languages.isdisjoint(call.words[call.command == "project" :])

    calls = survey.named("project", "enable_language", "find_package")
    return {(call.file, call.line): call for call in calls if call.words and is_need(call)}


def _distance(name: str, need: Call) -> int:
    """Return how many `if` commands lie between the last one that tests a switch and a call."""
    tests = reversed(need.tested)
    return next((at for at, text in enumerate(tests) if f'"{name}"' in text), len(need.tested))
