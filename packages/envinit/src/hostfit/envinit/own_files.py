"""Writes files into a folder that may hold other things, and tells hostfit's from anyone else's.

The folder's *manifest* names each file that hostfit wrote there, with the digests that it may have.
"""

import contextlib
import json
import os
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

from hostfit.datafiles import check_format, digest_of, read_text, replacing, write_text

from .plan import EnvError

MANIFEST = ".hostfit-files.json"
FORMAT = 1
_MAX_BYTES = 16 << 20

Manifest = dict[str, list[str]]


def files_in(folder: Path) -> list[str]:
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def is_inside(name: str) -> bool:
    return all(part not in ("", ".", "..") for part in name.split("/")) and "\0" not in name


def read_manifest(folder: Path) -> Manifest | None:
    if not os.path.lexists(path := folder / MANIFEST):
        return None
    try:
        data = json.loads(read_text(path, _MAX_BYTES))
        check_format({"format": data["format"]}, path, FORMAT, EnvError)
        manifest = {name: [*digests] for name, digests in data["files"].items()}
        if not all(map(is_inside, manifest)):
            raise ValueError("a file lies outside the folder")
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        cause = f"{path} is damaged, so hostfit cannot tell its own files."
        raise EnvError(f"{cause} Delete it, and try again.") from error
    return manifest


def write_manifest(folder: Path, manifest: Manifest) -> None:
    text = json.dumps({"format": FORMAT, "files": manifest}, indent=1, sort_keys=True)
    write_text(folder / MANIFEST, text + "\n")


def check_place(sources: Mapping[str, Path], folder: Path, owned: Manifest) -> None:
    """Raise EnvError if `place` would have to replace what hostfit did not write."""
    in_the_way = set()
    for name, source in sources.items():
        path, ours = folder / name, (*owned.get(name, ()), digest_of(source))
        if os.path.lexists(path) and digest_of(path) not in ours:
            in_the_way.add(path)
        in_the_way |= {each for each in path.parents if os.path.lexists(each) and not each.is_dir()}
    if in_the_way:
        raise EnvError(
            f"nothing is written, as it would replace {', '.join(map(str, sorted(in_the_way)))}, "
            "which hostfit did not write as found. Move that away, or name another folder."
        )


def place(sources: Mapping[str, Path], folder: Path, owned: Manifest) -> None:
    """Copy files in, in order, and take away those that hostfit wrote earlier and no longer does.

    Each is replaced at once, so a program that is running keeps the library that it has loaded.
    """
    check_place(sources, folder, owned)
    new = {name: digest_of(source) for name, source in sources.items()}
    changed = [name for name in new if digest_of(folder / name) != new[name]]
    # A file of the user's that happens to be the same stays the user's.
    kept = {name: [new[name]] for name in new if name in changed or name in owned}
    # Until the end both old and new count, so that an interrupted run can be made again.
    both = {name: [*owned.get(name, ()), *kept.get(name, ())] for name in owned | kept}
    write_manifest(folder, both)
    for name in changed:
        with replacing(folder / name) as draft:
            # A profile's own files are private, but a container may run as any user.
            draft.touch(mode=0o777 if sources[name].stat().st_mode & 0o100 else 0o666)
            shutil.copyfile(sources[name], draft)
    delete(unedited(owned, folder) - new.keys(), folder)
    write_manifest(folder, kept)


def unedited(owned: Manifest, folder: Path) -> set[str]:
    return {name for name in owned if digest_of(folder / name) in owned[name]}


def delete(names: Collection[str], folder: Path) -> None:
    """Delete files, and the folders under this one that they leave empty."""
    for name in names:
        if not (folder / name).is_dir():
            (folder / name).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            for parent in list(Path(name).parents)[:-1]:
                (folder / parent).rmdir()
