"""The steps that work on any backend's logic files. A file's content tells whose it is."""

from collections.abc import Iterator
from pathlib import Path

from . import tensile
from .engine import operations as engine
from .plans import Facts, Plan
from .policy import Policy
from .tensile import Unit, Units
from .tensile.trees import result_paths


def merge(base: Path, increment: Path, out: Path, policy: Policy, unit: Unit | None) -> Plan:
    """`unit` is that of Tensile's files with no speed above 100."""
    if _is_the_engines(base, increment):
        return engine.merge_files(base, increment, out, policy)
    return tensile.merge_files(base, increment, out, policy, Units(unit, unit))


def diff(old: Path, new: Path, unit: Unit | None) -> list[Facts]:
    if _is_the_engines(old, new):
        return engine.diff_files(old, new)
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


def _is_the_engines(base: Path, other: Path) -> bool:
    """A base folder may be all of rocBLAS's, so it is not searched."""
    return bool(engine.logic_paths(other) or (base.is_file() and engine.logic_paths(base)))
