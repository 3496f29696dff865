"""Names the downloads that did not arrive, says how to supply each, and knows what follows."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .downloads import Download, Means
from .dry_run import DryRun
from .prerequisites import Problem
from .request import Request
from .sources import Tree
from .trace import Call

# What curl, git and CMake say of a failure.
_REASON = re.compile(r'status_string: "(.+)"|fatal: (.+)|(does not match expected value)')


@dataclass(frozen=True)
class FailedDownloads:
    dry_run: DryRun
    tree: Tree
    request: Request

    def problems(self, fatal: Sequence[Call], note: Callable[[str], None]) -> Iterator[Problem]:
        """`fatal` are the project's fatal messages. A download that it can lack is only a note."""
        for each in self._lacking():
            where = self.dry_run.where(each.call)
            if self.request.offline:
                cause = f"{where} would download {each.title}, which --offline forbids."
            else:
                cause = f"{where} could not download {each.title}{self._reason(each)}."
            if self._is_needed(each, fatal):
                yield Problem(cause, self._remedy(each), "download", each.name)
            else:
                note(f"{cause} The project may do without it.")

    def _is_needed(self, download: Download, fatal: Sequence[Call]) -> bool:
        if download.means is Means.EXTERNAL:
            return not self.request.targets  # which may not depend on it
        if download.means is Means.COMMAND and not download.url:
            return False  # such as an update of submodules, which are checked by themselves
        is_followed_by_stop = any(
            _names(call, download)
            or (
                call.file == download.call.file
                and call.line >= download.call.line
                and "download" in "".join(call.args).lower()
            )
            for call in fatal
        )
        is_used = download.means is Means.CONTENT or self._is_added(download)
        return is_used or is_followed_by_stop or bool(self.dry_run.errors)

    def would_fill(self, folder: Path) -> bool:
        return any(each.target and folder.is_relative_to(each.target) for each in self._lacking())

    def explains(self, message: Call) -> bool:
        """Tell whether a fatal message only repeats that a download failed."""
        return any(message.is_fetching or _names(message, each) for each in self._lacking())

    def _lacking(self) -> list[Download]:
        """Where a download has no known target, only --offline tells that it did not happen."""
        dry_run = self.dry_run
        unknown = (e for e in dry_run.downloads if not e.target or e.means is Means.EXTERNAL)
        absent = (each for each in unknown if not each.has_arrived(dry_run.sandbox))
        forbidden = [*absent] if self.request.offline else []
        return [*{each.title: each for each in dry_run.failed_downloads + forbidden}.values()]

    def _is_added(self, download: Download) -> bool:
        folders = (Path(c.folder, c.args[0]) for c in self.dry_run.named("add_subdirectory"))
        return any(download.target and each.is_relative_to(download.target) for each in folders)

    def _reason(self, download: Download) -> str:
        calls = self.dry_run.calls
        later = calls[calls.index(download.call) :] if download.means is Means.CONTENT else []
        texts = ("".join(call.args) for call in later if call.command == "message")
        found = next(filter(None, map(_REASON.search, texts)), None)
        reason = found and (found[1] or found[2] or "its checksum is not the expected one")
        # git may repeat the address, with a password in it.
        return f": {re.sub(r'(?<=://)[^/@ ]*@', '', reason).rstrip('.')}" if reason else ""

    def _remedy(self, download: Download) -> str:
        name, target = download.name.upper(), download.target
        copy = "Download it on another machine, unpack it here"
        if download.means is Means.CONTENT:
            return f"{copy}, and --set FETCHCONTENT_SOURCE_DIR_{name}=FOLDER."
        variable = re.sub(r"\W", "_", name) + "_SOURCE_DIR"
        if download.means is Means.HELPER and self.tree.mentions(variable):
            return f"{copy}, and --set {variable}=FOLDER."
        # Unless the project first looks for the file or gives its hash, CMake would empty a copy.
        is_kept = any(word.startswith("EXPECTED_") for word in download.call.words) or any(
            '"EXISTS"' in test and json.dumps(str(target)) in test for test in download.call.tested
        )
        if target and target.is_relative_to(self.tree.root) and is_kept:
            return f"Download it on another machine, and put it at {target}."
        return (
            "The project has no usual way to take a copy. See whether that place reads a variable "
            "for one, or switch off what needs it; build.options lists the switches."
        )


def _names(message: Call, download: Download) -> bool:
    text = "".join(message.args[1:])
    return bool(re.search(rf"(?<![\w.-]){re.escape(download.name)}(?![\w-])", text))
