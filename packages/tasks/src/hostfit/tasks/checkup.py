"""Asks each package whether it has what it needs here. Only this package knows them all."""

import importlib.util
import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from hostfit import buildcfg, envinit, hwinfo
from hostfit.buildcfg import MissingPrerequisites, Problem
from hostfit.buildcfg.job import load_knowledge
from hostfit.datafiles import counted
from hostfit.hwinfo import Machine
from hostfit.hwinfo.drivers import driver_fault, how_to_install
from hostfit.tuner.pipeline.backends import BACKENDS, describe_tools

from . import configs, settings


@dataclass(frozen=True)
class Check:
    area: str
    name: str
    works: bool
    detail: str
    remedy: str = ""


def check_up() -> list[Check]:
    machine, knowledge = hwinfo.probe(), load_knowledge(data := configs.data())
    return [
        _tried("hwinfo", "machine", partial(_machine, machine)),
        *_presets(machine),
        _tried("flags", "catalogues", _catalogues),
        _tried("buildcfg", "C and CMake", _compiler),
        _tried("buildcfg", "C++", partial(_cxx, knowledge)),
        *(
            _tried("backends", each.name, partial(_backend, machine, each))
            for each in knowledge.backends
            if each.toolkit
        ),
        *(
            _tried("tuner", title, partial(describe_tools, name, machine, data))
            for name, title in BACKENDS.items()
        ),
        _tried("tuner", "cluster", _cluster),
        _tried("tuner", "fit", _folders),
    ]


def _tried(area: str, name: str, describe: Callable[[], str]) -> Check:
    try:
        return Check(area, name, True, describe())
    except MissingPrerequisites as error:
        causes, remedies = zip(*((p.cause, p.remedy) for p in error.problems), strict=True)
        return Check(
            area, name, False, " ".join(causes), ". ".join(each.rstrip(".") for each in remedies)
        )
    except Exception as error:
        if not hasattr(error, "exit_status"):
            raise
        return Check(area, name, False, str(error))


def _missing(cause: str, remedy: str) -> MissingPrerequisites:
    return MissingPrerequisites([Problem(cause, remedy)])


def _machine(machine: Machine) -> str:
    memory = f"{(machine.usable_memory_bytes or 0) / 2**30:.1f} GiB"
    processor = f"{machine.processor.model_name} with {machine.vector_units[0].name}"
    return f"{processor}; {machine.usable_cores} usable cores, {memory}"


def _presets(machine: Machine) -> Iterator[Check]:
    presets = {each.name: each for each in configs.data().load_all(envinit.Preset, "presets")}
    environ = {n: v for n, v in envinit.own_environ().items() if n != "LD_PRELOAD"}
    parts, left_out = envinit.parts_to_try(machine, [*presets.values()], environ)
    yield Check("envinit", "presets", True, ", ".join(filter(presets.get, parts)) or "threads")
    for name in filter(presets.get, left_out):
        yield Check("envinit", name, False, "", left_out[name])


def _catalogues() -> str:
    return ", ".join(configs.catalog(name).name for name in configs.data().available("catalogs"))


def _compiler() -> str:
    version = ".".join(map(str, buildcfg.CMake.bundled().version))
    return f"{buildcfg.find_c_compiler().version}; CMake {version}"


def _cxx(knowledge: buildcfg.Knowledge) -> str:
    names = (os.environ.get("CXX", "").split() or ["c++"])[:1]
    if not (path := shutil.which(names[0])):
        raise _missing(f"{names[0]} is not on PATH.", knowledge.remedies.get("cxx", ""))
    return path


def _backend(machine: Machine, backend: buildcfg.Backend) -> str:
    spec = configs.data().load(hwinfo.ToolkitSpec, "toolkits", str(backend.toolkit))
    count = sum(each.vendor == spec.vendor and bool(each.visible) for each in machine.accelerators)
    devices = counted(count, "usable device") if count else "no usable device"
    install = how_to_install(spec, machine.accelerators)
    if not (found := machine.toolkits(spec)):
        raise _missing(f"There is a device, but no {spec.title}." if count else "", install)
    if fault := driver_fault(found[0], machine):
        raise _missing(fault, install)
    name = " ".join(filter(None, (spec.title, found[0].version, f"in {found[0].root}")))
    needed = {*backend.components, backend.compiler}
    if lacking := [each for each in found[0].missing if each in needed]:
        raise _missing(f"{name} lacks {', '.join(lacking)}.", install)
    return f"{name}; {devices}"


def _cluster() -> str:
    if not importlib.util.find_spec("distributed"):
        raise _missing("", "Install Dask beside hostfit: pip install distributed")
    return "Dask"


def _folders() -> str:
    buildcfg.find_c_compiler()
    if fault := settings.unwritable_folder():
        raise _missing("", fault)
    return f"profiles go to {configs.fit_profiles().root}"
