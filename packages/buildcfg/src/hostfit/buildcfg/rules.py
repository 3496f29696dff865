"""Checks a profile's rules against the values that a configuration will really have."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hostfit.hwinfo import Toolkit
from hostfit.processes import BuildError

from .dry_run import DryRun
from .findings import too_old
from .prerequisites import Problem
from .profiles import Profile, Rule
from .tool import CMake, version_of


def missing_components(
    toolkit: Toolkit, names: Sequence[str], remedies: Mapping[str, str]
) -> Iterator[Problem]:
    for name in (name for name in names if name not in toolkit.components):
        cause = f"{toolkit.spec.title} in {toolkit.root} has no {name}."
        yield Problem(cause, remedies.get(name, toolkit.spec.install), "toolkit", name)


@dataclass(frozen=True)
class Rules:
    profile: Profile
    values: Mapping[str, str | None]
    dry_run: DryRun
    cmake: CMake
    toolkits: Mapping[str, Toolkit]
    remedies: Mapping[str, str]

    def problems(self, note: Callable[[str], None]) -> Iterator[Problem]:
        for rule in (rule for rule in self.profile.rules if rule.applies(self.values)):
            if rule.refuse:
                yield Problem(rule.refuse, rule.remedy, "rule")
            if rule.warn:
                note(f"{rule.warn} {rule.remedy}".strip())
            if rule.cmake_minimum and version_of(rule.cmake_minimum) > self.cmake.version:
                yield too_old(self.cmake, version_of(rule.cmake_minimum), self.profile.name)
            for name in rule.components.keys() & self.toolkits.keys():
                yield from missing_components(
                    self.toolkits[name], rule.components[name], self.remedies
                )
            yield from self._files(rule)
            for header, library in rule.headers.items():
                if not self._has_header(header):
                    remedy = self.remedies.get(library, rule.remedy or f"Install {library}.")
                    yield Problem(f"The header {header} was not found.", remedy, "header", header)

    def _files(self, rule: Rule) -> Iterator[Problem]:
        for name, file in rule.files.items():
            remedy = rule.remedy or f"--set {name} to the folder that holds {file}."
            if not (folder := self.values.get(name)):
                yield Problem(f"{name} is not set.", remedy, "value", name)
            elif not self.dry_run.sandbox.seen(Path(folder, file)).exists():
                yield Problem(f"{name} is {folder}, which has no {file}.", remedy, "value", name)

    def _has_header(self, header: str) -> bool:
        entry = self.dry_run.cache.get("CMAKE_CXX_COMPILER")
        if not entry or not os.path.exists(entry.value):
            return True  # the missing compiler is the problem to name
        roots = (toolkit.root for toolkit in self.toolkits.values())
        folders = [f for root in roots for f in (root / "include", *root.glob("targets/*/include"))]
        source = self.dry_run.folder / "header.cc"
        source.write_text(f"#if !__has_include(<{header}>)\n#error\n#endif\n")
        try:
            includes = (f"-I{each}" for each in folders)
            self.dry_run.sandbox.run([entry.value, "-E", *includes, source])
        except BuildError:
            return False
        return True
