"""A *survey* is a traced configure in a throwaway folder, made to go on past what is missing.

Where CMake stops all the same, the obstacle is noted and the run is repeated without it. Repeats
are cheap, as the compilers have been examined by then.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .cache import Entry, read_cache
from .commands import BuildError, run_compiler
from .tool import CMake, ninja_program
from .trace import Call, read_trace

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

    def is_in_project(self, call: Call) -> bool:
        return call.file.startswith((f"{self.source}/", f"{self.folder}/"))

    def named(self, *commands: str) -> list[Call]:
        """Return the project's own calls of some commands."""
        return [c for c in self.calls if c.command in commands and c.args and self.is_in_project(c)]

    def where(self, call: Call) -> str:
        return f"{call.file.removeprefix(f'{self.source}/')}:{call.line}"


class Surveyor:
    def __init__(
        self, cmake: CMake, source: Path, folder: Path, environ: Mapping[str, str]
    ) -> None:
        self._cmake, self._source, self._folder, self._environ = cmake, source, folder, environ
        self._passed: dict[str, str] = {}  # values that get a run past the obstacles so far
        self._stops: list[Error] = []

    def run(self, values: Mapping[str, str], forget: Iterable[str] = ()) -> Survey:
        """`forget` names cached values of an earlier run, whose defaults may now be others."""
        for _ in range(_MAX_RUNS):
            errors = _errors(self._configure(values, forget))
            if not (errors and self._pass(errors[-1], len(errors + self._stops) > 1)):
                break
            self._stops.append(errors[-1])
        trace = self._folder / "trace.json"
        calls = list(read_trace(trace)) if trace.exists() else []
        errors = [*dict.fromkeys(self._stops + errors)]
        return Survey(self._source, self._folder, calls, read_cache(self._folder), errors)

    def _configure(self, values: Mapping[str, str], forget: Iterable[str]) -> str:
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
        command: list[str | Path] = [
            *(
                self._cmake.program,
                "-S",
                self._source,
                "-B",
                self._folder,
                "-G",
                "Ninja",
                "-Wno-dev",
            ),
            *(
                "--trace-expand",
                "--trace-format=json-v1",
                f"--trace-redirect={self._folder}/trace.json",
            ),
            *(f"-U{name}" for name in forget),
            *(f"-D{name}={value}" for name, value in settings.items()),
        ]
        lines: list[str] = []
        try:
            run_compiler(command, log=lines.append, environ=self._environ)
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
