"""Reads a written file as what it is: text, arrays of numbers, or only bytes."""

import bz2
import contextlib
import gzip
import hashlib
import lzma
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from ...running.excerpts import Excerpt
from ...running.runs import Written
from .arrays import UNLIKE, arrays_in, error_between

_BLOCK = 1 << 20
_MOST_STRANGE = 0.05  # of a text may be bytes that are not UTF-8, as in Latin-1
_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}


def digest_of(path: Path, length: int = -1) -> str:
    """With a length, it is that of the file's first bytes."""
    content = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(_BLOCK if length < 0 else min(_BLOCK, length - file.tell())):
            content.update(block)
    return content.hexdigest()


def read_written(path: Path, digest: str, usual: Path, tolerance: float | None) -> Written:
    """`usual` is a copy of the file as the first default run left it."""
    with contextlib.suppress(Exception):  # any file may start like one of these, and not be one
        if ours := arrays_in(path):
            theirs, errors = arrays_in(usual), {}
            for name in {*ours, *theirs}:
                errors[name] = UNLIKE
                if name in ours and name in theirs:
                    pair = theirs[name](), ours[name]()
                    errors[name] = error_between(*pair, excuses_last_bit=tolerance is None)
            worst = {name: each.worst for name, each in errors.items()}
            squares = {name: (each.squares, each.size) for name, each in errors.items()}
            return Written(digest, arrays=(*ours,), errors=worst, squares=squares)
    with contextlib.suppress(Exception):  # likewise
        return _read_content(digest, _unpacked(path))
    with path.open("rb") as file:
        return _read_content(digest, iter(partial(file.read, _BLOCK), b""))


def _read_content(digest: str, blocks: Iterator[bytes]) -> Written:
    excerpt, content, is_text = Excerpt(), hashlib.sha256(), True
    for block in blocks:
        content.update(block)
        if is_text := is_text and b"\0" not in block:
            excerpt.add(block)
    text = excerpt.printed()
    start = text.head[:_BLOCK]
    is_text = is_text and start.count("\\x") <= 1 + _MOST_STRANGE * len(start)
    return Written(digest, text if is_text else None, content=content.hexdigest())


def _unpacked(path: Path) -> Iterator[bytes]:
    """An archive holds the time at which it was made. It raises for any other file."""
    with path.open("rb") as file:
        start = file.read(2)
    if start in _OPENERS:
        with _OPENERS[start](path) as packed:
            yield from iter(partial(packed.read, _BLOCK), b"")
        return
    if start != b"PK":
        raise ValueError("it is no archive")
    with zipfile.ZipFile(path) as archive:
        for name in sorted(archive.namelist()):
            yield f"\n{name}\n".encode()
            with archive.open(name) as member:
                yield from iter(partial(member.read, _BLOCK), b"")
