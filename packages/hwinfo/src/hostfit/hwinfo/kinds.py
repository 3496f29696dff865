"""Tells a hybrid processor's kinds of core apart."""

from collections.abc import Hashable, Iterator, Mapping

from .cpusets import CpuSet, parse_list
from .files import Fields, Files, whole_number
from .topology import CPUS, Topology, by_label

# Cores of one kind differ a little in capacity and clock, and kinds by more than this.
_KIND_RATIO = 1.2
_MIDR_KIND = 0xFF00FFF0  # implementer and part, without variant and revision

Labels = Mapping[int, Hashable]  # None where a CPU's label is unknown


def read_kinds(files: Files, entries: list[Fields], topology: Topology) -> tuple[CpuSet, ...]:
    """Return each kind's CPUs, ordered by first CPU. The first witness to a difference wins."""
    for labels in _witnesses(files, entries, topology):
        kinds = by_label(topology.online, labels.get)
        if len(kinds) > 1:
            return kinds
    return (topology.online,) if topology.online else ()


def _witnesses(files: Files, entries: list[Fields], topology: Topology) -> Iterator[Labels]:
    def each_cpu(name: str) -> dict[int, str]:
        texts = {}
        for cpu in sorted(topology.online):
            texts[cpu] = files.text(f"{CPUS}/cpu{cpu}/{name}")
            if not texts[cpu]:
                return {}  # of no use, so the other files need not be read
        return texts

    yield {
        cpu: unit
        for unit in ("core", "atom", "lowpower")
        for cpu in parse_list(files.text(f"sys/devices/cpu_{unit}/cpus"))
    }
    yield {cpu: _midr(text) for cpu, text in each_cpu("regs/identification/midr_el1").items()}
    parts = {entry.get("processor"): entry for entry in entries if "CPU part" in entry}
    yield {
        cpu: (entry.get("CPU implementer"), entry["CPU part"])
        for cpu in topology.online
        if (entry := parts.get(str(cpu)))
    }
    yield _bands(each_cpu("cpu_capacity"))
    yield _bands(each_cpu("cpufreq/base_frequency"))
    # Unequal SMT is weak evidence: offline threads and odd virtual machines have it too.
    private = [each for each in topology.caches if each.name in ("L1d", "L1i", "L2")]
    sizes: dict[int, tuple[int | None, ...]] = {}
    for cache in sorted(private, key=lambda cache: cache.name):
        sizes |= {cpu: (*sizes.get(cpu, ()), cache.size_bytes) for cpu in cache.cpus}
    if any(map(any, sizes.values())):
        whole = max(map(len, sizes.values()))
        yield {cpu: each for cpu, each in sizes.items() if len(each) == whole and all(each)}
    elif not files.text(f"{CPUS}/offline") and len(topology.online) > max(topology.online or {0}):
        yield {cpu: len(core) for core in topology.cores for cpu in core}


def _midr(text: str) -> int | None:
    try:
        return int(text, 16) & _MIDR_KIND
    except ValueError:
        return None


def _bands(texts: Mapping[int, str]) -> Labels:
    """Label each CPU with the lowest value that is near its own."""
    values = {cpu: whole_number(text) or 0 for cpu, text in texts.items()}
    bands, start = {}, 0
    for value in sorted(set(values.values())):
        bands[value] = start = value if value > start * _KIND_RATIO else start
    return {cpu: bands[value] or None for cpu, value in values.items()}
