"""Takes the options of a `build.*` task through buildcfg, showing progress as it goes."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from hostfit import buildcfg, hwinfo
from hostfit.buildcfg import Build, BuildError, Configuration, Profile

from . import build_view, configs, output, settings
from .build import Project, RunOptions, Writing
from .command import Stop
from .progress import Progress
from .words import WrongCall


class Job:
    def __init__(
        self, options: Project, *, tests: bool = False, config_cmake: bool = False
    ) -> None:
        cmake = options.cmake and shutil.which(options.cmake)
        if options.cmake and not cmake:
            raise WrongCall(f"--cmake: {options.cmake} is not a program")
        self.request = buildcfg.Request(
            options.source,
            options.backend,
            _settings(options),
            _profile(options),
            (options.arch or "").replace(",", " ").replace(";", " ").split(),
            options.portable,
            tests,
            options.build_dir,
            config_cmake,
            Path(cmake).absolute() if cmake else None,
        )
        self.knowledge = configs.build_knowledge()
        self.target = hwinfo.probe(options.snapshot)
        self.progress = Progress()

    def plan(self) -> Configuration:
        with self.progress.showing("check"):
            configuration = buildcfg.plan(self.request, self.knowledge, self.target)
        for note in configuration.notes:
            self._note(note)
        return configuration

    def report(self, configuration: Configuration) -> dict[str, Any]:
        keys = ("backend", "problems", "notes", "values", "environment")
        return {"profile": self.request.profile.name} | {
            key: getattr(configuration, key) for key in keys
        }

    def carry_out(self, options: Writing, running: RunOptions | None = None) -> None:
        """Configure, and with `running` also build and test."""
        if options.config_cmake and options.no_presets:
            raise WrongCall("--config-cmake and --no-presets cannot be used together")
        if running and running.jobs is not None and running.jobs < 1:
            raise WrongCall(f"--jobs must be positive, and {running.jobs} is not")
        home = settings.cache_folder() / "builds"
        workspace = buildcfg.Workspace(self.request, self.knowledge, self.target, home, os.environ)
        known = workspace.remembered() if running else None
        configuration = known or self.plan()
        place = workspace.place(configuration)
        report: dict[str, Any] = self.report(configuration) | {
            "build_dir": place.folder,
            "preset": None,
            "written": None,
        }
        try:
            if configuration.problems and not options.keep_going:
                raise buildcfg.MissingPrerequisites(configuration.problems)
            if not options.json and (not known or options.plan):
                build_view.print_values(configuration)
            if not options.plan:
                self._act(workspace, configuration, bool(known), options, running, report)
        finally:
            if options.json:
                output.print_json(report)
        if not options.json:
            build_view.print_outcome(report)
        if (tests := report.get("tests")) and tests.failed:
            raise Stop(f"build.run: {len(tests.failed)} failed. The log is {report['log']}")
        if tests and running and running.only and not (tests.passed or tests.skipped):
            raise Stop(f"build.run: no test's name matches {running.only!r}")

    def _act(
        self,
        workspace: buildcfg.Workspace,
        configuration: Configuration,
        is_configured: bool,
        options: Writing,
        running: RunOptions | None,
        report: dict[str, Any],
    ) -> None:
        here = self.target if self.target.is_live else hwinfo.probe()
        memory = int(self.request.profile.job_memory_gib * 2**30)
        jobs = (running and running.jobs) or buildcfg.job_count(here, memory)
        if not options.no_presets:
            report["written"] = workspace.export(configuration, jobs)
            report["preset"] = (
                None if options.config_cmake else workspace.place(configuration).preset
            )
        with self._logged(workspace, configuration, report) as build:
            if not is_configured:
                with self.progress.showing("configure"):
                    workspace.configure(configuration, build, self._note)
            if not running:
                return
            report["jobs"] = jobs
            with self.progress.showing("build"):
                build.compile(jobs)
            if self.target.fingerprint != here.fingerprint:
                self._note("The tests are not run, as this build is for another machine.")
            elif not running.no_tests:
                with self.progress.showing("test"):
                    report["tests"] = build.test(running.only)

    @contextlib.contextmanager
    def _logged(
        self, workspace: buildcfg.Workspace, configuration: Configuration, report: dict[str, Any]
    ) -> Iterator[Build]:
        writers: list[Callable[[str], object]] = []

        def follow(line: str) -> None:
            writers[0](line + "\n")
            if progress := buildcfg.progress_of(line):
                self.progress.update(*progress)

        with workspace.opened(configuration, follow, self._note) as build:
            report["log"] = path = build.folder / "hostfit.log"
            with path.open("w", encoding="utf-8", errors="backslashreplace", buffering=1) as file:
                writers.append(file.write)
                try:
                    yield build
                except BuildError as error:
                    raise BuildError(f"{error}\nThe whole log is {path}") from error

    def _note(self, text: str) -> None:
        self.progress.say(f"note: {output.printable(text)}", "yellow")


def _settings(options: Project) -> dict[str, str]:
    values: dict[str, str] = {}
    for text in (
        *options.set,
        *[f"CMAKE_BUILD_TYPE={options.build_type}"] * bool(options.build_type),
    ):
        name, equals, value = text.removeprefix("-D").partition("=")
        name = name.partition(":")[0]  # as in NAME:BOOL=ON
        if not equals:
            raise WrongCall(f"--set takes NAME=VALUE, not {text!r}")
        if values.setdefault(name, value) != value:
            raise WrongCall(f"{name} is given twice, as {values[name]} and as {value}")
    return values


def _profile(options: Project) -> Profile:
    project = buildcfg.Tree(options.source).project
    if options.profile:
        return Profile("none") if options.profile == "none" else configs.profile(options.profile)
    profiles = map(configs.profile, configs.available("profiles"))
    return next((each for each in profiles if each.project == project), Profile("none"))
