"""Sets a project's switches for backends and tests by their names, where no profile does."""

from collections.abc import Iterable, Iterator, Mapping

from . import conventions
from .backends import ChosenBackends
from .dry_run import DryRun
from .options import Option
from .prerequisites import Problem
from .profiles import Backend
from .request import Value
from .tool import is_on


def switch_values(
    chosen: ChosenBackends, dry_run: DryRun, options: Mapping[str, Option], project: str
) -> Iterator[tuple[str, Value]]:
    """Notes and problems go to those of `chosen`."""
    request, profile = chosen.request, chosen.request.profile
    for backend in chosen.knowledge.backends if not profile.backends else ():
        switches = conventions.backend_switches(options.values(), backend, project)
        if backend not in chosen.backends:
            named = (
                o for o in options.values() if conventions.names_backend(o.name, backend, project)
            )
            on = (each for each in named if _may_be_on(each))
            off = Value("OFF", f"--backend {request.backend}")
            yield from ((each.name, off) for each in on if request.backend)
        elif not any(conventions.names_backend(n, backend, project) for n in request.settings):
            yield from _switch_on(chosen, backend, [each.name for each in switches], dry_run)
    if request.backend and not chosen.backends and not profile.backends:
        for option in options.values():
            if _may_be_on(option) and conventions.names_any_gpu(option.name, project):
                yield option.name, Value("OFF", f"--backend {request.backend}")
    switches = conventions.switches_for_tests(options.values(), project)
    if request.tests and not profile.tests and len(switches) == 1 and not is_on(switches[0].value):
        yield switches[0].name, Value("ON", "its name, for the tests")
    if request.no_tests:
        switches = [each for each in options.values() if each.is_switch and each.settable]
        yield from values_without_tests((each.name for each in switches), project).items()


def values_without_tests(names: Iterable[str], project: str) -> dict[str, Value]:
    values = {name: conventions.value_without_tests(name, project) for name in names}
    return {name: Value(value, "--no-tests") for name, value in values.items() if value}


def _may_be_on(option: Option) -> bool:
    """AUTO takes a GPU's toolkit if the machine has one."""
    is_automatic = (option.default or "").upper() == "AUTO"
    return option.settable and (is_automatic or (option.is_switch and is_on(option.default)))


def _switch_on(
    chosen: ChosenBackends, backend: Backend, names: list[str], dry_run: DryRun
) -> Iterator[tuple[str, Value]]:
    request, note = chosen.request, chosen.notes.append
    languages = {
        word for call in dry_run.named("project", "enable_language") for word in call.words
    }
    remedy = "Choose with --set NAME=ON, or write a profile that has this backend."
    if len(names) == 1:
        note(f"{names[0]} is taken for the switch of {backend.name}, by its name.")
        yield names[0], Value("ON", f"its name, for {backend.name}")
    elif names:
        cause = f"Any of {', '.join(names)} may be the switch for {backend.name}."
        chosen.problems.append(Problem(cause, remedy, "backend", backend.name))
    elif backend.language not in languages:
        cause = f"No option is named like a switch for {backend.name}."
        if request.backend == "auto":
            note(f"{cause} The project's defaults are built.")
        elif request.settings:
            note(f"{cause} Your --set values are trusted to choose it.")
        else:
            chosen.problems.append(Problem(cause, remedy, "backend", backend.name))
