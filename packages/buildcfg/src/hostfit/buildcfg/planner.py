"""From a request to a configuration, with all that stands in its way. Nothing is left on disk."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from hostfit.hwinfo import Machine

from .backends import ChosenBackends
from .config_file import is_ours
from .downloads import Download, Means, without_network
from .findings import Findings, too_old
from .gpu_switches import switches_without_gpu
from .kept_content import ONLY_DECLARE, filled_folders, may_fill_own_folders
from .options import Option, discover
from .patches import patch_for
from .prerequisites import MissingPrerequisites, Problem, WrongRequest
from .processor import processor_values
from .profiles import Backend, is_name
from .remedies import without_given
from .request import Configuration, Knowledge, Request, Value
from .rules import Rules
from .sources import Tree
from .survey import OLDEST_CMAKE, Survey, Surveyor
from .switches import switch_values, values_without_tests
from .tool import CMake, is_boolean, is_on
from .validation import Validation, config_values

# They decide what CMake finds, so a preset must bring them along.
_CARRIED = ("CC", "CXX", "CUDAHOSTCXX", "CFLAGS", "CXXFLAGS", "LDFLAGS")


def plan(
    request: Request,
    knowledge: Knowledge,
    target: Machine,
    environ: Mapping[str, str] | None = None,
    announce: Callable[[str], None] | None = None,
) -> Configuration:
    """`target` is the machine to build for: this one, or a snapshot.

    `announce` is told of each download as it begins.
    """
    with tempfile.TemporaryDirectory(prefix="hostfit-") as folder:
        environ = os.environ if environ is None else environ
        planner = _Planner(request, knowledge, target, environ, Path(folder).resolve())
        return planner.run(announce or (lambda text: None))


class _Planner:
    def __init__(
        self,
        request: Request,
        knowledge: Knowledge,
        target: Machine,
        environ: Mapping[str, str],
        scratch: Path,
    ) -> None:
        if bad := [name for name in request.settings if not is_name(name)]:
            raise WrongRequest(f"{bad[0]!r} cannot be the name of a CMake variable")
        self.request, self.profile, self.scratch = request, request.profile, scratch
        self.tree, self.knowledge, self.target = Tree(request.source), knowledge, target
        self.cmake = CMake.at(request.cmake)
        if self.cmake.version < OLDEST_CMAKE:
            raise MissingPrerequisites([too_old(self.cmake, OLDEST_CMAKE, "hostfit")])
        self.chosen = ChosenBackends(request, knowledge, target, environ)
        self.chosen.choose(self.tree.project)
        self.notes, self.problems = self.chosen.notes, self.chosen.problems
        carried = (*_CARRIED, *self.profile.from_environment)
        self.environment = {name: environ[name] for name in carried if environ.get(name)}
        self.environment |= self.chosen.environment
        self.environ = {**environ, **self.environment}
        self.environ = without_network(self.environ) if request.offline else self.environ
        remedies = {**knowledge.remedies, **self.profile.remedies}
        self.remedies = {name.lower(): text for name, text in remedies.items()}

    def run(self, announce: Callable[[str], None]) -> Configuration:
        def on_download(download: Download) -> None:
            when = "building" if download.means is Means.EXTERNAL else "configuring"
            text = f"The project downloads {download.title} while {when}."
            if not self.request.offline and text not in announced:
                announced.add(text)
                announce(text)

        announced: set[str] = set()
        values = self._known_values()
        self._mirror_config_cmake()
        surveyor = Surveyor(self.cmake, self.tree.root, self.scratch, self.environ, on_download)
        survey = self._settle_switches(surveyor, values)
        options = self._options(survey)
        self._examine(survey, options, values)
        for name in values.keys() & options.keys():  # a preset is used from other folders too
            if options[name].type in ("PATH", "FILEPATH") and os.path.exists(values[name].value):
                values[name] = replace(values[name], value=os.path.abspath(values[name].value))
        cuda = self.chosen.cuda if "CMAKE_CUDA_ARCHITECTURES" in values else None
        patch = patch_for(self.profile, survey, cuda, self.notes.append)
        for name, hidden in config_values(survey).items():
            if name in options:
                options[name] = replace(options[name], value=hidden.value, where=hidden.source)
        return Configuration(
            "+".join(each.name for each in self.chosen.backends) or "cpu",
            values,
            self.environment,
            patch,
            [*dict.fromkeys(self.notes)],
            [
                without_given(each, self.request.settings, self._backends_given())
                for each in _once_each(self.problems)
            ],
            options,
            not survey.errors,
            sorted(
                {call.file for call in survey.calls if call.file.startswith(f"{self.tree.root}/")}
            ),
        )

    def _settle_switches(self, surveyor: Surveyor, values: dict[str, Value]) -> Survey:
        """Add the values that a survey leads to, and return a survey that was made with them."""
        # Tests often download their framework, so even the first run should be without them.
        declared = self.tree.declared_options if self.request.no_tests else []
        guessed = values_without_tests(declared, self.tree.project)

        def survey_with(more: Mapping[str, str]) -> Survey:
            if may_fill_own_folders(self.tree):
                self._keep_content(
                    surveyor.run({**_plain(guessed | values), **more, **ONLY_DECLARE}), values
                )
            return surveyor.run({**_plain(guessed | values), **more})

        survey = survey_with({})
        options = self._options(survey)
        found = {n: each for n, each in self._by_convention(survey, options) if n not in values}
        # Flags do not change what a project needs, and a switch that is already so changes nothing.
        flags = {name: found.pop(name) for name in [*found] if name not in options}
        values |= found
        if any(options[name].value != found[name].value for name in found):
            survey = survey_with({})
            options |= self._options(survey)
        if self.request.backend and not self.chosen.backends and not self.profile.backends:
            open_options = [each for each in options.values() if each.name not in values]
            turned, survey = switches_without_gpu(
                survey, open_options, self.knowledge.backends, survey_with
            )
            for name, value in turned.items():
                self.notes.append(
                    f"{name} is set to {value}, as it needs a GPU's toolkit otherwise."
                )
                values[name] = Value(value, f"--backend {self.request.backend}")
        self._keep_content(survey, values)
        values |= flags
        return survey

    def _keep_content(self, survey: Survey, values: dict[str, Value]) -> None:
        for name, folder in filled_folders(survey).items():
            if values.setdefault(name, folder) is folder:
                self.notes.append(
                    f"{folder.value} is used as it is. Remove it to download it again."
                )

    def _backends_given(self) -> list[str]:
        asked = (self.request.backend or "").lower()
        return [
            each.name for each in self.knowledge.backends if asked in (each.name, *each.aliases)
        ]

    def _known_values(self) -> dict[str, Value]:
        """Return the values that need no survey. A later source wins over an earlier one."""
        profile, source = self.profile, f"the profile {self.profile.name}"
        values = {
            "CMAKE_BUILD_TYPE": Value("Release", "hostfit's default"),
            **self.chosen.values,
        }
        groups = [profile.set, profile.tests if self.request.tests else {}]
        for name in [each.name for each in self.chosen.backends] or ["cpu"]:
            groups.append(profile.backends.get(name, {}))
            if profile.backends and name not in (*profile.backends, "cpu"):
                cause = f"The profile {profile.name} has no backend {name}."
                self.problems.append(
                    Problem(cause, f"It has {', '.join(profile.backends)}.", "backend", name)
                )
        values |= {name: Value(group[name], source) for group in groups for name in group}
        if self.request.no_tests:
            switches = (name for name in profile.tests if is_boolean(profile.tests[name]))
            opposite = {name: "OFF" if is_on(profile.tests[name]) else "ON" for name in switches}
            values |= {name: Value(opposite[name], "--no-tests") for name in opposite}
        values |= self.request.prefix_value
        for name in profile.from_environment:
            if self.environ.get(name):
                values[name] = Value(self.environ[name], "the environment")
        return values | {name: Value(text, "--set") for name, text in self.request.settings.items()}

    def _mirror_config_cmake(self) -> None:
        """Projects read the build folder's config.cmake in place of the source folder's."""
        in_source = self.tree.root / "config.cmake"
        in_build = self.request.build_dir and self.request.build_dir / "config.cmake"
        if in_build and in_build.is_file():
            shutil.copyfile(in_build, self.scratch / "config.cmake")
            if self.request.config_cmake:
                cause = f"{in_build} would hide the config.cmake in the source folder."
                self.problems.append(Problem(cause, "Move it away.", "value"))
            elif in_source.exists():
                self.notes.append(f"{in_build} hides {in_source}.")
        elif self.request.config_cmake:
            (self.scratch / "config.cmake").touch()  # the old one is about to be replaced
        if self.request.config_cmake and in_source.exists() and not is_ours(in_source):
            cause = f"{in_source} holds more than what hostfit wrote."
            self.problems.append(Problem(cause, "Move it away, or use presets.", "value"))
        if self.request.config_cmake and not self.tree.mentions("config.cmake"):
            self.problems.append(
                Problem("The project reads no config.cmake.", "Use presets.", "value")
            )

    def _options(self, survey: Survey) -> dict[str, Option]:
        options = discover(survey, self.tree)
        for name, extra in self.profile.inputs.items():
            entry = survey.cache.get(name)
            undeclared = Option(
                name,
                extra.type,
                value=entry and entry.value,
                where=f"the profile {self.profile.name}",
            )
            option = options.get(name, undeclared)
            options[name] = replace(
                option, help=extra.help or option.help, choices=extra.choices or option.choices
            )
        return options

    def _by_convention(
        self, survey: Survey, options: Mapping[str, Option]
    ) -> Iterator[tuple[str, Value]]:
        yield from switch_values(self.chosen, survey, options, self.tree.project)
        target = None if self.request.portable else self.target
        yield from processor_values(target, options, survey, self.tree.project, self.environ)

    def _examine(
        self, survey: Survey, options: Mapping[str, Option], values: dict[str, Value]
    ) -> None:
        toolkits = self.chosen.toolkits
        validation = Validation(survey, self.tree, self.cmake, self.profile, options)
        effective = {name: option.value for name, option in options.items()}
        effective |= _plain(
            {n: values[n] for n in values if n not in options} | config_values(survey)
        )
        rules = Rules(
            self.profile, effective, survey, self.cmake, toolkits, self.remedies, self.environ
        )
        # CMake adds CUDA's library folder by itself. Other toolkits' are the project's to add.
        cuda = self.chosen.cuda
        folders = sorted({str(path.parent) for path in cuda.components.values()} if cuda else ())
        findings = Findings(
            survey, self.tree, self.cmake, self.remedies, folders, self.environ, self.request
        )
        lacking = [
            b
            for b in self.chosen.backends
            if any(p.name == b.toolkit or p.name in b.components for p in self.problems)
        ]
        self.problems += [
            *validation.of_users(self.request.settings),
            *validation.of_effects(values),
            *rules.problems(self.notes.append),
        ]
        self.problems += [
            p for p in findings.problems(self.notes.append) if not self._follows(p, lacking)
        ]
        if (
            places := findings.needs_old_policies()
        ) and "CMAKE_POLICY_VERSION_MINIMUM" not in values:
            values["CMAKE_POLICY_VERSION_MINIMUM"] = Value("3.5", "CMake 4")
            self.notes.append(
                f"CMake 4 is too new for {', '.join(places[:3])}, so "
                "CMAKE_POLICY_VERSION_MINIMUM is set to 3.5."
            )

    def _follows(self, problem: Problem, lacking: list[Backend]) -> bool:
        """Tell whether a problem only repeats that a backend's toolkit is missing."""
        for backend in lacking:
            spec = next(each for each in self.knowledge.toolkits if each.name == backend.toolkit)
            is_absent = spec.name not in self.chosen.toolkits
            if problem.kind == "compiler" and problem.name == backend.language:
                return True
            if is_absent and (
                problem.name in spec.components or any(v in problem.cause for v in spec.variables)
            ):
                return True
        return False


def _plain(values: Mapping[str, Value]) -> dict[str, str]:
    return {name: each.value for name, each in values.items()}


def _once_each(problems: list[Problem]) -> list[Problem]:
    """A toolkit's check and the survey may both miss one library."""
    first: dict[object, Problem] = {}
    for each in problems:
        is_a_part = each.kind in ("toolkit", "library", "package", "file") and each.name
        first.setdefault(str(each.name).lower() if is_a_part else each, each)
    return [*first.values()]
