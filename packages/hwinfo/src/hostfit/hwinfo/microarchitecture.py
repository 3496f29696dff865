"""Finds a processor among archspec's microarchitectures.

archspec's own `host()` reads the live /proc/cpuinfo, so it fits neither a snapshot nor an emulator.
"""

import contextlib
import re
import warnings
from typing import Any

import archspec.cpu
from archspec.cpu.schema import TARGETS_JSON

from .errors import HwinfoError, UnknownName
from .processor import Processor

_RISCV_CORES = {"sifive,u74-mc": "u74mc", "spacemit,x60": "x60"}


def identify(processor: Processor) -> str | None:
    """Return the most specific microarchitecture whose code this process can run."""
    targets = archspec.cpu.TARGETS
    named = processor.microarchitecture or _RISCV_CORES.get(processor.model_id or "")
    if named in targets:
        return named
    root = targets.get(processor.process_architecture)
    if root is None:
        return None
    flags = {*processor.flags, *processor.flags_on_request}
    flags |= {"sse3"} if "pni" in flags else set()
    vendor = TARGETS_JSON["conversions"]["arm_vendors"].get(processor.vendor, processor.vendor)
    power = re.match(r"POWER([0-9]{1,3})", processor.model_name or "")

    def runs(target: Any) -> bool:
        if power:
            return bool(target.generation <= int(power[1]))
        # Versions such as armv8.5a list no features, so nothing could rule them out.
        return bool(target.features <= flags and target.features) and target.vendor in (
            vendor,
            "generic",
        )

    def depth(target: Any) -> tuple[int, int]:
        return len(target.ancestors), len(target.features)

    fitting = [each for each in targets.values() if root in each.ancestors and runs(each)]
    generic = max([root, *(each for each in fitting if each.vendor == "generic")], key=depth)
    # One hidden flag can rule out a chip's own entry. An old one must not then beat the level.
    fitting = [each for each in fitting if generic in each.ancestors]
    parts = (processor.model_id or "").split("+")
    same_part = [each for each in fitting if each.cpu_part and each.cpu_part in parts]
    return str(max(same_part or fitting or [generic], key=depth).name)


def compiler_flags(name: str, compiler: str, version: str | None) -> list[str]:
    target = archspec.cpu.TARGETS[name]
    known = sorted({*target.compilers, *target.family.compilers})
    if compiler not in known:
        raise UnknownName(f"archspec has no flags of {compiler!r} for {name}", compiler, known)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # advice on old compilers
            version = version or "9999"
            with contextlib.suppress(ValueError):
                return str(target.optimization_flags(compiler, version)).split()
            # To archspec, 12.2.0 is past the end of a range that ends with 12.2.
            minor = ".".join(version.split(".")[:2])
            return str(target.optimization_flags(compiler, minor)).split()
    except ValueError as error:
        raise HwinfoError(str(error)) from error
