"""The one list of backends. Each is imported by name on first use, so none is known down here.

A backend `name` is a subpackage that exports `NameTarget`, `NameOptions` and `NamePipeline`. Its
module `toolchain` has `describe_tools`, which says what it would use here or raises what it lacks.
"""

import importlib
from typing import Any

from hostfit.datafiles.options import Option, options_of

from .options import LibraryOptions

BACKENDS = {"host": "host", "cuda": "cuda", "tensile": "Tensile"}  # each with its title


def class_of(backend: str, kind: str) -> Any:
    return _member(backend, backend.title() + kind)


def describe_tools(backend: str, *arguments: object) -> str:
    return str(_member(f"{backend}.toolchain", "describe_tools")(*arguments))


def all_options() -> list[Option]:
    """Return the options of all targets, each once, in groups by the backends that have it."""
    options, titles = dict[str, Option](), dict[str, list[str]]()
    for backend, title in BACKENDS.items():
        for each in options_of(class_of(backend, "Options")):
            options.setdefault(each.name, each)
            titles.setdefault(each.name, []).append(title)
    for name, owners in titles.items():
        if len(owners) < len(BACKENDS):
            options[name] = options[name]._replace(group=f"For {' and '.join(owners)}")
    widest_first = sorted(options.values(), key=lambda each: -len(titles[each.name]))
    return options_of(LibraryOptions) + widest_first


def _member(module: str, name: str) -> Any:
    return getattr(importlib.import_module(f"hostfit.tuner.{module}"), name)
