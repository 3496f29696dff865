"""What confines this process: affinity, cpuset, CPU quota and memory limit."""

import re
from collections.abc import Iterator

from .cgroups import Cgroups
from .cpusets import CpuSet, parse_list
from .files import PROCESS, Files, whole_number
from .records import Record

STATUS = "proc/self/status"

_CPUSET_FILES = ("cpuset.cpus.effective", "cpuset.effective_cpus", "cpuset.cpus", "cpus")
_NODE_FILES = ("cpuset.mems.effective", "cpuset.effective_mems", "cpuset.mems", "mems")
_MEMORY_FILES = ("memory.max", "memory.high", "memory.limit_in_bytes")
_NO_LIMIT = 1 << 62  # cgroup v1 spells "none" as 2**63 rounded down to a page


class Limits(Record):
    """None means that no such limit was found."""

    affinity: CpuSet | None = None
    cpuset: CpuSet | None = None
    cpu_quota: float | None = None  # in CPUs, the least over the cgroup and its parents
    cpu_quota_file: str | None = None  # where that one is set
    memory_bytes: int | None = None  # likewise
    memory_file: str | None = None
    locked_memory_bytes: int | None = None  # RLIMIT_MEMLOCK
    memory_nodes: CpuSet | None = None  # the NUMA nodes that the cpuset allows


def read_limits(files: Files) -> Limits:
    cgroups = Cgroups(files)
    allowed = files.fields(PROCESS).get("affinity") or files.fields(STATUS).get("Cpus_allowed_list")
    quota, quota_file = min(_quotas(files, cgroups.folders("cpu")), default=(None, None))
    sizes = _memory(files, cgroups.folders("memory"))
    memory_file = min(sizes, key=sizes.__getitem__, default=None)
    locked = re.search(r"^Max locked memory +(\S+)", files.text("proc/self/limits"), re.M)
    return Limits(
        affinity=parse_list(allowed or "") or None,
        cpuset=_of_cpuset(files, cgroups, _CPUSET_FILES),
        cpu_quota=quota,
        cpu_quota_file=quota_file,
        memory_bytes=sizes.get(memory_file or ""),
        memory_file=memory_file,
        locked_memory_bytes=whole_number(locked and locked[1]),
        memory_nodes=_of_cpuset(files, cgroups, _NODE_FILES),
    )


def _of_cpuset(files: Files, cgroups: Cgroups, names: tuple[str, ...]) -> CpuSet | None:
    paths = (f"{folder}/{name}" for folder in cgroups.folders("cpuset") for name in names)
    return next(filter(None, (parse_list(files.text(path)) for path in paths)), None)


def _quotas(files: Files, folders: list[str]) -> Iterator[tuple[float, str]]:
    for folder in folders:
        path = f"{folder}/cpu.max"
        if not (words := files.text(path).split()):
            path = f"{folder}/cpu.cfs_quota_us"
            words = [files.text(path), files.text(f"{folder}/cpu.cfs_period_us")]
        match [*map(whole_number, words)]:
            case [int(quota), int(period)] if quota and period:
                yield quota / period, f"/{path}"


def _memory(files: Files, folders: list[str]) -> dict[str, int]:
    sizes = {
        f"{folder}/{name}": files.number(f"{folder}/{name}")
        for folder in folders
        for name in _MEMORY_FILES
    }
    # A container cannot see its parents' folders, but version 1 reports their limit here.
    for path in (f"{folder}/memory.stat" for folder in folders[-1:]):
        sizes[path] = whole_number(files.fields(path, " ").get("hierarchical_memory_limit"))
    return {f"/{path}": size for path, size in sizes.items() if size and size < _NO_LIMIT}
