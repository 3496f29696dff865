"""Sockets, cores and caches, from sysfs. Every set of CPUs here is cut to the online ones."""

import re
from collections.abc import Callable, Hashable, Iterator

from .cpusets import MAX_CPUS, CpuSet, parse_list, parse_mask
from .files import PROCESS, Fields, Files, whole_number
from .records import Record

CPUS = "sys/devices/system/cpu"

_CACHE_SUFFIX = {"Data": "d", "Instruction": "i", "Unified": ""}


class Cache(Record):
    """One instance of a cache."""

    name: str  # L1d, L1i, L2, L3
    cpus: CpuSet
    size_bytes: int | None


class Topology(Record):
    """An empty field is unknown."""

    online: CpuSet = frozenset()
    cores: tuple[CpuSet, ...] = ()
    sockets: tuple[CpuSet, ...] = ()
    caches: tuple[Cache, ...] = ()
    kinds: tuple[CpuSet, ...] = ()  # of core, ordered by first CPU
    core_count: int | None = None  # outside Linux it is known although `cores` is not


def read_topology(files: Files, entries: list[Fields]) -> Topology:
    """Read all but the kinds. `entries`, from cpuinfo, serve where a sandbox hides sysfs."""
    online = _online(files)
    # core_id repeats inside a socket and SMT width varies, so only sibling sets count cores.
    cores = _groups(files, online, "thread_siblings")
    sockets = _sockets(files, online)
    if not cores and not sockets:
        cores = _from_cpuinfo(entries, online, "physical id", "core id")
        sockets = _from_cpuinfo(entries, online, "physical id")
    count = len(cores) or whole_number(files.fields(PROCESS).get("cores"))
    caches = list(_caches(files, online))
    # Hypervisors call an outer cache a data cache although it has no twin for instructions.
    split = {"L1d"} | {each.name[:-1] + "d" for each in caches if each.name.endswith("i")}
    caches = [c if c.name in split else c.replace(name=c.name.removesuffix("d")) for c in caches]
    return Topology(online, cores, sockets, tuple(caches), core_count=count)


def read_cpus(files: Files, as_list: str, as_mask: str) -> CpuSet:
    """Read a set that old kernels give only as a mask."""
    return parse_list(files.text(as_list)) or parse_mask(files.text(as_mask))


def by_label(cpus: CpuSet, label_of: Callable[[int], Hashable]) -> tuple[CpuSet, ...]:
    """Group the CPUs of each label, ordered by first CPU. One unknown label gives no groups."""
    groups: dict[Hashable, set[int]] = {}
    for cpu in sorted(cpus):
        if (label := label_of(cpu)) is None:
            return ()
        groups.setdefault(label, set()).add(cpu)
    return tuple(map(frozenset, groups.values()))


def _online(files: Files) -> CpuSet:
    online = parse_list(files.text(f"{CPUS}/online")) or frozenset(
        cpu
        for cpu in files.numbered(CPUS, "cpu")
        if files.names(f"{CPUS}/cpu{cpu}/topology") and files.text(f"{CPUS}/cpu{cpu}/online") != "0"
    )
    count = whole_number(files.fields(PROCESS).get("cpus")) or 0
    return online or frozenset(range(count if count <= MAX_CPUS else 0))


def _from_cpuinfo(entries: list[Fields], online: CpuSet, *keys: str) -> tuple[CpuSet, ...]:
    labels = {entry.get("processor"): tuple(map(entry.get, keys)) for entry in entries}
    known = {cpu: label for cpu, label in labels.items() if None not in label}
    return by_label(online, lambda cpu: known.get(str(cpu)))


def _groups(files: Files, online: CpuSet, name: str) -> tuple[CpuSet, ...]:
    """Split the CPUs by a siblings file, reading it once for each group."""
    groups, seen = [], set[int]()
    for cpu in sorted(online):
        if cpu not in seen:
            path = f"{CPUS}/cpu{cpu}/topology/{name}"
            group = (read_cpus(files, f"{path}_list", path) & online) - seen
            if cpu not in group:
                return ()
            groups.append(group)
            seen |= group
    return tuple(groups)


def _sockets(files: Files, online: CpuSet) -> tuple[CpuSet, ...]:
    def package(cpu: int) -> int | None:
        return files.number(f"{CPUS}/cpu{cpu}/topology/physical_package_id")

    return by_label(online, package) or _groups(files, online, "core_siblings")


def _caches(files: Files, online: CpuSet) -> Iterator[Cache]:
    covered: dict[str, set[int]] = {}
    for cpu in sorted(online):
        folder = f"{CPUS}/cpu{cpu}/cache"
        for index in files.numbered(folder, "index"):
            path = f"{folder}/index{index}"
            level = files.number(f"{path}/level")
            suffix = _CACHE_SUFFIX.get(files.text(f"{path}/type"))
            if level is None or suffix is None:
                continue
            name = f"L{level}{suffix}"
            if cpu not in covered.setdefault(name, set()):
                shared = read_cpus(files, f"{path}/shared_cpu_list", f"{path}/shared_cpu_map")
                cache = Cache(name, (shared & online) | {cpu}, _size(files.text(f"{path}/size")))
                covered[name] |= cache.cpus
                yield cache


def _size(text: str) -> int | None:
    match = re.fullmatch(r"([0-9]{1,12})([KMG]?)", text)
    return (int(match[1]) << 10 * " KMG".index(match[2] or " ") or None) if match else None
