"""The record of a profile, and its file `profile.json`."""

import json
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hostfit.datafiles import SettingsError, check_format, convert, read_text
from hostfit.hwinfo import Machine, difference

from .parts import Part
from .plan import EnvError
from .shells import Shell

FILE, SCRIPT = "profile.json", "run"  # only an exported profile has the script
LOGIC = "host.yaml"  # its tuned kernels, from which a later release can build their library again
RESULT, MAX_RESULT_BYTES = "result.json", 16 << 20  # what its fit found
FORMAT = 2  # in format 1, a part has no conditions
_MAX_BYTES = 32 << 20
_MAX_VALUES = 2_000_000


@dataclass(frozen=True)
class Profile:
    format: int
    fingerprint: str
    machine: Mapping[str, str]  # the facts behind the fingerprint
    cpuinfo: str  # the line of /proc/cpuinfo by which a shell can tell this processor
    command: str  # empty in an export, as it may hold a secret
    parts: tuple[Part, ...]
    date: str | None = None  # of the fit, as 2026-12-31
    cores: int | None = None  # that were usable in the fit

    @classmethod
    def of(cls, machine: Machine, command: Sequence[str], parts: Sequence[Part]) -> "Profile":
        identity, line = machine.identity, Shell.SH.command(command)
        facts = machine.fingerprint, identity, machine.cpuinfo_line
        return cls(FORMAT, *facts, line, (*parts,), time.strftime("%Y-%m-%d"), machine.usable_cores)

    def difference_from(self, machine: Machine) -> str:
        return difference(self.machine, machine.identity)

    def upgrade_notice(self, name: str) -> str | None:
        """Say so if a library that the profile was measured against is no longer the same."""
        changed = [each.title for part in self.parts for each in part.replaces if each.has_changed]
        if not changed:
            return None
        return (
            f"This profile was measured against {', '.join(changed)}, which has changed or gone. "
            f"To see whether it still gains: hostfit profile.check {Shell.SH.quote(name)}"
        )


def read_profile(path: Path) -> Profile:
    text = read_text(path, _MAX_BYTES)
    if sum(map(text.count, "[{")) + text.count(",") > _MAX_VALUES:
        raise SettingsError(f"{path}: more than the limit of {_MAX_VALUES:,} values")
    try:
        data = _as_text(json.loads(text, parse_int=str, parse_float=str))
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path}: not valid JSON: {error}") from error
    check_format(data, path, FORMAT, EnvError)
    profile: Profile = convert(Profile, data, str(path))
    for name in (each for part in profile.parts for each in (part.library, part.python_folder)):
        if name and not re.fullmatch(r"(?!\.\.?$)[^/\0]+", name):
            raise SettingsError(f"{path}: {name!r} is not the name of a file in lib/")
    return profile


def write_profile(profile: Profile, path: Path) -> None:
    """All but ASCII is escaped, so any bytes of a command line come back as they were."""
    path.write_text(json.dumps(asdict(profile), indent=1, default=lambda each: each.value) + "\n")


def _as_text(value: Any) -> Any:
    """`convert` takes each single value as text."""
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(_as_text, value)]
    return str(value) if isinstance(value, bool) else value
