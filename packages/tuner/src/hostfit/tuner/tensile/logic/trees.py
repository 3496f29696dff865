"""Folders of logic files: tuning results, and rocBLAS's own in its flat or per-GPU layout."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from ...errors import TunerError
from .files import Logic, NotLogic, peek_subject, read_logic
from .subject import Subject

RESULTS_FOLDER = "3_LibraryLogic"
FALLBACK_SCHEDULE = "hip"  # portable kernels for the problems that no GPU's file covers

_SUBFOLDERS = {"Equality": "equality", "Fp16AltImpl": "fp16altimpl"}


def logic_paths(folder: Path, *schedules: str) -> list[Path]:
    """Return the YAML files under a folder; given schedules, those that are named for them.

    `experimental` folders hold other kinds of library, which rocBLAS builds only on request.
    """
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in (".yaml", ".yml")
        and not path.name.startswith(".")
        and (not schedules or any(_is_named_for(path, each) for each in schedules))
        and "experimental" not in path.relative_to(folder).parts
    ]


def _is_named_for(path: Path, schedule: str) -> bool:
    return schedule in re.split(r"[\W_]", path.stem)


def visible_name(path: Path, schedule: str) -> Path:
    """Tensile ignores a file whose name lacks the schedule, or has another ending."""
    prefix = "" if _is_named_for(path, schedule) else f"{schedule}_"
    return path.with_name(f"{prefix}{path.stem}.yaml")


def by_name(folder: Path, *schedules: str) -> dict[str, Path]:
    return {path.relative_to(folder).as_posix(): path for path in logic_paths(folder, *schedules)}


def copy_files(files: Mapping[str, Path], folder: Path) -> None:
    for name, path in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / name)


def find_results(make: Path) -> dict[str, Path]:
    """Return the files of every `3_LibraryLogic` under `make`, each under a name of its own.

    The name is the file's; namesakes from several tuning runs keep their runs' folders too.
    """
    paths = [path for folder in _result_folders(make) for path in logic_paths(folder)]
    names = Counter(path.stem for path in paths)
    results = {}
    for path in paths:
        run = [part for part in path.parent.relative_to(make).parts if part != RESULTS_FOLDER]
        name = Path(*(run if names[path.stem] > 1 else ()), f"{path.stem}.yaml").as_posix()
        results[path.relative_to(make).as_posix() if name in results else name] = path
    return results


def result_paths(folder: Path) -> list[Path]:
    """In a tuning run's folder only the logic counts: its other YAML files are configurations."""
    return [*find_results(folder).values()] or logic_paths(folder)


def _result_folders(make: Path) -> Iterator[Path]:
    seen = set()
    for parent, folders, _ in os.walk(make, followlinks=True):
        folders.sort()
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
        elif os.path.basename(parent) == RESULTS_FOLDER:
            folders.clear()
            yield Path(parent)
        seen.add(real)


def as_one_schedule(logic: Logic, schedules: Sequence[str]) -> Logic:
    """Let a file of any of these schedules count as one of the first. Its text stays."""
    if logic.subject.schedule not in schedules:
        return logic
    return replace(logic, subject=replace(logic.subject, schedule=schedules[0]))


class Tree:
    """The files in a folder, found by what they describe. Only likely ones are read whole."""

    def __init__(self, folder: Path, *schedules: str, paths: Sequence[Path] | None = None) -> None:
        """`schedules` are the names of one GPU, and limit the tree to that one's files."""
        self.folder, self._schedules = folder, schedules
        self.paths = logic_paths(folder, *schedules) if paths is None else paths
        self._heads = {path: peek_subject(path) for path in self.paths}
        self._files: dict[Path, Logic | None] = {}

    def base_of(self, result: Logic) -> Logic | None:
        likely = (p for p, head in self._heads.items() if not head or head.may_be(result.subject))
        bases = [
            each for each in map(self._read, likely) if each and each.subject == result.subject
        ]
        # rocBLAS has a few files that describe the same, as one of them lacks its label.
        ranks = [self._likeness(each.path, result) for each in bases]
        bases = [each for each, rank in zip(bases, ranks, strict=True) if rank == max(ranks)]
        if len(bases) > 1:
            names = " and ".join(str(logic.path.relative_to(self.folder)) for logic in bases)
            raise TunerError(
                f"{result.path} fits both {names} in {self.folder}. "
                "Give it the name and the folder of the one to merge it into."
            )
        return bases[0] if bases else None

    @property
    def subjects(self) -> list[Subject]:
        """What the first elements of its files say."""
        return [*filter(None, self._heads.values())]

    def for_problem(self, subject: Subject) -> list[Logic]:
        """Return the files that serve the same calls, on any chip of the architecture."""
        wanted = subject.for_any_chip
        likely = (p for p, h in self._heads.items() if not h or h.for_any_chip.may_be(wanted))
        return [n for n in map(self._read, likely) if n and n.subject.for_any_chip == wanted]

    def place_for(self, logic: Logic, taken: set[Path]) -> Path:
        """Return a file's relative path: its own if it is of this tree, or else a free one."""
        if logic.path in self._heads:
            return logic.path.relative_to(self.folder)
        name = Path(visible_name(logic.path, logic.subject.schedule).name)
        place, copies = self._usual_folder(logic.subject) / name, 1
        while place in taken or (self.folder / place).exists():
            copies += 1
            place = place.with_stem(f"{name.stem}_{copies}")
        return place

    def _read(self, path: Path) -> Logic | None:
        if path not in self._files:
            try:
                self._files[path] = as_one_schedule(read_logic(path), self._schedules)
            except NotLogic:  # Tensile reads other forms too, and no tuning result pairs with them
                self._files[path] = None
        return self._files[path]

    def _likeness(self, path: Path, result: Logic) -> tuple[int, bool]:
        ends = zip(reversed(path.parts), reversed(result.path.parts), strict=False)
        shared = list(takewhile(lambda pair: pair[0] == pair[1], ends))
        return len(shared), path.parent == self.folder / self._usual_folder(result.subject)

    def _usual_folder(self, subject: Subject) -> Path:
        tops = {path.relative_to(self.folder).parts[0]: path for path in self.paths}
        is_per_gpu = any(_is_named_for(path, top) for top, path in tops.items())
        below = ["cu_efficiency"] if subject.per_cu else []
        below += [_SUBFOLDERS[each] for each in subject.matching if each in _SUBFOLDERS]
        return Path(subject.schedule if is_per_gpu else "", *below[:1])
