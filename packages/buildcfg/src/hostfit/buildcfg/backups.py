"""Saves the files that a project's own code is about to replace, and drops the needless copies."""

import contextlib
import filecmp
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from hostfit.datafiles import private_folder
from hostfit.processes import BuildError

from .downloads import is_filled

_MOST_NAMED = 10


@contextlib.contextmanager
def backed_up(paths: Iterable[str], home: Path, note: Callable[[str], None]) -> Iterator[None]:
    """Keep, in a new folder under `home`, a copy of each file that changes meanwhile."""
    files = sorted({file for path in paths for file in _files(Path(path))})
    if not files:
        yield
        return
    folder = Path(tempfile.mkdtemp(prefix="", dir=private_folder(home)))
    copies = {file: folder / file.relative_to("/") for file in files}
    try:
        for file, copy in copies.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file, copy, follow_symlinks=False)
    except OSError as error:
        shutil.rmtree(folder)
        raise BuildError(
            f"the project replaces {file}, and no copy of that can be kept: "
            f"{error.strerror}. Move it away."
        ) from error
    try:
        yield
    finally:
        lost = [file for file in files if not _is_same(file, copies[file])]
        for file in copies.keys() - set(lost):
            copies[file].unlink()
        for parent, _, _ in os.walk(folder, topdown=False):
            with contextlib.suppress(OSError):
                os.rmdir(parent)
        if lost:
            common = Path(os.path.commonpath(lost))
            what = str(common)
            if lost[1:]:
                names = [str(file.relative_to(common)) for file in lost[:_MOST_NAMED]]
                names += ["..."] if lost[_MOST_NAMED:] else []
                what = f"{len(lost)} files in {common} ({', '.join(names)})"
            place = folder / common.relative_to("/")
            note(f"The project replaced or removed {what}. What was there is saved as {place}.")


@contextlib.contextmanager
def set_aside(folder: Path, home: Path, note: Callable[[str], None]) -> Iterator[None]:
    """Move a folder under `home`, and put it back if a failure leaves nothing in its place."""
    folder = folder.resolve()
    place = Path(tempfile.mkdtemp(prefix="", dir=private_folder(home)), folder.name)
    try:
        shutil.move(folder, place)
    except OSError as error:
        raise BuildError(
            f"the project downloads into {folder}, which cannot be moved to {place}: {error}. "
            "Move it away."
        ) from error
    folder.mkdir()
    note(
        f"{folder} may not be what the project asks for, so it is downloaded again. "
        f"What was there is saved as {place}."
    )
    try:
        yield
    except BaseException:
        if not is_filled(folder):
            shutil.rmtree(folder, ignore_errors=True)
            shutil.move(place, folder)
            note(f"Nothing was downloaded, so {folder} is back.")
        raise


def _files(path: Path) -> Iterator[Path]:
    found = path.rglob("*") if path.is_dir() and not path.is_symlink() else [path]
    return (e for e in found if e.is_symlink() or (os.access(e, os.R_OK) and e.is_file()))


def _is_same(file: Path, copy: Path) -> bool:
    if copy.is_symlink():
        return file.is_symlink() and file.readlink() == copy.readlink()
    return file.is_file() and filecmp.cmp(file, copy, shallow=False)
