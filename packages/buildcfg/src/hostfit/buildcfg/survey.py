"""A *survey* is a traced configure in a throwaway folder, made to go on past what is missing.

Where CMake stops all the same, the obstacle is noted and the run is repeated without it. Repeats
are cheap, as the compilers have been examined by then.
"""

import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .cache import Entry, read_cache
from .commands import BuildError, run_compiler
from .downloads import Download, Means, downloads_in
from .tool import CMake, ninja_program
from .trace import Call, TraceReader

OLDEST_CMAKE = (3, 24)  # the first with dependency providers
_MAX_RUNS = 8
_ERROR = re.compile(
    r"^CMake Error(?: at (.+?):(\d+)(?: \((\w+)\))?:| in (.+?):|:?)(.*(?:\n(?:  .*)?$)*)", re.M
)


class Error(NamedTuple):
    where: str
    command: str
    text: str  # on one line
    language: str | None  # the one whose compiler it is about


@dataclass(frozen=True)
class Survey:
    source: Path
    folder: Path
    calls: list[Call]
    cache: Mapping[str, Entry]
    errors: list[Error]  # of every run
    downloads: list[Download]
    failed_downloads: list[Download]
    output: str

    def is_in_project(self, call: Call) -> bool:
        return call.file.startswith((f"{self.source}/", f"{self.folder}/"))

    def named(self, *commands: str) -> list[Call]:
        """Return the project's own calls of some commands."""
        return [c for c in self.calls if c.command in commands and c.args and self.is_in_project(c)]

    def where(self, call: Call) -> str:
        return f"{call.file.removeprefix(f'{self.source}/')}:{call.line}"


class Surveyor:
    def __init__(
        self,
        cmake: CMake,
        source: Path,
        folder: Path,
        environ: Mapping[str, str],
        announce: Callable[[Download], None],
    ) -> None:
        """`announce` hears of each download as it begins."""
        self._cmake, self._source, self._folder, self._environ = cmake, source, folder, environ
        self._announce = announce
        self._passed: dict[str, str] = {}  # values that get a run past the obstacles so far
        # What a run caches changes the next: faiss tests an option before it declares it.
        self._stale: set[str] = set()
        self._calls: list[Call] = []
        self._downloads: list[Download] = []

    def run(self, values: Mapping[str, str]) -> Survey:
        # With other values, an earlier survey's obstacles may not be met.
        self._stale.update(self._passed, (name for name in values if name[:6] != "CMAKE_"))
        self._passed = {}
        stops: list[Error] = []
        for _ in range(_MAX_RUNS):
            start, self._calls, self._downloads = time.time(), [], []
            output = self._configure(values)
            failed, errors = self._failed_downloads(start), _errors(output)
            if not (errors and self._pass(errors[-1], bool(errors[1:] or stops or failed))):
                break
            stops.append(errors[-1])
        return Survey(
            self._source,
            self._folder,
            self._calls,
            read_cache(self._folder),
            [*dict.fromkeys(stops + errors)],
            self._downloads,
            failed,
            output,
        )

    def _follow(self, call: Call) -> None:
        self._calls.append(call)
        is_cached = call.command == "set" and "CACHE" in call.args and "INTERNAL" not in call.args
        is_own = call.args and call.file.startswith(f"{self._source}/")
        if (is_cached or call.command == "option") and is_own and call.args[0][:6] != "CMAKE_":
            self._stale.add(call.args[0])
        for download in downloads_in(call):
            self._downloads.append(download)
            self._announce(download)

    def _failed_downloads(self, start: float) -> list[Download]:
        """The empty file that a failure leaves is removed, or the project would take it as done."""
        begun = (e for e in self._downloads if e.target and e.means is not Means.EXTERNAL)
        failed = [each for each in begun if not each.has_arrived()]
        for path in (each.target for each in failed if each.means is Means.FILE):
            if path and path.is_file() and path.stat().st_mtime >= start - 1:
                path.unlink()
        return failed

    def _configure(self, values: Mapping[str, str]) -> str:
        includes = "CMAKE_PROJECT_TOP_LEVEL_INCLUDES"
        ours = [
            str(Path(__file__).with_name("survey.cmake")),
            *filter(None, [values.get(includes)]),
        ]
        settings = {
            "CMAKE_MAKE_PROGRAM": ninja_program(),
            "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
            **values,
            **self._passed,
            includes: ";".join(ours),
        }
        command: list[str | Path] = [self._cmake.program, "-S", self._source, "-B", self._folder]
        # The trace is not sent to a file, where it would arrive only after a download has ended.
        command += ["-G", "Ninja", "-Wno-dev", "--trace-expand", "--trace-format=json-v1"]
        command += [f"-U{name}" for name in sorted(self._stale)]
        command += [f"-D{name}={value}" for name, value in settings.items()]
        lines: list[str] = []
        trace = TraceReader(str(self._source), self._follow)
        try:
            run_compiler(command, log=lines.append, environ=self._environ, divert=trace.take)
        except BuildError:
            if not any(line.startswith("CMake Error") for line in lines):
                raise
        return "\n".join(lines[1:])

    def _pass(self, error: Error, is_a_consequence: bool) -> bool:
        """Arrange for the next run to get past an error that ended this one, if it can."""
        before = dict(self._passed)

        def add(name: str, word: str) -> None:
            words = {*self._passed.get(name, "").split(";"), word} - {""}
            self._passed[name] = ";".join(sorted(words))

        if unknown := re.search(r'Unknown CMake command "(\w+)"', error.text):
            add("HOSTFIT_UNKNOWN_COMMANDS", unknown[1])
        elif (target := re.search(r'target "([\w.+-]+)" which is not built', error.text)) and (
            is_a_consequence
        ):
            add("HOSTFIT_ABSENT_TARGETS", target[1])
        elif absent := re.search(r"Could not find (\w+) using the following", error.text):
            self._passed[absent[1]] = str(self._folder / "missing")
        elif "Maximum recursion depth" in error.text:  # the project replaces message() too
            self._passed["HOSTFIT_KEEP_MESSAGE"] = "ON"
        elif error.language and error.language not in ("C", "CXX"):
            add("HOSTFIT_BROKEN_LANGUAGES", error.language)
        return self._passed != before


def _errors(output: str) -> list[Error]:
    errors, matches = [], list(_ERROR.finditer(output))
    for match, end in zip(matches, [*(each.start() for each in matches[1:]), None], strict=False):
        file, line, command, folder, text = match.groups()
        # The call stack follows the text, and tells which module complained.
        stack = output[match.start() : end].partition("\n\n\n")[0]
        language = re.search(
            r"(?:CMake(?:Determine|Test)|No CMAKE_)([A-Z][A-Za-z]*?)_?(?:Compiler|COMPILER)\b",
            stack,
        )
        language = language or re.search(r"CMAKE_([A-Za-z]+)_COMPILER\b", text)
        where = f"{file}:{line}" if file else folder or ""
        errors.append(Error(where, command or "", " ".join(text.split()), language and language[1]))
    return errors
