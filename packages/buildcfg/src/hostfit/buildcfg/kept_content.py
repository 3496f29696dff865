"""Protects the folders outside the build that a project downloads into.

In a new build folder, CMake empties such a folder and downloads it again, with whatever a user has
changed there. So one that came from the *origin* that the project names (address, tag, hash and
patch) is *kept*: the project takes it as it is. So is one that was edited after it came. Any other
is *renewed*: a build sets it aside, and CMake downloads it. An origin is a digest, a colon and the
git tag.
"""

import hashlib
import itertools
import json
import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from hostfit.datafiles import private_file, write_text

from .confinement.sandbox import Sandbox
from .downloads import is_filled, source_folder, word_after
from .tool import quote
from .trace import POPULATING, Call

_FORMAT = 1
_ORIGIN_KEYS = ["URL", "URL_HASH", "URL_MD5", "GIT_REPOSITORY", "GIT_TAG"]
_ORIGIN_KEYS += ["SVN_REPOSITORY", "SVN_REVISION", "HG_REPOSITORY", "HG_TAG"]
_KEYWORD = re.compile(r"[A-Z]+(_[A-Z\d]+)+|URL|SYSTEM|QUIET")
_OWN = "own:"  # starts the origin of a folder that a command of the project's fills


def keeping_code(**properties: Iterable[str]) -> str:
    """Return kept_content.cmake, with the properties that it describes."""
    lines = [
        f"set_property(GLOBAL PROPERTY hostfit_{name} {quote(';'.join(words))})\n"
        for name, words in properties.items()
    ]
    return "".join(lines) + Path(__file__).with_suffix(".cmake").read_text()


def download_again(build: Path, folders: Collection[str]) -> None:
    """CMake takes a download for done, even if it is gone, until the file on its origin changes."""
    lines = {os.fsencode(f"source_dir={folder}") for folder in folders}
    # FETCHCONTENT_BASE_DIR and ExternalProject's PREFIX put that file beside the download.
    beside = (path for each in folders for path in Path(each).parent.glob("*"))
    places = {build, *(path for path in beside if path.name.endswith(("-subbuild", "-stamp")))}
    for path in (path for each in places if lines for path in each.rglob("*info.txt")):
        if "stamp" in str(path.parent) and not lines.isdisjoint(path.read_bytes().splitlines()):
            path.unlink()


class Arrivals:
    """Remembers the state in which a project's downloads arrived."""

    def __init__(self, file: Path | None = None) -> None:
        self._file = file
        try:
            data = json.loads(file.read_bytes()) if file else {}
            self._known = dict(data["folders"]) if data["format"] == _FORMAT else {}
        except (OSError, ValueError, KeyError, TypeError):
            self._known = {}

    def is_from(self, folder: str, origin: str) -> bool:
        return origin.startswith(_OWN) or self._known.get(folder, {}).get("origin") == origin

    def came_through(self, folder: str, build: Path) -> bool:
        """Tell whether this build folder made the download, and so will not make it again."""
        return bool(self._known.get(folder, {}).get("build") == str(build))

    def is_outdated(self, folder: str, origin: str, *, offline: bool) -> bool:
        """Tell whether a filled folder should be renewed."""
        if not self._file or origin.startswith(_OWN) or not is_filled(Path(folder)):
            return False
        if folder not in self._known:
            return not offline
        if self.is_from(folder, origin) and (offline or not follows_a_branch(folder, origin)):
            return False
        return bool(self._known[folder].get("state") == _state(folder))

    def removed(self, folders: Iterable[str]) -> list[str]:
        """Return those of some folders that arrived once, and are gone."""
        arrived = (each for each in folders if self._known.get(each, {}).get("state"))
        return [each for each in arrived if not is_filled(Path(each))]

    def note(self, origins: Mapping[str, str], build: Path) -> None:
        """Note folders that a build could fill. One that is empty may be filled by its preset."""
        for folder, origin in origins.items():
            arrival = {"state": _state(folder), "build": str(build)}
            if self._known.get(folder, {}).get("state") == arrival["state"]:
                continue  # this build did not get as far as downloading it
            self._known[folder] = {"origin": origin} | (arrival if is_filled(Path(folder)) else {})
        if origins and self._file:
            text = json.dumps({"format": _FORMAT, "folders": self._known})
            write_text(private_file(self._file), text)


def follows_a_branch(folder: str, origin: str) -> bool:
    name = origin.partition(":")[2].removeprefix("origin/") or "master"
    git, ref = Path(folder, ".git"), f"refs/remotes/origin/{name}"
    packed = (git / "packed-refs").read_bytes() if (git / "packed-refs").is_file() else b""
    return (git / ref).is_file() or os.fsencode(f" {ref}\n") in packed


class KeptContent:
    """Learns from dry runs which folders a project downloads into, and decides which to keep."""

    def __init__(self, sandbox: Sandbox, arrivals: Arrivals, *, offline: bool) -> None:
        self._sandbox, self._scratch = sandbox, sandbox.scratch
        self._arrivals, self._offline = arrivals, offline
        self._report = self._scratch / "download-folders"
        self._declared: set[str] = set()
        self._names: dict[str, str] = {}  # of the folders that FetchContent has a variable for
        self._outdated: set[str] = set()
        self.origins: dict[str, str] = {}

    def code_file(self, *, is_alone: bool) -> Path:
        """Write the code that keeps them during a dry run."""
        code = keeping_code(
            renew=sorted(self._outdated) if self._sandbox.is_confined else [],
            build=[str(self._scratch)],
            mirror=[self._sandbox.prefix],
            alone=[str(is_alone)],
            report=[str(self._report)],
        )
        write_text(path := self._scratch / "kept_content.cmake", code)
        return path

    def learn(self, calls: Iterable[Call]) -> bool:
        """Take in a run. Tell whether it has to be repeated, as it got the wrong content."""
        before = (self.variables, set(self._outdated))
        text = os.fsdecode(self._report.read_bytes()) if self._report.exists() else ""
        self._report.unlink(missing_ok=True)
        found = {line.partition(" ")[2]: line.partition(" ")[0] for line in text.splitlines()}
        for call in calls:
            if call.command == "fetchcontent_declare" and call.args:
                self._declared.add(call.args[0].upper())
            elif call.command in POPULATING and (folder := source_folder(call.words)):
                found |= self._of_content(call.words, Path(os.path.normpath(folder)))
        self.origins |= found
        self._outdated |= {
            folder
            for folder, origin in found.items()
            if not self._sandbox.source.is_relative_to(folder)
            and self._arrivals.is_outdated(folder, origin, offline=self._offline)
        }
        return (self.variables, self._outdated) != before

    def _of_content(self, words: list[str], folder: Path) -> dict[str, str]:
        """The trace shows these even before project(), where no code of ours is loaded yet."""
        is_fetched = any(word == "URL" or word.endswith("_REPOSITORY") for word in words)
        if not is_fetched or folder.is_relative_to(self._scratch):
            return {}
        if words[0].upper() in self._declared:
            self._names[str(folder)] = words[0].upper()
        patch = words[words.index("PATCH_COMMAND") + 1 :] if "PATCH_COMMAND" in words else []
        patch = [*itertools.takewhile(lambda word: not _KEYWORD.fullmatch(word), patch)]
        parts = [word_after(words, key) or "" for key in _ORIGIN_KEYS] + patch
        text = ascii([each.replace(str(self._scratch), "") for each in parts])
        digest = hashlib.sha256(text.encode()).hexdigest()
        origin = _OWN if "DOWNLOAD_COMMAND" in words else f"{digest}:"
        return {str(folder): origin + (word_after(words, "GIT_TAG") or "")}

    def is_renewed(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self._outdated))

    def is_kept(self, folder: Path) -> bool:
        is_open = folder.is_relative_to(self._scratch) or self.is_renewed(folder)
        return not is_open and is_filled(folder)

    @property
    def folders(self) -> list[str]:
        return sorted(each for each in self.origins if self.is_kept(Path(each)))

    @property
    def variables(self) -> dict[str, str]:
        """The values that keep a folder, where FetchContent offers one."""
        return self._variables(self.folders)

    @property
    def dry_run_variables(self) -> dict[str, str]:
        """Only a confined dry run renews a folder, as another might reach the real one."""
        spared = [] if self._sandbox.is_confined else self._outdated
        return self._variables([*self.folders, *spared])

    def _variables(self, folders: Iterable[str]) -> dict[str, str]:
        named = (each for each in folders if each in self._names)
        return {f"FETCHCONTENT_SOURCE_DIR_{self._names[each]}": each for each in named}

    def note_on(self, folder: str) -> str:
        doubt = ""
        if not self._arrivals.is_from(folder, self.origins[folder]):
            doubt = ", and may not be the version that the project asks for"
        elif follows_a_branch(folder, self.origins[folder]):
            doubt = ", and may be behind the branch that the project asks for"
        return f"{folder} is used as it is{doubt}. Remove it to download it again."


def _state(folder: str) -> str:
    """Return a digest that any edit or commit changes, and that a look with git does not."""
    digest = hashlib.sha256()
    for parent, folders, names in os.walk(folder):
        # A clone of a local repository shares its objects, which git touches there.
        ignored = {"index", "FETCH_HEAD", "objects"} if parent.endswith("/.git") else set()
        folders[:] = sorted(set(folders) - ignored)
        for path in (os.path.join(parent, name) for name in sorted(set(names) - ignored)):
            status = os.lstat(path)
            digest.update(ascii((path, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()
