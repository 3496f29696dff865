"""Tensile's other form of a logic file: a mapping, where the usual one is a list."""

from collections.abc import Mapping, Sequence
from typing import Any

_DEVICE_KEYS = ("CUCount", "IsAPU")
_DERIVE = "derive"  # a solution's problem type, where it is the file's


def as_list(document: Mapping[str, Any]) -> list[Any]:
    """Raises ValueError, with the cause, if the file has no table of sizes."""
    if "ProblemType" not in document or "Solutions" not in document:
        raise ValueError("not a logic file: it lacks ProblemType or Solutions")
    kind, library = document.get("LibraryType"), document.get("Library")
    if kind not in ("Matching", "FreeSize"):
        raise ValueError(f"its LibraryType is {kind!r:.40}, and only tables of sizes are read")
    if not isinstance(library, dict) or not isinstance(document["Solutions"], list):
        raise ValueError("its Library or its Solutions are missing or cut short")
    problem, architecture = document["ProblemType"], document.get("ArchitectureName")
    device = {key: document[key] for key in _DEVICE_KEYS if document.get(key) is not None}
    is_table = kind == "Matching"
    return [
        {"MinimumRequiredVersion": document.get("MinimumRequiredVersion")},
        document.get("ScheduleName"),
        {"Architecture": architecture, **device} if device else architecture,
        document.get("DeviceNames"),
        problem,
        [_with_problem(each, _DERIVE, problem) for each in document["Solutions"]],
        library.get("indexOrder"),
        library.get("table") if is_table else None,
        None,
        None,
        document.get("PerfMetric", "DeviceEfficiency"),
        "Fp16AltImpl" if document.get("Fp16AltImpl") else None,
        library.get("distance") if is_table else kind,
        "Fp16AltImplRound" if document.get("Fp16AltImplRound") else None,
    ]


def with_table(
    document: Mapping[str, Any], solutions: Sequence[Any], rows: Sequence[Any]
) -> dict[str, Any]:
    """Return a file of this form with other solutions and rows."""
    if all(each.get("ProblemType") == _DERIVE for each in document["Solutions"]):
        solutions = [_with_problem(each, document["ProblemType"], _DERIVE) for each in solutions]
    # The table of a FreeSize file is the first solution, and how many there are.
    table = list(rows) if document["LibraryType"] == "Matching" else [0, len(solutions)]
    changes = {"Solutions": list(solutions), "Library": {**document["Library"], "table": table}}
    return {**document, **changes, **({"ExactLogic": rows} if document.get("ExactLogic") else {})}


def _with_problem(solution: Any, old: object, new: object) -> Any:
    is_old = isinstance(solution, dict) and solution.get("ProblemType") == old
    return solution | {"ProblemType": new} if is_old else solution
