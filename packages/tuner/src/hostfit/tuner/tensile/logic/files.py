"""Tensile's library logic files.

A *logic file* is one YAML list. Element 5 holds *solutions* (kernel parameters), and element 7 the
exact table, whose *rows* give a size, the position of its solution, and the measured speed.
Elements 8 and 9 may name solutions too. Whatever is not replaced here is written back as it came.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from hostfit.datafiles import SettingsError, parse_yaml, read_text, write_text

from ...errors import TunerError
from . import map_form, pieces
from .subject import Subject, describe

MAX_BYTES = 256 << 20  # rocBLAS's largest file is under 20 MiB
MAX_ELEMENTS = 100
MAX_ITEMS = 1_000_000  # solutions and rows together
MAX_ITEM = 1 << 20  # for one of those, and for an element besides them and the range table

_DEVICES, _PROBLEM, _SOLUTIONS, _ORDER, _ROWS, _RANGES, _TILES, _METRIC = range(3, 11)
_HEAD_BYTES = 16 << 10  # the elements before the solutions take about 2 KiB
_MAP_KEY = re.compile(r"""(?m)\A\s*\{|^["']?Solutions["']? *:""")
_PLAIN_ROW = re.compile(
    r"  - - \[((?:[1-9]\d{0,18}, )*[1-9]\d{0,18})\]\n    - \[(0|[1-9]\d{0,8}), (\d{1,20}\.\d+)\]\n"
)
# Reading these from the text narrows a search for an equal solution without parsing any.
_TELLING_KEYS = ("MacroTile0", "MacroTile1", "DepthU", "GlobalSplitU", "WorkGroupMapping")
_TELLING = [re.compile(rf" {key}: +(-?\d+)") for key in _TELLING_KEYS]
_LABELS = ("SolutionIndex", "SolutionNameMin")
_STAGGER_DETAILS = ("StaggerUMapping", "StaggerUStride", "_staggerStrideShift")
_CONDITIONS = {
    "AssertAlphaValue": "Any",
    "AssertBetaValue": "Any",
    "AssertCEqualsD": False,
    "LdcEqualsLdd": True,
}
# A solution repeats its file's problem type, and must agree with it on these.
_SHARED_KEYS = ("DataType", "IndexAssignmentsA", "IndexAssignmentsB")


class NotLogic(TunerError):
    """A YAML file that is something else, such as a tuning configuration."""


@dataclass(frozen=True)
class Row:
    size: tuple[int, ...]  # the dimensions, then the strides if it has them
    solution: int
    speed: float
    source: str | None = field(default=None, compare=False)  # its text, while it is untouched

    @property
    def text(self) -> str:
        return self.source or pieces.item([list(self.size), [self.solution, self.speed]])

    @property
    def measured(self) -> float:
        """rocBLAS has rows whose speed is infinite. Like 0, that says that nothing was timed."""
        return self.speed if self.speed < math.inf else 0.0

    def has_size(self, size: tuple[int, ...], dimensions: int) -> bool:
        """Dimensions must agree, and strides too if both have them."""
        is_bare = dimensions in (len(size), len(self.size))
        return self.size[:dimensions] == size[:dimensions] if is_bare else self.size == size


@dataclass(frozen=True, eq=False)
class Solution:
    text: str
    anchors: Mapping[str, str] = field(default_factory=dict)
    where: str = "a new solution"

    @cached_property
    def values(self) -> dict[str, Any]:
        if values := pieces.load_mapping(self.text, self.anchors):
            return values
        (values,) = _parse(self.text, self.anchors, self.where)
        if not isinstance(values, dict):
            raise TunerError(f"{self.where}: not a mapping of kernel parameters")
        return values

    @cached_property
    def outline(self) -> tuple[str | None, ...]:
        return tuple(match[1] if (match := key.search(self.text)) else None for key in _TELLING)

    @cached_property
    def meaning(self) -> dict[str, Any]:
        """The parameters that change the kernel."""
        ignored = _LABELS + (_STAGGER_DETAILS if self.values.get("StaggerU") == 0 else ())
        return {key: value for key, value in self.values.items() if key not in ignored}

    @property
    def uses_matrix_instructions(self) -> bool:
        return any(map(self.values.get, ("EnableMatrixInstruction", "MatrixInstruction")))

    @property
    def reach(self) -> tuple[object, ...]:
        """The conditions under which the kernel may run."""
        conditions = (self.values.get(key, default) for key, default in _CONDITIONS.items())
        return self.uses_matrix_instructions, *conditions

    @cached_property
    def twin(self) -> "Solution | None":
        """The same kernel without its demand that `ldc == ldd`, if it has that and can drop it."""
        if self.values.get("PackBatchDims") == 1 or not self.values.get("LdcEqualsLdd", True):
            return None
        replacement = {"ReplacementKernel": False} if "ReplacementKernel" in self.values else {}
        return self.changed(LdcEqualsLdd=False, **replacement)

    def equals(self, other: "Solution") -> bool:
        if self is other or (self.text == other.text and "*" not in self.text):
            return True
        return self.outline == other.outline and self.meaning == other.meaning

    def changed(self, **values: object) -> "Solution":
        return Solution(pieces.mapping_item(self.values | values))


@dataclass(frozen=True, eq=False)
class Logic:
    path: Path  # where it was read, for messages
    subject: Subject
    problem: Mapping[str, Any]
    solutions: Sequence[Solution]
    index_order: Sequence[int]
    rows: Sequence[Row]
    pinned: frozenset[int]  # the solutions that the range and tile tables name
    tile_solutions: frozenset[int]  # those of the tile table alone
    head: str  # the comments above its content
    _elements: Sequence[str]
    _anchors: Mapping[str, str]
    _newline: str
    _map: Mapping[str, Any] | None  # the whole file, if it has Tensile's map form

    @property
    def dimensions(self) -> int:
        """How many numbers of a size come before its strides."""
        return int(self.problem.get("TotalIndices", 4))

    @property
    def is_free_size(self) -> bool:
        return "FreeSize" in self.subject.matching

    @property
    def rowless_solutions(self) -> list[Solution]:
        """Those that can run though no row names them. No Tensile still reads the range table."""
        live = range(len(self.solutions)) if self.is_free_size else sorted(self.tile_solutions)
        return [self.solutions[at] for at in live]

    @property
    def device_names(self) -> Any:
        return _parse(self._elements[_DEVICES], self._anchors, str(self.path))[0]

    def serves(self, row: Row) -> bool:
        """Tell whether Tensile, asked for a row's size, takes a kernel from this file."""
        if self.subject.is_equality:
            return row.size[: self.dimensions] in self._sizes
        return bool(self.rows)

    @cached_property
    def _sizes(self) -> set[tuple[int, ...]]:
        return {row.size[: self.dimensions] for row in self.rows}

    def with_table(self, solutions: Sequence[Solution], rows: Sequence[Row]) -> "Logic":
        return replace(self, solutions=solutions, rows=rows)

    def write(self, path: Path) -> None:
        if self._map:
            rows = [[list(row.size), [row.solution, row.speed]] for row in self.rows]
            whole = map_form.with_table(self._map, [each.values for each in self.solutions], rows)
            write_text(path, (self.head + pieces.dump(whole)).replace("\n", self._newline))
            return
        elements = list(self._elements)
        for at, parts in ((_SOLUTIONS, self.solutions), (_ROWS, self.rows)):
            elements[at] = pieces.join_items([part.text for part in parts], elements[at])
        text = self.head + pieces.mend_aliases("".join(elements), self._anchors)
        del elements  # a large file's copies add up
        write_text(path, text.replace("\n", self._newline))


def read_logic(path: Path, *, thorough: bool = False) -> Logic:
    """Read a logic file. Its solutions are parsed on first use, or now if `thorough` is set."""
    text = read_text(path, MAX_BYTES)
    newline = "\r\n" if "\r\n" in text else "\n"
    head, elements, anchors, as_map = _cut(text.replace("\r\n", "\n"), path)
    del text
    values = _small_elements(elements, anchors, path)
    problem = values[_PROBLEM]
    solutions = [
        Solution(piece, anchors, f"{path}, solution {at}")
        for at, piece in enumerate(_items(elements[_SOLUTIONS], path))
    ]
    elements[_SOLUTIONS] = "" if solutions else elements[_SOLUTIONS]
    rows = [_row(piece, anchors, path) for piece in _items(elements[_ROWS], path)]
    tiles = (values.get(_TILES) or {}).get("TileSelectionIndices")
    tiles = tiles if isinstance(tiles, list) else []
    pinned = [*_range_solutions(values[_RANGES]), *tiles]
    for position in [*(row.solution for row in rows), *pinned]:
        if not _is_count(position) or position >= len(solutions):
            raise TunerError(
                f"{path}: a table names solution {position}, but there are {len(solutions)}"
            )
    subject = describe(values[1], values[2], problem, [values[at] for at in values if at > _TILES])
    table = solutions, values[_ORDER] or (), rows, frozenset(pinned), frozenset(tiles)
    logic = Logic(path, subject, problem, *table, head, elements, anchors, newline, as_map)
    count = logic.dimensions
    for row in rows:
        if len(row.size) < count:
            raise TunerError(f"{path}: size {list(row.size)} needs {count} numbers")
    for solution in solutions if thorough else ():
        own = solution.values.get("ProblemType")
        for key in _SHARED_KEYS if isinstance(own, dict) else ():
            assert own is not None
            if key in own and key in problem and own[key] != problem[key]:
                raise TunerError(
                    f"{solution.where}: its {key} is {own[key]}, but the file's is {problem[key]}"
                )
    return logic


def peek_subject(path: Path) -> Subject | None:
    """Return what a file's first elements say of its subject, or None if they do not tell."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            start = pieces.first_elements(file.read(_HEAD_BYTES), _SOLUTIONS)
        _, schedule, device, _, problem = _parse(start, {}, str(path))
        return describe(schedule, device, problem, ())
    except (OSError, ValueError, TypeError, LookupError, TunerError, SettingsError):
        return None  # reading it whole names the fault


def _small_elements(elements: list[str], anchors: Mapping[str, str], path: Path) -> dict[int, Any]:
    """Parse and check all but the solutions and the rows."""
    if len(elements) <= _RANGES:
        raise TunerError(
            f"{path}: it has {len(elements)} elements, and a logic file has at least 9. "
            "It may have been cut short."
        )
    _check_lengths(
        [e for at, e in enumerate(elements) if at not in (_SOLUTIONS, _ROWS, _RANGES)], path
    )
    values = {
        at: _parse(element, anchors, f"{path}, element {at}")[0]
        for at, element in enumerate(elements)
        if at not in (_SOLUTIONS, _ROWS)
    }
    problem = values[_PROBLEM]
    if not (isinstance(problem, dict) and "DataType" in problem and isinstance(values[1], str)):
        raise NotLogic(f"{path}: not a logic file: it lacks a schedule name or a problem type")
    if not _is_count(problem.get("TotalIndices", 4)):
        raise TunerError(f"{path}: TotalIndices is {problem['TotalIndices']!r}, not a count")
    for at, is_sound, wanted in (
        (_ORDER, isinstance(values[_ORDER], list), "an order of indices"),
        (_RANGES, isinstance(values[_RANGES], list), "a range table"),
        (_TILES, isinstance(values.get(_TILES), dict), "a tile table"),
        (_METRIC, str(values.get(_METRIC)).endswith("Efficiency"), "a kind of measurement"),
    ):
        if values.get(at) is not None and not is_sound:
            raise TunerError(
                f"{path}: element {at} is {values[at]!r:.40}, not {wanted} or null. "
                "It may have been cut short."
            )
    return values


def _items(element: str, path: Path) -> list[str]:
    items = pieces.items(element)
    _check_lengths(items, path)
    return items


def _check_lengths(texts: Sequence[str], path: Path) -> None:
    if max(map(len, texts), default=0) > MAX_ITEM:
        raise TunerError(f"{path}: a part of it is larger than the limit of {MAX_ITEM >> 20} MiB")


def _cut(text: str, path: Path) -> tuple[str, list[str], dict[str, str], Any]:
    """Return the comments, the elements, the anchors, and the document if it is in map form."""
    as_map, is_map = None, not text.startswith("- ") and bool(_MAP_KEY.search(text))
    if text.count("\n- ") > (MAX_ITEMS if is_map else MAX_ELEMENTS):
        raise NotLogic(f"{path}: not a logic file: past the limit of {MAX_ELEMENTS} elements")
    if text.count("\n  - ") > MAX_ITEMS:
        raise TunerError(f"{path}: past the limit of {MAX_ITEMS:,} solutions and rows")
    parts = pieces.cut(text, (_SOLUTIONS, _ROWS))
    if parts is None:
        if not isinstance(parse_yaml(text, str(path)), dict if is_map else list):
            raise NotLogic(f"{path}: not a logic file in Tensile's list or map form")
        document = _parse(text, {}, str(path))
        if is_map:
            as_map, document = document, _from_map(document, path)
        parts = pieces.cut(pieces.comments(text) + pieces.dump(document), (_SOLUTIONS, _ROWS))
    if parts is None:
        raise NotLogic(f"{path}: not a logic file: elements 5 and 7 are not tables")
    return *parts, as_map


def _from_map(document: dict[str, Any], path: Path) -> list[Any]:
    try:
        return map_form.as_list(document)
    except ValueError as error:
        raise NotLogic(f"{path}: {error}") from error


def _parse(text: str, anchors: Mapping[str, str], where: str) -> Any:
    try:
        return pieces.load(text, anchors, where)
    except (yaml.YAMLError, ValueError) as error:
        raise TunerError(f"{where}: not valid YAML: {getattr(error, 'problem', error)}") from error


def _row(text: str, anchors: Mapping[str, str], path: Path) -> Row:
    if plain := _PLAIN_ROW.fullmatch(text):
        return Row(tuple(map(int, plain[1].split(", "))), int(plain[2]), float(plain[3]), text)
    match _parse(text, anchors, f"{path}, exact table"):
        case [[[*size], [solution, int() | float() as speed]]] if (
            all(map(_is_count, size)) and speed >= 0
        ):
            return Row(tuple(size), solution, speed, text)
    found = " ".join(text.split())[:120]
    raise TunerError(f"{path}: a row is not [size, [solution, speed]]: {found}")


def _range_solutions(table: Any) -> Iterator[Any]:
    """Yield the innermost children of nested [bound, child] pairs."""
    for pair in table if isinstance(table, list) else ():
        child = pair[-1] if isinstance(pair, list) and pair else pair
        yield from _range_solutions(child) if isinstance(child, list) else (child,)


def _is_count(value: object) -> bool:
    return type(value) is int and value >= 0
