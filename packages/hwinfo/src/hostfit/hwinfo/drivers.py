"""Which versions of a toolkit a GPU's driver can run. Only the major versions must agree."""

import os
import re
from collections.abc import Iterable

from .accelerators.devices import Accelerator
from .machine import Machine
from .toolkits import Toolkit, ToolkitSpec


def newest_version(spec: ToolkitSpec, devices: Iterable[Accelerator]) -> int | None:
    """Return the newest major version that the driver runs, or None if it sets no known limit."""
    own = (each for each in devices if each.vendor == spec.vendor and each.driver_loaded)
    if not (driver := next(filter(None, (_major(each.driver_version) for each in own)), None)):
        return None
    too_new = [int(version) for version, least in spec.least_drivers.items() if driver < least]
    return min(too_new) - 1 if too_new else None


def version_fault(toolkit: Toolkit, newest: int | None) -> str | None:
    """Say why programs that this toolkit builds would not run."""
    if not newest or (_major(toolkit.version) or 0) <= newest:
        return None
    title = toolkit.spec.title
    return (
        f"{title} {toolkit.version} in {toolkit.root} is too new for the driver, which runs "
        f"{title} {newest} at most."
    )


def driver_fault(toolkit: Toolkit, machine: Machine) -> str | None:
    """The same by the kernel driver's version, unless a newer driver library is put before it."""
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep) if machine.is_live else ()
    if any(os.path.exists(f"{each}/libcuda.so.1") for each in folders if "/compat" in each):
        return None
    return version_fault(toolkit, newest_version(toolkit.spec, machine.accelerators))


def older_install(spec: ToolkitSpec, newest: int | None) -> str | None:
    """Say how to get a version that the driver runs, if it does not run the latest."""
    if not newest or newest >= max(map(int, spec.least_drivers), default=0):
        return None
    return spec.install_older.replace("{version}", str(newest))


def how_to_install(spec: ToolkitSpec, devices: Iterable[Accelerator]) -> str:
    return older_install(spec, newest_version(spec, devices)) or spec.install


def _major(version: str | None) -> int | None:
    digits = re.match("[0-9]{1,6}", version or "")
    return int(digits[0]) if digits else None
