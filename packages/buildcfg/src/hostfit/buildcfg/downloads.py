"""What a project gets from the network, read from the calls of a dry run."""

import enum
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .confinement.sandbox import Sandbox
from .git_settings import with_git_settings
from .sources import code_of
from .trace import POPULATING, Call

_SOURCES = ("URL", "GIT_REPOSITORY", "SVN_REPOSITORY", "HG_REPOSITORY")
_REMOTE = re.compile(r"[a-z][\w+]*://.+|[\w.-]+@[\w.-]+:.+")
_FETCHING_COMMAND = re.compile(
    r"(?:COMMAND |\bsh -c |&& |; )(?:[^ ]*/)?(?:python[\d.]* -m )?"
    r"(git (?:\S+ )*?(?:clone|fetch|pull|submodule update)|curl|wget|pip3? (?:install|download))\b"
)
# curl, wget and Python refuse this proxy's port before they look up or connect to anything.
_NO_PROXY_AT_ALL = "http://offline:offline"
_PROXIES = ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy")
_PLACEHOLDERS = (".git", ".gitignore", ".gitkeep")


class Means(enum.Enum):
    CONTENT = "FetchContent"
    FILE = "file(DOWNLOAD)"
    HELPER = "a helper project that is built while configuring"
    COMMAND = "a command"
    EXTERNAL = "ExternalProject"  # the only one that waits for the build


@dataclass(frozen=True)
class Download:
    means: Means
    name: str
    url: str | None
    target: Path | None  # the file or folder that it fills, if that is known
    call: Call

    @property
    def title(self) -> str:
        """A password or a token in the address is left out."""
        url = self.url and re.sub(r"(?<=://)[^/@]*@|\?.*", "", self.url)
        return f"{self.name} from {url}" if url else self.name

    def has_arrived(self, sandbox: Sandbox) -> bool:
        return bool(self.target and is_filled(sandbox.seen(self.target)))


def is_filled(path: Path) -> bool:
    """A failed download leaves an empty file, and a failed checkout a folder with only .git."""
    if path.is_dir():
        return any(each.name not in _PLACEHOLDERS for each in path.iterdir())
    return path.exists() and path.stat().st_size > 0


def downloads_in(call: Call, sandbox: Sandbox) -> Iterator[Download]:
    words = call.words
    if call.is_fetching or not words:
        return
    if call.command in POPULATING and (url := _url(words)):
        yield Download(Means.CONTENT, words[0], url, source_folder(words), call)
    elif call.command == "externalproject_add" and (url := _url(words)):
        if "EXCLUDE_FROM_ALL" not in words:
            yield Download(Means.EXTERNAL, words[0], url, source_folder(words), call)
    elif call.command == "file" and words[2:] and not words[1].startswith("file:"):
        target = Path(words[2]) if os.path.isabs(words[2]) else None
        name = target.name if target else "a file"
        yield Download(Means.FILE, name, words[1], target, call)
    elif call.command == "execute_process" and "--build" in words:
        yield from _of_helper(call, sandbox)
    elif call.command == "execute_process" and (found := _FETCHING_COMMAND.search(" ".join(words))):
        url = next(filter(_REMOTE.fullmatch, words), None)
        tool = found[1].split()[0]
        if url or tool not in ("curl", "wget"):
            yield Download(Means.COMMAND, f"files with {tool}", url, None, call)


def without_network(environ: Mapping[str, str]) -> dict[str, str]:
    """Return an environment in which CMake, git, curl, wget and pip open no connection."""
    kept = {name: text for name, text in environ.items() if name.lower() != "no_proxy"}
    proxies = dict.fromkeys([*_PROXIES, *map(str.upper, _PROXIES)], _NO_PROXY_AT_ALL)
    # git may still clone a plain path. An address counts as a download, even one with file://.
    refusing = {"GIT_ALLOW_PROTOCOL": "file", "PIP_NO_INDEX": "1"}
    return with_git_settings(kept | proxies | refusing, {"url.offline://.insteadOf": "file://"})


def _of_helper(call: Call, sandbox: Sandbox) -> Iterator[Download]:
    """XNNPACK and others write a project with one ExternalProject, and build it at once."""
    words = call.words
    parts = (word_after(words, "WORKING_DIRECTORY") or "", word_after(words, "--build") or "")
    file = Path(*parts, "CMakeLists.txt")
    code = sandbox.outward(code_of(sandbox.seen(file))) if file.is_absolute() else ""
    for body in re.findall(r'(?is)\bExternalProject_Add\s*\(((?:"[^"]*"|[^")])*)\)', code):
        inner = [each.strip('"') for each in re.findall(r'"[^"]*"|\S+', body)]
        if url := _url(inner):
            yield Download(Means.HELPER, inner[0], url, source_folder(inner), call)


def _url(words: Sequence[str]) -> str | None:
    """An archive on this machine is only unpacked."""
    for keyword in _SOURCES:
        url = word_after(words, keyword) or ""
        if _REMOTE.fullmatch(url) and not (keyword == "URL" and url.startswith("file:")):
            return url
    return None


def source_folder(words: Sequence[str]) -> Path | None:
    folder = word_after(words, "SOURCE_DIR")
    return Path(folder) if folder and os.path.isabs(folder) and "${" not in folder else None


def word_after(words: Sequence[str], keyword: str) -> str | None:
    """Return the word after a keyword. If that is given twice, the later one counts."""
    return next(
        (words[at + 1] for at in reversed(range(len(words) - 1)) if words[at] == keyword), None
    )
