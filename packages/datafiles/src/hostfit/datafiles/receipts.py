"""Writes files whose names the user did not choose, and loses none of the user's by it.

A *receipt* says that hostfit wrote a file, and holds the digest that the file was left with. It is
empty while the file is being written. A file that fits its receipt may be replaced. One that does
not is first renamed to a backup. One with no receipt is someone else's: it stays where it is, and
hostfit's file gets a number in its name.
"""

import contextlib
import hashlib
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from .digests import digest_of
from .textfiles import write_text


def backup_name(path: Path) -> Path:
    """Return a free name beside a file, as `cp --backup=numbered` would. No reader takes it in."""
    names = (path.with_name(f"{path.name}.~{number}~") for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


class Receipts:
    """Each is a file of its own in `folder`, so that runs side by side need no lock."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def note(self, path: Path) -> None:
        """Take a file for hostfit's, as it is now."""
        write_text(self._receipt(path), digest_of(path))

    def adopt(self, path: Path) -> None:
        """Take a file for hostfit's, but perhaps edited. Earlier releases kept no receipts."""
        if not self._receipt(path).exists():
            write_text(self._receipt(path), "")

    def is_untouched(self, path: Path) -> bool:
        noted = self._noted(path)
        return bool(noted) and noted == digest_of(path)

    def place_for(self, path: Path) -> Path:
        """Return the name that `writing` gives to a file that is meant for `path`."""
        numbered = (path.with_stem(f"{path.stem}.{number}") for number in itertools.count(1))
        places = itertools.chain([path], numbered)
        return next(p for p in places if not os.path.lexists(p) or self._noted(p) is not None)

    @contextlib.contextmanager
    def writing(self, path: Path, notice: Callable[[str], None]) -> Iterator[Path]:
        """Give a place that is free, or that holds only what hostfit left there."""
        if (place := self.place_for(path)) != path:
            notice(f"hostfit did not write {path}, so it writes {place.name} beside it.")
        if os.path.lexists(place) and not self.is_untouched(place):
            backup = place.rename(backup_name(place))
            if self._noted(place):
                notice(f"{place} has been edited; it is kept as {backup.name}.")
        write_text(self._receipt(place), "")
        try:
            yield place
        finally:
            with contextlib.suppress(OSError):  # a full disk must not hide the first error
                self.note(place)

    def _receipt(self, path: Path) -> Path:
        name = os.fsencode(os.path.relpath(path, self.folder))  # so both can move together
        return self.folder / hashlib.sha256(name).hexdigest()[:32]

    def _noted(self, path: Path) -> str | None:
        receipt = self._receipt(path)
        return receipt.read_text(errors="replace") if receipt.is_file() else None
