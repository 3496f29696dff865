"""Opens a snapshot: a folder or an archive that holds another machine's `proc/` and `sys/`.

An archive is read in memory and never unpacked. Links are followed as if the snapshot were the
root of the file system, so none leads to a file of this machine.
"""

import abc
import importlib
import io
import os
import posixpath
import re
import stat
from collections.abc import Iterator

from .errors import HwinfoError
from .files import Files, clean, list_folder, read_file, read_link

FORMAT = 1
ABOUT = "hostfit/snapshot"  # its format and fingerprint; other tools' captures lack it

MAX_BYTES = 256 << 20  # unpacked
MAX_ENTRIES = 250_000  # a machine with 8,192 CPUs has about half as many
MAX_DEPTH = 64
MAX_LINES = 500_000  # in one file; the cpuinfo of 8,192 CPUs has about half as many
MAX_LINE = 1 << 20
_MAX_LINKS = 40  # as in Linux

_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZ": "bz2", b"\xfd7": "lzma"}

Entry = tuple[str, bytes | str | None]  # a path with a file's content, a link's target, or neither


class _Snapshot(Files):
    def __init__(self) -> None:
        self._resolved = {"": ""}

    @abc.abstractmethod
    def _text(self, real: str) -> str: ...

    @abc.abstractmethod
    def _names(self, real: str) -> list[str]: ...

    @abc.abstractmethod
    def _target(self, real: str) -> str: ...

    def text(self, path: str) -> str:
        text = self._text(self._resolve(path))
        if text.count("\n") >= MAX_LINES or re.search(rf"(?m)^.{{{MAX_LINE + 1}}}", text):
            raise HwinfoError(
                f"the snapshot's {path} is past the limit of {MAX_LINES:,} lines, "
                f"or of {MAX_LINE >> 20} MiB for a line"
            )
        return text

    def names(self, path: str) -> list[str]:
        return self._names(self._resolve(path))

    def link(self, path: str) -> str:
        folder, name = posixpath.split(path)
        return posixpath.basename(self._target(posixpath.join(self._resolve(folder), name)))

    def can_open(self, device: str) -> bool | None:
        folder, name = posixpath.split(device)
        return name in self.names(folder) if "dev" in self.names("") else None

    def _resolve(self, path: str) -> str:
        """Return the path without links. A loop gives one that does not exist."""
        folder, name = posixpath.split(path)
        if folder not in self._resolved:
            self._resolved[folder] = self._walk("", folder)
        return self._walk(self._resolved[folder], name)

    def _walk(self, real: str, path: str) -> str:
        ahead, links = path.split("/")[::-1], 0
        while ahead:
            if (name := ahead.pop()) in ("", ".", ".."):
                real = posixpath.dirname(real) if name == ".." else real
            elif not (target := self._target(posixpath.join(real, name))):
                real = posixpath.join(real, name)
            elif (links := links + 1) > _MAX_LINKS or target.count("/") > MAX_DEPTH:
                return "\0"
            else:
                ahead += target.split("/")[::-1]
                real = "" if target.startswith("/") else real
        return real


class _Folder(_Snapshot):
    def __init__(self, root: str) -> None:
        super().__init__()
        self._root = os.path.realpath(root)

    def _text(self, real: str) -> str:
        path = f"{self._root}/{real}"
        return read_file(path) if os.path.isfile(path) else ""

    def _names(self, real: str) -> list[str]:
        return list_folder(f"{self._root}/{real}")

    def _target(self, real: str) -> str:
        return read_link(f"{self._root}/{real}")


class _Archive(_Snapshot):
    def __init__(self, entries: Iterator[Entry]) -> None:
        super().__init__()
        found = {}
        for count, (name, value) in enumerate(entries):
            parts = tuple(part for part in name.split("/") if part not in ("", "."))
            if ".." in parts:
                raise ValueError(f"its entry {name[:200]!r} leads outside it")
            if count >= MAX_ENTRIES or len(parts) > MAX_DEPTH:
                raise ValueError(f"past the limit of {MAX_ENTRIES:,} entries or {MAX_DEPTH} levels")
            found[parts] = value
        tops = {parts[0] for parts in found if parts} - {"__MACOSX"}
        wrapped = len(tops) == 1 and not tops & _TOPS  # packed with its folder around it
        self.entries = {"/".join(parts[wrapped:]): value for parts, value in found.items()}
        self._folders: dict[str, set[str]] = {}
        for path in self.entries:
            folder, name = posixpath.split(path)
            while name and name not in self._folders.setdefault(folder, set()):
                self._folders[folder].add(name)
                folder, name = posixpath.split(folder)
            if len(self._folders) > MAX_ENTRIES:
                raise ValueError(f"past the limit of {MAX_ENTRIES:,} entries")

    def _text(self, real: str) -> str:
        value = self.entries.get(real)
        return clean(value) if isinstance(value, bytes) else ""

    def _names(self, real: str) -> list[str]:
        return sorted(self._folders.get(real, ()))

    def _target(self, real: str) -> str:
        value = self.entries.get(real)
        return value if isinstance(value, str) else ""


_TOPS = {"proc", "sys", "hostfit"}


def open_snapshot(path: str) -> Files:
    files = _Folder(path) if os.path.isdir(path) else read_archive(path)
    if not _TOPS.intersection(files.names("")):
        raise HwinfoError(
            f"{path}: not a snapshot, as it holds no proc or sys folder. Make one with hw.snapshot."
        )
    if (found := files.fields(ABOUT).get("format", "")).isdecimal() and found != str(FORMAT):
        raise HwinfoError(
            f"{path} has format {found}, and this hostfit reads {FORMAT}. Upgrade it."
        )
    return files


def read_archive(path: str) -> _Archive:
    try:
        with open(path, "rb") as file:
            start = file.peek(2)[:2]
            if start == b"PK":
                return _Archive(_zip_entries(_limited(file)))
            if start in _COMPRESSIONS:
                # Unpacked first, as tarfile would read a header of any size into memory.
                with importlib.import_module(_COMPRESSIONS[start]).open(file) as unpacked:
                    return _Archive(_tar_entries(_limited(unpacked)))
            return _Archive(_tar_entries(_limited(file)))
    except Exception as error:  # each decompressor has errors of its own
        cause = getattr(error, "strerror", None) or f"not a usable tar or zip archive: {error}"
        raise HwinfoError(f"{path}: {cause}") from error


def _limited(file: io.BufferedIOBase) -> io.BytesIO:
    content = io.BytesIO()
    while chunk := file.read(1 << 20):
        content.write(chunk)
        _check_size(content.tell())
    content.seek(0)
    return content


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES >> 20} MiB")


def _tar_entries(content: io.BytesIO) -> Iterator[Entry]:
    import tarfile

    size, contents = 0, dict[str, bytes]()
    with tarfile.open(fileobj=content, mode="r:") as archive:
        for member in archive:
            if member.isfile() and (file := archive.extractfile(member)):
                _check_size(size := size + member.size)  # a sparse file is larger than it looks
                contents[member.name] = file.read()
            if member.issym():
                yield member.name, member.linkname
            else:
                yield member.name, contents.get(member.linkname if member.islnk() else member.name)


def _zip_entries(content: io.BytesIO) -> Iterator[Entry]:
    import zipfile

    # zipfile reads its whole directory at once, so the marks of its entries are counted first.
    if content.getvalue().count(b"PK\1\2") > MAX_ENTRIES:
        raise ValueError(f"past the limit of {MAX_ENTRIES:,} entries")
    with zipfile.ZipFile(content) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            with archive.open(member) as file:
                data = None if member.is_dir() else file.read(member.file_size)
            is_link = data and stat.S_ISLNK(member.external_attr >> 16)
            yield member.filename, clean(data) if data and is_link else data
