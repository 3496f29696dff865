"""Finds data files: the user's own first, then those that ship with hostfit.

A user's folder is laid out like `configs/`, and a file there hides a shipped one of the same name.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from hostfit import flags

from . import settings
from .words import WrongCall

if TYPE_CHECKING:
    from hostfit.buildcfg import Knowledge, Profile
    from hostfit.envinit import Preset, Profiles
    from hostfit.hwinfo import ToolkitSpec

R = TypeVar("R")


def folders() -> list[Path]:
    named = filter(None, (settings.text_of("config_path") or "").split(os.pathsep))
    # A wheel carries configs/ beside this module, and a checkout has it at its root.
    shipped = Path(__file__).resolve().with_name("shipped")
    own = [*(Path(os.path.expanduser(each)) for each in named), settings.user_folder()]
    return [*own, shipped if shipped.is_dir() else shipped.parents[5] / "configs"]


def available(kind: str) -> dict[str, Path]:
    suffixes = (".csv",) if kind == "workloads" else (".yaml", ".yml")
    files = (path for folder in reversed(folders()) for path in folder.glob(f"{kind}/[!.]*"))
    return {p.stem: p for p in sorted(files, key=lambda p: p.stem) if p.suffix.lower() in suffixes}


def data_file(kind: str, name: str) -> Path:
    """Return the file that has this name among those of a kind, or that is at this path."""
    known = available(kind)
    if name in known:
        return known[name]
    if os.path.exists(name) and not os.path.isdir(name):
        return Path(name)
    if name.lower() in known:
        return known[name.lower()]
    if os.sep in name or "." in name:
        raise WrongCall(f"{name}: no such file")
    hint = flags.suggestion(name, known)
    raise WrongCall(f"there is no {kind.removesuffix('s')} {name!r}. {hint}")


def _load(record: type[R], kind: str, name: str) -> R:
    path = data_file(kind, name)
    return flags.load_record(record, path, name=path.stem)


def toolkit(name: str) -> ToolkitSpec:
    from hostfit.hwinfo import ToolkitSpec

    return _load(ToolkitSpec, "toolkits", name)


def toolkits() -> list[ToolkitSpec]:
    return [toolkit(name) for name in available("toolkits")]


def preset(name: str) -> Preset:
    from hostfit.envinit import Preset

    return _load(Preset, "presets", name)


def profile(name: str) -> Profile:
    from hostfit.buildcfg import Profile

    return _load(Profile, "profiles", name)


def fit_profiles() -> Profiles:
    from hostfit.envinit import Profiles

    return Profiles(settings.data_folder() / "profiles")


def build_knowledge() -> Knowledge:
    from hostfit.buildcfg import Backend, Knowledge

    remedies: dict[str, str] = {}
    for path in available("remedies").values():
        remedies |= flags.convert(Mapping[str, str], flags.read_yaml(path), str(path))
    backends = [_load(Backend, "backends", name) for name in available("backends")]
    return Knowledge(backends, toolkits(), remedies)


def catalog(name: str) -> flags.Catalog:
    return (
        settings.catalog() if name == "hostfit" else flags.load_catalog(data_file("catalogs", name))
    )


def named_sets(names: Iterable[str]) -> list[flags.NamedSet]:
    return [flags.load_set(data_file("flagsets", name)) for name in names]
