"""Takes out of a snapshot whatever names a machine or its user. The replay stays the same."""

import re
from collections.abc import Mapping

from .cgroups import SOURCES, Cgroups
from .files import MASKS, Files
from .limits import STATUS
from .processor import CPUINFO

# Of these files, only the lines that start so are kept.
_KEPT = {
    CPUINFO: r"(processor|vendor_id|cpu family|model|model name|physical id|core id|flags|"
    r"[Ff]eatures|CPU implementer|CPU part|cpu|isa|uarch)\s*:|$",
    STATUS: "Cpus_allowed_list:",
    "proc/self/limits": "Max locked memory",
    "/meminfo": r".*MemTotal:",
    "/memory.stat": "hierarchical_memory_limit ",
    "/information": "(Model|GPU UUID|Device Minor|GPU Excluded):",
    "/numa_status": "Node:",
    "/properties": "(?!hive_id)",
}
_NVIDIA_ID = re.compile(r"\b(?:GPU|MIG)-[0-9a-fA-F]{8}-[0-9a-fA-F-]{27}")
_AMD_ID = re.compile(r"(?<=^unique_id )[1-9][0-9]{0,19}$", re.M)
_ID_IN_MASK = re.compile(r"\b(?:GPU|MIG)-(?!GPU)[0-9a-f-]+|\b[0-9a-f]{8}-[0-9a-f-]{27}", re.I)
_BARE_FILES = {"cpuset": ("cpus", "mems")}  # mounted with noprefix


def anonymised(texts: Mapping[str, str], source: Files) -> dict[str, str]:
    return _with_new_device_ids(_with_new_cgroups(_trimmed(texts), Cgroups(source)))


def _trimmed(texts: Mapping[str, str]) -> dict[str, str]:
    result = dict(texts)
    for path, text in texts.items():
        for ending, kept in _KEPT.items():
            if path.endswith(ending):
                result[path] = "\n".join(filter(re.compile(kept).match, text.split("\n")))
    return result


def _with_new_cgroups(texts: Mapping[str, str], cgroups: Cgroups) -> dict[str, str]:
    """Cgroups are named after users, hosts and containers, so each chain gets a plain new path."""
    result = {path: text for path, text in texts.items() if path not in SOURCES}
    members, mounts = [], []
    for controller in ("cpuset", "cpu", "memory"):
        folders = cgroups.folders(controller)[::-1]
        for depth, folder in enumerate(folders):
            for path in texts:
                if path.rpartition("/")[0] == folder:
                    result.pop(path, None)
                    name = path.rpartition("/")[2]
                    if name.partition(".")[0] in (controller, *_BARE_FILES.get(controller, ())):
                        result[f"cgroup/{controller}{'/child' * depth}/{name}"] = texts[path]
        if folders:
            members.append(f"1:{controller}:{'/child' * (len(folders) - 1) or '/'}")
            mounts.append(f"cgroup /cgroup/{controller} cgroup {controller} 0 0")
    return result | {"proc/self/cgroup": "\n".join(members), "proc/mounts": "\n".join(mounts)}


def _with_new_device_ids(texts: Mapping[str, str]) -> dict[str, str]:
    """Number the devices' unique ids, and keep the masks pointing at the same devices."""
    new: dict[str, str] = {}  # by the id as a mask spells it

    def nvidia(match: re.Match[str]) -> str:
        number = f"{len(new) + 1:08x}-0000-0000-0000-000000000000"
        return new.setdefault(match[0].lower(), match[0][:4] + number)

    def amd(match: re.Match[str]) -> str:
        spelt = new.setdefault(f"gpu-{int(match[0]):016x}", f"GPU-{len(new) + 1:016x}")
        return str(int(spelt[4:], 16))

    def in_mask(match: re.Match[str]) -> str:
        meant = [new[old] for old in new if old.startswith(match[0].lower())]
        return meant[0] if len(meant) == 1 else re.sub("[0-9a-fA-F]", "f", match[0])

    result = {
        path: _AMD_ID.sub(amd, _NVIDIA_ID.sub(nvidia, text))
        for path, text in texts.items()
        if path != MASKS
    }
    return result | {MASKS: _ID_IN_MASK.sub(in_mask, texts.get(MASKS, ""))}
