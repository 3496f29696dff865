"""A self-contained HTML page on a work folder's last run, from its stage records."""

from collections.abc import Sequence
from pathlib import Path

from hostfit.datafiles import digest
from hostfit.datafiles.pages import render_page

from ..errors import TunerError
from .workfolder import Record, WorkFolder

_PAGES = [Path(__file__).with_name("pages")]
_REPORTED = ("provision", "survey", "search", "collect", "merge", "benchmark")


def report_page(work: Path) -> str:
    folder = WorkFolder(work)
    records = {name: folder.record(name) for name in _REPORTED}
    done = {name: record for name, record in records.items() if record and record.finished}
    if "survey" in done or ("merge" in done and "changes" in done["merge"].facts):
        return _tensile_page(work, done)
    if not ("search" in done or "benchmark" in done):
        raise TunerError(
            f"{work} is not a work folder in which tune.library has finished a search, a "
            "benchmark, a survey or a Tensile merge. "
            "Run tune.library first, or name the folder that it used."
        )
    preload = folder.record("preload")
    is_outdated = preload and preload.finished and "winners" not in preload.inputs  # as in 0.1.0
    values = {"name": work.resolve().name, "done": done, "is_outdated": is_outdated}
    return render_page("library", _PAGES, values | {"staircase": _staircase})


def is_report(start: str) -> bool:
    return start.startswith("<!DOCTYPE html>") and "<title>hostfit: " in start


def _tensile_page(work: Path, done: dict[str, Record]) -> str:
    """A benchmark is left out if the library was built again, or other sizes surveyed, after it."""
    benchmark, survey = done.get("benchmark"), done.get("survey")
    library = benchmark and benchmark.facts.get("library")
    is_rebuilt = benchmark and library and benchmark.inputs["library"] != digest(work / library)
    if is_rebuilt or (benchmark and survey and benchmark.inputs["sizes"] != survey.inputs["sizes"]):
        del done["benchmark"]
    is_made_up = any(record.facts.get("made_up") for record in done.values())
    values = {"name": work.resolve().name, "done": done, "is_made_up": is_made_up}
    return render_page("tensile", _PAGES, values)


def _staircase(history: Sequence[Sequence[float]]) -> str:
    """Return the points of the best speed over the trials, in a box of 100 by 100."""
    trials, best = history[-1]
    points, height = [], 100.0
    for trial, speed in history:
        across = 100 * (trial - 1) / max(trials - 1, 1)
        points += [(across, height), (across, height := 100 - 100 * speed / (best or 1))]
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in [*points[1:], (100, height)])
