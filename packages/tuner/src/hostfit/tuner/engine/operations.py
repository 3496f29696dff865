"""The steps alone, on the engine's logic. A folder counts as its files merged."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from hostfit.flags import SettingsError

from ..errors import TunerError, UsageError
from ..plans import Change, Facts, Plan
from ..policy import Policy, Tally
from .logic import Logic, Row, read_logic

_HEAD_BYTES = 64 << 10
_OUR_KEY = re.compile(r"""(?m)^[^#\n]*\bfingerprint["']? *:""")
_UNIT = "in GFLOPS"


def logic_paths(source: Path) -> list[Path]:
    """Return the file, or those in the folder, that are this kind of logic and not Tensile's."""

    def is_ours(path: Path) -> bool:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            head = file.read(_HEAD_BYTES)
        return "fingerprint" in head and bool(_OUR_KEY.search(head))

    paths = sorted(source.rglob("*.[yY]*[mM][lL]")) if source.is_dir() else [source]
    return [path for path in paths if path.is_file() and is_ours(path)]


def check_file(path: Path) -> Facts:
    """Return what a file holds, or its `fault`, under the keys that Tensile's files have."""
    try:
        logic = read_logic(path)
    except (TunerError, SettingsError) as error:
        return {"file": path, "fault": str(error)}
    return {
        "file": path,
        "fault": None,
        "architecture": logic.machine.get("architecture"),
        "data_type": " ".join(sorted({row.size.type.value for row in logic.rows})),
        "solutions": len({row.spelling for row in logic.rows}),
        "rows": len(logic.rows),
        "unit": "gflops",
        "note": _UNIT,
    }


def merge_files(base: Path, increment: Path, out: Path, policy: Policy) -> Plan:
    """Files and folders alike become one file."""
    logic = _merged([*_paths(base), *_paths(increment)], policy, tally := Tally())
    if out.is_dir() or (not out.suffix and not out.exists()):
        out /= f"{logic.backend}.yaml"
    return Plan({out: logic}, [{"file": out.name, "path": out, "new": False, **asdict(tally)}])


def diff_files(old: Path, new: Path) -> list[Facts]:
    """The two may be from different machines."""
    first, second = (_merged(_paths(each), Policy.FASTER, Tally()) for each in (old, new))
    if first.backend != second.backend:
        raise TunerError(f"{new} cannot be compared with {old}: {second.difference_from(first)}")
    changes = [*_changes(first, second)]
    return [{"old": old, "new": new, "unit": _UNIT, "changes": changes}] * bool(changes)


def _changes(old: Logic, new: Logic) -> Iterator[Change]:
    def by_size(logic: Logic) -> dict[str, Row]:
        return {f"{r.size}" + f", {r.threads} threads" * (r.threads > 1): r for r in logic.rows}

    before, after = by_size(old), by_size(new)
    for size, row in sorted((before | after).items(), key=lambda pair: pair[1].order):
        if size not in after:
            yield Change(size, "removed", row.gflops, None)
        elif not (was := before.get(size)):
            yield Change(size, "added", None, row.gflops)
        elif was != row:
            yield Change.between(size, (was.gflops, row.gflops), was.kernel, row.kernel)


def _paths(source: Path) -> list[Path]:
    if not (found := logic_paths(source)):
        what = "holds no logic of host or cuda" if source.exists() else "does not exist"
        raise UsageError(f"{source} {what}")
    return found


def _merged(paths: Sequence[Path], policy: Policy, tally: Tally) -> Logic:
    logic = read_logic(paths[0])
    for path in paths[1:]:
        other = read_logic(path)
        if cause := other.difference_from(logic):
            raise TunerError(f"{path} is from another kind of machine than {paths[0]}: {cause}.")
        logic = logic.merged(other, policy, tally)
    return logic
