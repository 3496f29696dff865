"""The steps alone, on the engine's logic. A folder counts as its files merged."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from hostfit.datafiles import SettingsError

from ..errors import TunerError
from ..pipeline.logic_changes import Facts, PendingWrites, RowChange, is_engines_logic
from ..pipeline.policy import Policy, Tally
from .logic import Logic, Row, read_logic

_UNIT = "in GFLOPS"


def logic_paths(source: Path) -> list[Path]:
    """Return the file, or those in the folder, that are this kind of logic and not Tensile's."""
    paths = sorted(source.rglob("*.[yY]*[mM][lL]")) if source.is_dir() else [source]
    return [path for path in paths if is_engines_logic(path)]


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


def merge_files(paths: Sequence[Path], out: Path, policy: Policy) -> PendingWrites:
    logic = _merged(paths, policy, tally := Tally())
    if out.is_dir() or (not out.suffix and not out.exists()):
        out /= f"{logic.backend}.yaml"
    return PendingWrites(
        {out: logic}, [{"file": out.name, "path": out, "new": False, **asdict(tally)}]
    )


def diff_files(old: Path, new: Path, paths: Sequence[Sequence[Path]]) -> list[Facts]:
    """`paths` has the files of each side. The two may be from different machines."""
    first, second = (_merged(each, Policy.FASTER, Tally()) for each in paths)
    if first.backend != second.backend:
        raise TunerError(f"{new} cannot be compared with {old}: {second.difference_from(first)}")
    changes = [*_changes(first, second)]
    return [{"old": old, "new": new, "unit": _UNIT, "changes": changes}] if changes else []


def _changes(old: Logic, new: Logic) -> Iterator[RowChange]:
    def by_size(logic: Logic) -> dict[str, Row]:
        return {
            f"{r.size}, {r.threads} threads" if r.threads > 1 else str(r.size): r
            for r in logic.rows
        }

    before, after = by_size(old), by_size(new)
    for size, row in sorted((before | after).items(), key=lambda pair: pair[1].order):
        if size not in after:
            yield RowChange(size, "removed", row.gflops, None)
        elif not (was := before.get(size)):
            yield RowChange(size, "added", None, row.gflops)
        elif (was.gflops, _settings(was)) != (row.gflops, _settings(row)):
            yield RowChange.between(size, (was.gflops, row.gflops), _settings(was), _settings(row))


def _settings(row: Row) -> dict[str, str]:
    """A switch that is off means the same as one that an older file lacks."""
    return {name: value for name, value in row.kernel.items() if value != "false"}


def _merged(paths: Sequence[Path], policy: Policy, tally: Tally) -> Logic:
    logic = read_logic(paths[0])
    for path in paths[1:]:
        other = read_logic(path)
        if cause := other.difference_from(logic):
            raise TunerError(
                f"{path} is from another kind of machine than {paths[0]}: {cause}. "
                "Keep one logic file for each kind."
            )
        logic = logic.merged(other, policy, tally)
    return logic
