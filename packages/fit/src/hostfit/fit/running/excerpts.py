"""Keeps a text of any length: all of it, or its two ends and a digest of its middle."""

import hashlib
import re
import time
from collections import deque

from .runs import Printed

KEPT_BYTES = 8 << 20  # from each end
_CONTROLS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")  # colours, and moves of the cursor


class Excerpt:
    """The ends are cut by lines, so that one number of another width leaves the middle as it is."""

    def __init__(self) -> None:
        self.size, self._held = 0, 0
        self._head, self._middle = bytearray(), hashlib.sha256()
        self._pieces = deque[tuple[float, bytes]]()  # the last ones, with their times
        self._is_long = False

    def add(self, piece: bytes) -> None:
        self.size += len(piece)
        self._pieces.append((time.monotonic(), piece))
        self._held += len(piece)
        while self._held - len(self._pieces[0][1]) >= KEPT_BYTES:
            self._held -= len(oldest := self._pieces.popleft()[1])
            self._pass(oldest)

    def _pass(self, piece: bytes) -> None:
        if not self._is_long:
            self._head += piece
            if len(self._head) <= KEPT_BYTES:
                return
            end = _round_lines(bytes(self._head[:KEPT_BYTES]).splitlines(keepends=True))
            self._is_long, piece = True, bytes(self._head[end:])
            del self._head[end:]
        self._middle.update(piece)

    def last_bytes(self) -> bytes:
        return b"".join(piece for _, piece in [*self._pieces])

    def printed(self, is_cut: bool = False) -> Printed:
        """The last line of a text that is cut may be incomplete, and is left out."""
        rest = self.last_bytes()
        if is_cut and (end := max(rest.rfind(b"\n"), rest.rfind(b"\r"))) >= 0:
            rest = rest[: end + 1]
        if not self._is_long:
            return Printed(_text(self._head + rest), is_cut=is_cut)
        start = len(rest) - _round_lines(rest[-KEPT_BYTES:].splitlines(keepends=True)[::-1])
        (middle := self._middle.copy()).update(rest[:start])
        return Printed(_text(self._head), _text(rest[start:]), middle.hexdigest(), is_cut)

    def arrival(self, later_text: str) -> float:
        """Return when the text arrived that only `later_text` follows."""
        later, when = len(later_text.encode()), 0.0
        for when, piece in reversed([*self._pieces]):  # noqa: B007
            if (later := later - len(piece)) < 0:
                break
        return when


def _round_lines(lines: list[bytes]) -> int:
    """Return the bytes in a power of two of the first lines. The last one may be partial."""
    whole = max(1, len(lines) - 1)
    return sum(map(len, lines[: 1 << whole.bit_length() - 1]))


def _text(content: bytes | bytearray) -> str:
    return _CONTROLS.sub("", content.decode(errors="backslashreplace"))
