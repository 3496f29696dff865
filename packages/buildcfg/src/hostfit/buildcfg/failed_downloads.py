"""Names the downloads that did not arrive, says how to supply each, and knows what follows."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .downloads import Download, Means
from .prerequisites import Problem
from .sources import Tree
from .survey import Survey
from .trace import Call

# What curl, git and CMake say of a failure.
_REASON = re.compile(r'status_string: "(.+)"|fatal: (.+)|(does not match expected value)')


@dataclass(frozen=True)
class FailedDownloads:
    survey: Survey
    tree: Tree
    is_offline: bool

    def problems(self, is_harmless: bool, note: Callable[[str], None]) -> Iterator[Problem]:
        """`is_harmless` tells that the project went on to its end without them."""
        for each in self._lacking():
            where = self.survey.where(each.call)
            if self.is_offline:
                cause = f"{where} would download {each.title}, which --offline forbids."
            else:
                cause = f"{where} could not download {each.title}{self._reason(each)}."
            is_needed = each.means in (Means.CONTENT, Means.EXTERNAL) or self._is_added(each)
            if is_needed or not is_harmless:
                yield Problem(cause, self._remedy(each), "download", each.name)
            else:
                note(f"{cause} The project goes on without it.")

    def would_fill(self, folder: Path) -> bool:
        return any(each.target and folder.is_relative_to(each.target) for each in self._lacking())

    def explains(self, message: Call) -> bool:
        """Tell whether a fatal message only repeats that a download failed."""
        text = "".join(message.args[1:]).lower()
        return any(
            message.is_fetching or "download" in text or each.name.lower() in text
            for each in self._lacking()
        )

    def _lacking(self) -> list[Download]:
        """Where a download has no known target, only --offline tells that it did not happen."""
        survey = self.survey
        unknown = (e for e in survey.downloads if not e.target or e.means is Means.EXTERNAL)
        forbidden = [each for each in unknown if self.is_offline and not each.has_arrived()]
        return [*{each.title: each for each in survey.failed_downloads + forbidden}.values()]

    def _is_added(self, download: Download) -> bool:
        folders = (Path(c.folder, c.args[0]) for c in self.survey.named("add_subdirectory"))
        return any(download.target and each.is_relative_to(download.target) for each in folders)

    def _reason(self, download: Download) -> str:
        calls = self.survey.calls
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
        if target and target.is_relative_to(self.tree.root):
            return f"Download it on another machine, and put it at {target}."
        return (
            "The project has no usual way to take a copy. See whether that place reads a variable "
            "for one, or switch off what needs it; build.options lists the switches."
        )
