"""The steps that work on any backend's logic files. A file's content tells whose it is."""

from collections.abc import Iterator
from pathlib import Path

from . import tensile
from .engine import operations as engine
from .errors import UsageError
from .pipeline.logic_changes import Facts, PendingWrites
from .pipeline.policy import Policy
from .tensile import Unit, Units
from .tensile.logic.shadows import Chip
from .tensile.logic.trees import result_paths


def merge(
    base: Path,
    increment: Path,
    out: Path,
    policy: Policy,
    unit: Unit | None,
    chip: Chip | None = None,
) -> PendingWrites:
    """`unit` is that of Tensile's files with no speed above 100."""
    if paths := _engines_paths(base, increment):
        sources = [*paths[0], *paths[1]]
        return engine.merge_files(sources, out, policy).sparing_others(out, *sources)
    return tensile.merge_files(base, increment, out, policy, Units(unit, unit), chip)


def diff(old: Path, new: Path, unit: Unit | None) -> list[Facts]:
    if paths := _engines_paths(old, new):
        return engine.diff_files(old, new, paths)
    return tensile.diff_files(old, new, unit)


def check(source: Path, unit: Unit | None) -> Iterator[Facts]:
    """A folder may hold both kinds."""
    ours = engine.logic_paths(source)
    yield from map(engine.check_file, ours)
    if not ours:
        yield from tensile.check_files(source, unit)
    for path in result_paths(source) if ours and source.is_dir() else ():
        if path not in ours:
            yield from tensile.check_files(path, unit)


def _engines_paths(base: Path, other: Path) -> tuple[list[Path], list[Path]] | None:
    """Return the files of both, unless they are Tensile's."""
    others = engine.logic_paths(other)
    # A base folder may be all of rocBLAS's, so it is not searched without cause.
    bases = engine.logic_paths(base) if others or base.is_file() else []
    if not bases and not others:
        return None
    for source, paths in ((base, bases), (other, others)):
        if not paths:
            what = "holds no logic of host or cuda" if source.exists() else "does not exist"
            raise UsageError(f"{source} {what}")
    return bases, others
