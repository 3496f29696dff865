"""hostfit's own settings: the default, then hostfit.yaml, then HOSTFIT_*, then a task's option."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from hostfit import flags
from hostfit.flags import Catalog, Declaration, Type

from .commands import COMMANDS
from .output import warn

_PREFIX = "HOSTFIT_"
_NOT_SETTINGS = ("HOSTFIT_TEST_", "HOSTFIT_ENV_STATE", "HOSTFIT_RUNNER", "HOSTFIT_GEMM_")
# The rest are the options that are declared with `setting=True`.
_WITHOUT_OPTION = {
    "config_path": ("", "Folders of your own data files, separated as in PATH."),
    "work_root": ("work", "The folder that holds each target's work folder."),
}
_TYPES = {int: Type.INT32, int | None: Type.INT32, float | None: Type.DOUBLE}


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


def work(name: str) -> Path:
    return Path(os.path.expanduser(text_of("work_root") or ""), name)


def _xdg(variable: str, default: str) -> Path:
    named = os.environ.get(variable, "")
    return Path(named if os.path.isabs(named) else os.path.expanduser(default), "hostfit")


def catalog() -> Catalog:
    declared = {name: (Type.STRING, *rest) for name, rest in _WITHOUT_OPTION.items()}
    for option in (each for command in COMMANDS.values() for each in command.options):
        if option.setting:
            kind = _TYPES.get(option.annotation, Type.STRING)
            declared.setdefault(option.name, (kind, option.default, option.help))
    declarations = (Declaration(name, *declared[name], _PREFIX + name.upper()) for name in declared)
    return Catalog(
        "hostfit", tuple(declarations), summary="hostfit's settings.", env_prefix=_PREFIX
    )


def files() -> dict[str, dict[str, str]]:
    """Return what each hostfit.yaml sets: the user's, then the one in the working folder."""
    found = {}
    for path in (user_folder() / "hostfit.yaml", Path("hostfit.yaml")):
        if os.path.isfile(path):
            values = flags.convert(Mapping[str, str], flags.read_yaml(path) or {}, str(path))
            found[str(path)] = {key.replace("-", "_"): text for key, text in values.items()}
    return found


def variables() -> dict[str, str]:
    return {
        name: text
        for name, text in os.environ.items()
        if text and name.startswith(_PREFIX) and not name.startswith(_NOT_SETTINGS)
    }


def text_of(name: str) -> str | None:
    value = _current().get(name)
    return None if value is None else str(value)


@cache
def _current() -> dict[str, object]:
    resolved = flags.resolve(catalog(), environ=variables(), presets=files())
    if resolved.errors:
        raise flags.FlagsError(resolved.errors)
    for problem in resolved.problems:
        warn(f"{problem.where}: {problem.message}")
    return {name: setting.value for name, setting in resolved.settings.items()}
