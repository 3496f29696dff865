"""Installs a build, and first saves each file in the way that hostfit did not install.

Which files those are is read from the scripts that CMake has generated, so that no code runs twice.
"""

import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from hostfit.datafiles import private_file, write_text

from .backups import backed_up
from .downloads import word_after
from .project import Build

_FORMAT = 1
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_RULE = re.compile(rf'^ *file\(INSTALL ((?:{_QUOTED}|[^")])*)\)', re.M)
_INCLUDE = re.compile(r'^ *include\("(/.*)"', re.M)


def install(build: Build, prefix: Path, home: Path, note: Callable[[str], None]) -> None:
    """`home` gets the copies, and the state in which each file of this project was installed."""
    root = (os.environ if build.environ is None else build.environ).get("DESTDIR")
    root = os.path.abspath(root) if root else ""
    found = _destinations(build.folder / "cmake_install.cmake", prefix, set())
    paths = {os.path.normpath(f"{root}{path}") for path in found}
    ours = _recorded(record := home / "installed.json")
    before = _states(paths)
    try:
        with backed_up((p for p in before if before[p] != ours.get(p)), home / "replaced", note):
            build.install(prefix)
    finally:
        ours |= {path: now for path, now in _states(paths).items() if now != before.get(path)}
        write_text(private_file(record), json.dumps({"format": _FORMAT, "files": ours}))


def _destinations(script: Path, prefix: Path, seen: set[Path]) -> Iterator[Path]:
    """Yield every file that a script's rules could write, whatever their conditions are."""
    if script in seen or not script.is_file():
        return
    seen.add(script)
    code = os.fsdecode(script.read_bytes())
    for included in _INCLUDE.findall(code):
        yield from _destinations(Path(included), prefix, seen)
    for rule in _RULE.findall(code):
        words = [
            re.sub(r"\\(.)", r"\1", word.strip('"')).replace("${CMAKE_INSTALL_PREFIX}", str(prefix))
            for word in re.findall(rf"{_QUOTED}|\S+", rule)
        ]
        folder = Path(word_after(words, "DESTINATION") or "")
        sources = words[words.index("FILES") + 1 :] if "FILES" in words else []
        for source in filter(os.path.isabs, sources if folder.is_absolute() else []):
            # A folder that ends in a slash gives only its content.
            place = folder / (word_after(words, "RENAME") or os.path.basename(source))
            yield place
            yield from (place / each.relative_to(source) for each in Path(source).rglob("*"))


def _states(paths: set[str]) -> dict[str, list[int]]:
    found = {path: os.lstat(path) for path in paths if os.path.isfile(path) or os.path.islink(path)}
    return {path: [each.st_size, each.st_mtime_ns] for path, each in found.items()}


def _recorded(record: Path) -> dict[str, list[int]]:
    try:
        data = json.loads(record.read_bytes())
        return dict(data["files"]) if data["format"] == _FORMAT else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}
