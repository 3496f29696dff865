"""Tells a snapshot that is as hostfit saved it from one that holds someone's work."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from .files import MAX_FILE_BYTES
from .snapshots import Entry, read_archive

DIGESTS = "hostfit/digests"  # a line for each other file; releases up to 0.2.0 wrote none

_LINE = re.compile(r"([0-9a-f]{16}) (.+)")

Contents = dict[str, bytes | str]  # each file's content, or a link's target


def format_digests(texts: Mapping[str, str], links: Mapping[str, str]) -> str:
    contents = {path: stored(text) for path, text in texts.items()} | dict(links)
    return "\n".join(f"{_digest(contents[path])} {path}" for path in sorted(contents))


def stored(text: str) -> bytes:
    return f"{text}\n".encode()


def read_contents(path: Path) -> Contents:
    entries = _in_folder(path) if path.is_dir() else read_archive(str(path)).entries.items()
    return {name: content for name, content in entries if content is not None}


def changed_files(contents: Contents) -> list[str]:
    """Return those that were added or edited, in a snapshot that has digests."""
    listed = contents[DIGESTS]
    text = listed.decode(errors="replace") if isinstance(listed, bytes) else listed
    lines = [*map(_LINE.fullmatch, text.splitlines())]
    digests = {line[2]: line[1] for line in lines if line}
    if all(lines):
        digests[DIGESTS] = _digest(listed)
    return sorted(path for path in contents if digests.get(path) != _digest(contents[path]))


def _in_folder(root: Path) -> Iterator[Entry]:
    def fail(error: OSError) -> None:
        raise error  # a folder that cannot be listed may hold anything

    for top, folders, files in os.walk(root, onerror=fail):
        for path in (Path(top, name) for name in folders + files):
            name = path.relative_to(root).as_posix()
            if path.is_symlink():
                yield name, os.readlink(path)
            elif not path.is_dir():
                is_readable = path.is_file() and path.stat().st_size <= MAX_FILE_BYTES
                yield name, path.read_bytes() if is_readable else b""


def _digest(content: bytes | str) -> str:
    data = content if isinstance(content, bytes) else b"link to " + os.fsencode(content)
    return hashlib.sha256(data).hexdigest()[:16]
