"""Saves a snapshot: the files that the probe reads, without what would identify the machine."""

import io
import itertools
import os
import shutil
import tarfile
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from .anonymity import anonymised
from .contents import DIGESTS, changed_files, format_digests, read_contents, stored
from .errors import HwinfoError
from .files import Files, format_fields
from .machine import open_files, read_machine
from .snapshots import ABOUT, FORMAT, open_snapshot
from .toolkits import SAVED, ToolkitSpec, format_saved

_ARCHIVES = {".tar": "w", ".tar.gz": "w:gz", ".tgz": "w:gz", ".tar.xz": "w:xz", ".txz": "w:xz"}
_ARCHIVES |= {".tar.bz2": "w:bz2"}


@dataclass(frozen=True)
class Capture:
    """A snapshot that has not been written yet."""

    fingerprint: str
    texts: Mapping[str, str]
    links: Mapping[str, str]
    folders: frozenset[str]  # those whose mere presence told the probe something

    def check(self, out: Path) -> None:
        """Raise HwinfoError if `write` would refuse this place."""
        if out.suffix.lower() in (".zip", ".gz", ".xz", ".bz2", ".zst", ".7z") and not _mode(out):
            raise HwinfoError(
                f"{out}: name a folder, or an archive ending in {', '.join(_ARCHIVES)}"
            )
        if not _is_taken(out):
            return
        try:
            is_ours = bool(open_snapshot(str(out)).text(ABOUT))
            changed = _changed_in(out) if is_ours else []
        except (HwinfoError, OSError):
            is_ours, changed = False, []
        if changed or not is_ours:
            names = f": you have added or edited {', '.join(changed[:3])}" if changed else ""
            raise HwinfoError(
                f"{out} exists, and is not just a snapshot that hostfit saved{names}. "
                "Move it, or choose another name."
            )

    def write(self, out: Path) -> Path | None:
        """Write a folder, or an archive if the name ends like one. An older snapshot gives way.

        Edits cannot be seen in one that has no digests, so it is kept. Return where.
        """
        self.check(out)
        is_doubtful = _is_taken(out) and not open_snapshot(str(out)).text(DIGESTS)
        mode, out = _mode(out), out.resolve()
        backup = _backup_name(out) if is_doubtful else None
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=".hostfit-") as scratch:
            draft = Path(scratch, "snapshot")
            self._write_archive(draft, mode) if mode else self._write_folder(draft)
            if out.exists() and out.is_dir() == draft.is_dir():
                shutil.copymode(out, draft)
            if out.exists() and (backup or out.is_dir() or not mode):
                out.rename(backup or Path(scratch, "old"))
            draft.replace(out)
        return backup

    def _write_folder(self, root: Path) -> None:
        for folder in {*self.folders, *map(os.path.dirname, [*self.texts, *self.links])}:
            (root / folder).mkdir(parents=True, exist_ok=True)
        for path, text in self.texts.items():
            (root / path).write_bytes(stored(text))
        for path, target in self.links.items():
            (root / path).symlink_to(target)

    def _write_archive(self, path: Path, mode: str) -> None:
        with tarfile.open(path, mode) as archive:  # type: ignore[call-overload]
            for name in sorted({*self.folders, *self.texts, *self.links}):
                member, content = tarfile.TarInfo(name), b""
                if name in self.texts:
                    content = stored(self.texts[name])
                elif name in self.links:
                    member.type, member.linkname = tarfile.SYMTYPE, self.links[name]
                else:
                    member.type, member.mode = tarfile.DIRTYPE, 0o755
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))


def capture(
    toolkits: Iterable[ToolkitSpec] = (), snapshot: str | os.PathLike[str] | None = None
) -> Capture:
    """Record this machine with these toolkits. Given another tool's snapshot, record that."""
    source = open_files(snapshot)
    recorder = _Recorder(source)
    machine = read_machine(recorder)
    _ = machine.accelerators
    texts = anonymised(recorder.texts, source)
    original = read_machine(source)
    for spec in toolkits:
        texts |= format_saved(spec, original.toolkits(spec))
    texts[ABOUT] = format_fields({"format": FORMAT, "fingerprint": machine.fingerprint})
    texts = {path: text.strip() for path, text in texts.items()}
    texts[DIGESTS] = format_digests(texts, recorder.links)
    folders = frozenset(recorder.folders - texts.keys() - recorder.links.keys())
    return Capture(machine.fingerprint, texts, recorder.links, folders)


class _Recorder(Files):
    def __init__(self, source: Files) -> None:
        self._source = source
        self.texts: dict[str, str] = {}
        self.links: dict[str, str] = {}
        self.folders: set[str] = set()

    def text(self, path: str) -> str:
        if text := self._source.text(path):
            self.texts[path] = text
        return text

    def names(self, path: str) -> list[str]:
        return self._note(path, self._source.names(path))

    def numbered(self, path: str, prefix: str) -> list[int]:
        numbers = self._source.numbered(path, prefix)
        if path != "dev":  # there, only what `can_open` admits may be present
            self._note(path, [f"{prefix}{number}" for number in numbers])
        return numbers

    def _note(self, path: str, names: list[str]) -> list[str]:
        self.folders.update(f"{path}/{name}" for name in names)
        return names

    def link(self, path: str) -> str:
        if target := self._source.link(path):
            self.links[path] = target
        return target

    def can_open(self, device: str) -> bool | None:
        answer = self._source.can_open(device)
        if answer is not None:
            self.folders.add("dev")
        if answer:
            self.texts[device] = ""
        return answer


def _is_taken(out: Path) -> bool:
    return out.exists() and not (out.is_dir() and not _mode(out) and not any(out.iterdir()))


def _changed_in(snapshot: Path) -> list[str]:
    """With no digests, an added file is one that the probe does not read."""
    if DIGESTS in (contents := read_contents(snapshot)):
        return changed_files(contents)
    again = capture(snapshot=snapshot)
    unread = contents.keys() - again.texts.keys() - again.links.keys()
    filled = (path for path in unread if contents[path].strip())
    return sorted(path for path in filled if os.path.dirname(path) != SAVED)


def _backup_name(out: Path) -> Path:
    names = (out.with_name(f"{out.name}.~{number}~") for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def _mode(out: Path) -> str | None:
    return next((mode for end, mode in _ARCHIVES.items() if out.name.lower().endswith(end)), None)
