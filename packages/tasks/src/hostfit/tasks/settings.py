"""hostfit's own settings: the default, then hostfit.yaml, then HOSTFIT_*, then a task's option."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hostfit import datafiles

from .output import warn

if TYPE_CHECKING:
    from hostfit.flags import Catalog

_PREFIX = "HOSTFIT_"
_NOT_SETTINGS = (
    "HOSTFIT_TEST_",
    "HOSTFIT_ENV_STATE",
    "HOSTFIT_RUNNER",
    "HOSTFIT_EXPORT",
    "HOSTFIT_GEMM_",
    "HOSTFIT_PROBE_",
)


class Setting(NamedTuple):
    """It is the default of the option of the same name in `tasks`, and reaches no other task."""

    meaning: str
    tasks: str = ""
    type: str = "string"
    default: str | int | None = None


_BUILDS = "build.options build.check build.configure build.run"
SETTINGS = {
    "config_path": Setting("Folders of your own data files, separated as in PATH.", default=""),
    "work_root": Setting("The folder that holds each target's work folder.", default="work"),
    "compiler": Setting("Whose flags to give, such as clang@15.", "hw.info", default="gcc"),
    "catalog": Setting("The program's flags.", "flags.show flags.check flags.export"),
    "shell": Setting("The shell to write for.", "env.init env.undo env.hook flags.export"),
    "allocator": Setting("The allocator, unless a profile is named.", "env.init env.run"),
    "workers": Setting("Processes that share the cores.", "env.init env.run", "int32", 1),
    "cmake": Setting("The CMake program.", _BUILDS),
    "jobs": Setting("Compilers at once.", "build.run tune.library", "int32"),
    "budget": Setting("Seconds for the search.", "tune.library", "double"),
    "threads": Setting("The most threads for one tuned call.", "tune.library", "int32"),
    "allow_busy": Setting(
        "Use timings although other programs took the CPU.",
        "tune.library tune.machine fit profile.check",
        "bool",
    ),
}


def user_folder() -> Path:
    return _xdg("XDG_CONFIG_HOME", "~/.config")


def cache_folder() -> Path:
    return _xdg("XDG_CACHE_HOME", "~/.cache")


def data_folder() -> Path:
    return _xdg("XDG_DATA_HOME", "~/.local/share")


def unwritable_folder() -> str | None:
    """Say which of the folders for caches and profiles can be neither written nor made."""
    import tempfile

    for folder, name in ((cache_folder(), "XDG_CACHE_HOME"), (data_folder(), "XDG_DATA_HOME")):
        nearest = next(each for each in (folder, *folder.parents) if os.path.exists(each))
        try:
            tempfile.TemporaryFile(dir=nearest).close()
        except OSError:
            return f"{folder} cannot be written. Name another place in {name}."
    return None


def work_root() -> Path:
    return Path(os.path.expanduser(text_of("work_root") or ""))


def _xdg(variable: str, default: str) -> Path:
    named = os.environ.get(variable, "")
    return Path(named if os.path.isabs(named) else os.path.expanduser(default), "hostfit")


def catalog() -> "Catalog":
    from hostfit.flags import Catalog, Declaration, Type

    declarations = []
    for name, (meaning, tasks, kind, default) in SETTINGS.items():
        meaning += f" For {', '.join(tasks.split())}." if tasks else ""
        declarations.append(Declaration(name, Type(kind), default, meaning, _PREFIX + name.upper()))
    return Catalog("hostfit", (*declarations,), summary="hostfit's settings.", env_prefix=_PREFIX)


def files() -> dict[str, dict[str, str]]:
    """Return what each hostfit.yaml sets: the user's, then the one in the working folder."""
    found = {}
    for path in (user_folder() / "hostfit.yaml", Path("hostfit.yaml")):
        if os.path.isfile(path):
            values = datafiles.convert(
                Mapping[str, str], datafiles.read_yaml(path) or {}, str(path)
            )
            found[str(path)] = {key.replace("-", "_"): text for key, text in values.items()}
    return found


def variables() -> dict[str, str]:
    return {
        name: text
        for name, text in os.environ.items()
        if text and name.startswith(_PREFIX) and not name.startswith(_NOT_SETTINGS)
    }


def reaching(task: str) -> dict[str, str]:
    """Return the settings that apply to a task, as defaults for its options."""
    names = (name for name, each in SETTINGS.items() if task in each.tasks.split())
    return {name: text for name in names if (text := text_of(name)) is not None}


def text_of(name: str) -> str | None:
    """The sources are read each time, as a Python program may change them between two jobs."""
    in_files = tuple((path, tuple(values.items())) for path, values in files().items())
    if in_files or variables():
        value = _resolved(in_files, tuple(variables().items()))[name]
    else:
        value = SETTINGS[name].default
    return None if value is None else str(value)


_Pairs = tuple[tuple[str, str], ...]


@cache  # so that a warning is given once
def _resolved(in_files: tuple[tuple[str, _Pairs], ...], environ: _Pairs) -> dict[str, object]:
    from hostfit import flags

    presets = {path: dict(pairs) for path, pairs in in_files}
    resolved = flags.resolve(catalog(), environ=dict(environ), presets=presets)
    if resolved.errors:
        raise flags.FlagsError(resolved.errors)
    for problem in resolved.problems:
        warn(f"{problem.where}: {problem.message}")
    return {name: setting.value for name, setting in resolved.settings.items()}
