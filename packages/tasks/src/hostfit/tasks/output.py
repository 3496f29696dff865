"""Results go to standard output; progress, warnings and logs to standard error."""

import dataclasses
import enum
import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from hostfit import datafiles

_START_LETTERS = 1024


def as_json(value: object) -> str:
    return json.dumps(value, indent=2, default=_plain) + "\n"


def as_data(report: Mapping[str, object]) -> dict[str, Any]:
    """Return a report with only the types of JSON in it."""
    return dict(json.loads(as_json(report)))


def print_json(value: object) -> None:
    print(as_json(value), end="")


def print_table(rows: Sequence[Sequence[str]], alignment: str) -> None:
    """Print columns, each aligned by its letter in `alignment`: `<` or `>`. Nothing is cut."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, alignment, widths, strict=True)
        print("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells if width).rstrip())


def _plain(value: object) -> object:
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, Path):
        return str(value)
    if dataclasses.is_dataclass(value):
        return vars(value)
    raise TypeError(f"{value!r} has no JSON form")


def warn(text: str) -> None:
    print(f"warning: {printable(text)}", file=sys.stderr)


def printable(text: str) -> str:
    """Text from a file or the environment must not steer the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def print_aside(text: str) -> None:
    """Show text where standard output may be evaluated: there it arrives as comments."""
    if sys.stdout.isatty():
        print(text)
    else:
        print(*(f"# {line}".rstrip() for line in text.splitlines()), sep="\n", flush=True)
        print(text, file=sys.stderr)


def keep_inputs(out: Path | None, *sources: Path | None) -> None:
    """Refuse to write a result over a file that it is made from, and that holds more."""
    for source in filter(None, sources):
        if out and out.is_file() and source.exists() and out.samefile(source):
            raise datafiles.WrongCall(
                f"--out would replace {source}, which is being read. Name another file."
            )


def usual_place(path: Path, is_ours: Callable[[str], bool]) -> Path:
    """Return where `deliver_unnamed` would write, and change nothing."""
    return path if _is_recognised(path, is_ours) else _receipts_for(path).place_for(path)


def deliver_unnamed(text: str, path: Path, is_ours: Callable[[str], bool]) -> Path:
    """Write a result to its usual place, which the user did not name, and return where it went.

    `is_ours` tells from its start whether an earlier release wrote the file that is there.
    """
    receipts = _receipts_for(path)
    if path.is_file() and path.read_bytes() == os.fsencode(text):
        receipts.note(path)
    elif _is_recognised(path, is_ours):
        receipts.adopt(path)
    with receipts.writing(path, warn) as place:
        deliver(text, place)
    return place


def _receipts_for(path: Path) -> "datafiles.Receipts":
    return datafiles.Receipts(path.parent / ".hostfit/receipts")


def _is_recognised(path: Path, is_ours: Callable[[str], bool]) -> bool:
    if not path.is_file():
        return False
    with path.open(errors="replace") as file:
        return is_ours(file.read(_START_LETTERS))


def deliver(text: str, out: Path | None) -> None:
    """Write text to the letter, whatever bytes it came from: to a file at once, or to output."""
    if out:
        datafiles.write_text(out, text)
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(os.fsencode(text))
