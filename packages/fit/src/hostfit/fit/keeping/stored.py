"""Reads back a fit that was kept as a profile. It loads little, so that showing one is quick."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from hostfit.datafiles import read_text
from hostfit.envinit import Profiles
from hostfit.envinit.launcher import EXPORT_VARIABLE
from hostfit.envinit.profile_file import FILE, MAX_RESULT_BYTES, RESULT
from hostfit.hwinfo import Machine
from hostfit.tuner import TunerError, UsageError

from ..result import FitResult

REPORT = "report.html"


def facts_of(profiles: Profiles, name: str, machine: Machine) -> FitResult:
    """Return a kept fit's result, with where it is and how its machine differs from this one.

    An export holds no result, so it has no report and no speed-up.
    """
    profile, folder = profiles.read(name), profiles.find(name)
    head = {"name": name, "command": profile.command, "profile": folder, "report": folder / REPORT}
    difference = profile.difference_from(machine) or None
    state = {
        "difference": difference,
        "renewal": profiles.renewal(name),
        "upgrade": None if difference else profile.upgrade_notice(name),
        "date": profile.date,
        "cores": profile.cores,
        "replaced": [
            {"part": part.name, **asdict(each)} for part in profile.parts for each in part.replaces
        ],
    }
    if profile.command or (folder / RESULT).exists():
        return FitResult(head | state | _read(folder / RESULT))
    changes = [{"name": p.name, "summary": p.summary, "contribution": None} for p in profile.parts]
    return FitResult(head | state, report=None, speedup=None, changes=changes)


def _read(path: Path) -> FitResult:
    try:
        return FitResult.checked(json.loads(read_text(path, MAX_RESULT_BYTES)))
    except (ValueError, RecursionError) as error:
        raise TunerError(f"{path} is damaged: {error}. Run `fit` again.") from error


def refuse_an_export(environ: Mapping[str, str]) -> None:
    """What `env.run` applied is taken off, but an export's `run` keeps no record to undo it by."""
    entries = ":".join(environ.get(name, "") for name in ("LD_PRELOAD", "PYTHONPATH"))
    folders = [
        Path(each).parents[1] for each in entries.split(":") if re.search("/lib/[^/]+$", each)
    ]
    found = next((each for each in folders if os.path.isfile(each / FILE)), None)
    if under := environ.get(EXPORT_VARIABLE) or found:
        raise UsageError(
            f"this runs under the profile in {under}, which would pass for the default. "
            "Start hostfit without it."
        )
