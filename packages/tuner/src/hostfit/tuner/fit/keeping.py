"""Keeps a fit as a profile, with its figures and its report, and reads that back."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hostfit.envinit import Profile, Profiles
from hostfit.flags import read_text
from hostfit.hwinfo import Machine

from ..errors import TunerError

if TYPE_CHECKING:
    from .fitting import Fit

MAX_BYTES = 16 << 20
_RESULT, _REPORT = "result.json", "report.html"

_NUMBER, _GAIN, _NOTE = int | float, int | float | None, str | None
_SPREAD = dict.fromkeys(("median", "lowest", "highest", "peak_memory_bytes"), _NUMBER)
# What a result must hold to be shown. A list stands for any number of its one item.
_SHAPE = {
    **dict.fromkeys(("speedup", "noise"), _NUMBER),
    **dict.fromkeys(("before", "after"), _SPREAD | {"values": [_NUMBER]}),
    "metric": _NOTE,
    "changes": [{"name": str, "summary": str, "contribution": _GAIN}],
    "candidates": [{"name": str, "speedup": _GAIN, "fault": _NOTE, "left_out": _NOTE}],
}


def keep(
    fit: "Fit", profiles: Profiles, name: str, machine: Machine, command: Sequence[str]
) -> None:
    from ..report import fit_page

    profile = Profile.of(machine, command, fit.parts)
    with profiles.saving(name, profile) as folder:
        page = fit_page(name, profile, fit.result)
        (folder / _REPORT).write_text(page, encoding="utf-8", errors="replace")
        (folder / _RESULT).write_text(json.dumps(fit.result, indent=2) + "\n")
        for path in fit.files:
            shutil.copy(path, folder)


def facts_of(profiles: Profiles, name: str, machine: Machine) -> dict[str, Any]:
    """Return a kept fit's result, with where it is and how its machine differs from this one."""
    profile, folder = profiles.read(name), profiles.find(name)
    head = {"name": name, "command": profile.command, "profile": folder, "report": folder / _REPORT}
    difference = profile.difference_from(machine) or None
    state = {"difference": difference, "renewal": profile.renewal(folder.name)}
    return {**head, **state, **_read(folder / _RESULT)}


def _read(path: Path) -> Any:
    try:
        result = json.loads(read_text(path, MAX_BYTES))
        _check(result, _SHAPE, "its content")
    except (ValueError, RecursionError) as error:
        raise TunerError(f"{path} is damaged: {error}. Run `fit` again.") from error
    return result


def _check(value: Any, shape: Any, key: str) -> None:
    kind: Any = type(shape) if isinstance(shape, dict | list) else shape
    if not isinstance(value, kind):
        raise ValueError(f"{key} is missing, or not as hostfit wrote it")
    if isinstance(shape, dict):
        for name in shape:
            _check(value.get(name, ...), shape[name], name)
    elif isinstance(shape, list):
        for item in value:
            _check(item, shape[0], key)
