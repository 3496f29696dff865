"""The steps alone, on files or folders. Each works out its whole result before any is written."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from hostfit.datafiles import SettingsError

from ...errors import TunerError, UsageError
from ...pipeline.logic_changes import Facts, PendingWrites
from ...pipeline.policy import Policy
from .diff import diff
from .efficiency import Clocked, Hardware, Units, refuse_guess, unit_note, unit_of
from .files import Logic, read_logic
from .massage import massage
from .pairing import NeedsClock, group_results, in_common_unit, merge_groups
from .shadows import Chip, routed, shadow_warnings, specific_files
from .trees import RESULTS_FOLDER, Tree, logic_paths, result_paths
from .units import Unit


def merge_files(
    base: Path, increment: Path, out: Path, policy: Policy, units: Units, chip: Chip | None = None
) -> PendingWrites:
    """Return the files that gain results. The base's others are left out.

    With a chip, each row joins the file that rocBLAS reads first on it.
    """
    tree, only = _tree(base), read_logic(base) if base.is_file() else None
    results = [read_logic(path, thorough=True) for path in _paths(increment)]
    for each in results:
        if chip and chip.architecture not in (None, each.subject.architecture):
            raise UsageError(
                f"{each.path} is for {each.subject.architecture}, and --target is a "
                f"{chip.architecture}"
            )
    parts = [part for each in results for part in routed(each, tree, chip)]
    groups = group_results(parts, tree.base_of)
    is_one_file = base.is_file() and not out.is_dir()
    strays = [each for group in groups if not group.base for each in group.results]
    if only and strays and (is_one_file or increment.is_file()):
        raise TunerError(
            f"{strays[0].path} cannot be merged into {base}: "
            f"{strays[0].subject.difference_from(only.subject)}"
        )
    try:
        notes = [
            [in_common_unit(each, group, units)[1] for each in group.results] for group in groups
        ]
    except NeedsClock as error:
        raise TunerError(
            f"{error} Convert the results with tune.efficiency, or, if both are in GFLOPS, "
            "say so with --unit gflops."
        ) from error
    files, facts = {}, []
    for group, note, merged in zip(groups, notes, merge_groups(groups, tree, policy), strict=True):
        files[path := out if is_one_file else _folder(out) / merged.place] = merged.logic
        unit = note[0]
        if group.base and group.base.rows:
            unit = unit_note(replace(group.base, head=merged.logic.head), units.base)
        facts.append(merged.facts | {"path": path, "unit": unit})
    pending = PendingWrites(files, facts, [*_shadow_warnings(base, parts, chip)])
    return pending.sparing_others(out, base)


def _shadow_warnings(base: Path, results: list[Logic], chip: Chip | None) -> Iterator[str]:
    """A file that is read first may be in a folder beside the base's."""
    around = next((each for each in base.resolve().parents if each.name == "asm_full"), base)
    remedy = (
        f"To merge into the file that your GPU reads, give {around} as BASE, and the GPU's "
        "product name in --target."
    )
    for schedule in dict.fromkeys(each.subject.schedule for each in results if around.is_dir()):
        tree = specific_files(around, schedule)
        for result in results:
            yield from shadow_warnings(result, tree, chip, remedy)


def convert_files(
    source: Path,
    out: Path,
    clocked: Clocked,
    hardware_of: Callable[[str], Hardware | None],
    unit: Unit | None = None,
) -> PendingWrites:
    """`hardware_of` takes a schedule. A file in percent passes through, so twice is harmless."""

    def convert(logic: Logic) -> tuple[Logic, str]:
        if RESULTS_FOLDER in logic.path.absolute().parts:
            refuse_guess(logic, unit)
        if unit_of(logic, unit) is Unit.PERCENT:
            return logic, f"left as it is: {unit_note(logic, unit)}"
        return clocked.convert(logic, hardware_of(logic.subject.schedule))

    return _each_file(source, out, convert)


def massage_files(source: Path, out: Path) -> PendingWrites:
    def massaged(logic: Logic) -> tuple[Logic, str]:
        after = massage(logic)
        twins = len(after.solutions) - len(logic.solutions)
        return after, f"{twins} solutions and {len(after.rows) - len(logic.rows)} rows added"

    return _each_file(source, out, massaged)


def diff_files(old: Path, new: Path, unit: Unit | None = None) -> list[Facts]:
    """Return each file that differs, with its changes."""
    tree = _tree(old)
    pairs: list[tuple[Logic | None, Logic | None]] = [
        (tree.base_of(each), each) for each in map(read_logic, _paths(new))
    ]
    if old.is_file() and new.is_file() and not pairs[0][0] and pairs[0][1]:
        cause = pairs[0][1].subject.difference_from(read_logic(old).subject)
        raise TunerError(f"{new} cannot be compared with {old}: {cause}")
    paired = {first.path for first, _ in pairs if first}
    if new.is_dir():
        pairs += [(read_logic(path), None) for path in tree.paths if path not in paired]
    facts = []
    for first, second in pairs:
        filled = [each for each in (first, second) if each and each.rows]
        if len({unit_of(each, unit) for each in filled}) > 1:
            notes = ", but ".join(f"{each.path} is {unit_note(each, unit)}" for each in filled)
            raise TunerError(f"{notes}. See tune.efficiency and --unit.")
        if changes := list(diff(first, second)):
            paths = {"old": first and first.path, "new": second and second.path}
            note = unit_note(filled[0], unit) if filled else "with no speeds"
            facts.append(paths | {"unit": note, "changes": changes})
    return facts


def check_files(source: Path, unit: Unit | None = None) -> Iterator[Facts]:
    """Yield what each file holds, or its `fault`."""
    for path in _paths(source):
        try:
            logic = read_logic(path, thorough=True)
            yield {
                "file": path,
                "fault": None,
                "architecture": logic.subject.architecture,
                "data_type": logic.subject.data_type,
                "solutions": len(logic.solutions),
                "rows": len(logic.rows),
                "unit": unit_of(logic, unit),
                "note": unit_note(logic, unit),
            }
        except (TunerError, SettingsError) as error:
            yield {"file": path, "fault": str(error)}


def _each_file(
    source: Path, out: Path, change: Callable[[Logic], tuple[Logic, str]]
) -> PendingWrites:
    files, facts = {}, []
    for path in _paths(source):
        name = path.relative_to(source if source.is_dir() else source.parent)
        place = out if source.is_file() and not out.is_dir() else _folder(out) / name
        files[place], note = change(read_logic(path, thorough=True))
        facts.append({"file": name.as_posix(), "path": place, "note": note})
    return PendingWrites(files, facts).sparing_others(out, source)


def _paths(source: Path) -> list[Path]:
    if not source.exists():
        raise UsageError(f"{source}: no such file or folder")
    if not source.is_dir():
        return [source]
    if paths := result_paths(source):
        return paths
    raise TunerError(f"{source} holds no YAML file")


def _tree(base: Path) -> Tree:
    is_empty = base.is_dir() and not logic_paths(base)
    return Tree(base if base.is_dir() else base.parent, paths=[] if is_empty else _paths(base))


def _folder(out: Path) -> Path:
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file, but the result is a folder. Name a folder for it.")
    return out
