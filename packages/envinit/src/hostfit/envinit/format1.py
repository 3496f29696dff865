"""Recognises what hostfit 0.1.0 stored as a profile. It kept no list of the files that it wrote."""

import hashlib
import os
from pathlib import Path

from .plan import Plan
from .profile_file import FILE, SCRIPT, Profile
from .shells import Shell

# Beside the record, the libraries and the script, it wrote these. Each begins in a known way.
_OTHER_FILES = {
    "result.json": b'{\n  "speedup": ',
    "report.html": b"<!DOCTYPE html>\n",
    "host.yaml": b"format: 1\nbackend: host\n",
}
# Of its script, without the lines that differ between profiles.
_SCRIPT_DIGEST = "f9b6fc9368496b3773a5dae46c9f43e3ed1cecd638971dcfc0d2d932986c5e1b"


def written_files(folder: Path, profile: Profile) -> list[str]:
    def content(name: str) -> bytes:
        return (folder / name).read_bytes() if (folder / name).is_file() else b""

    libraries = [f"lib/{part.library}" for part in profile.parts if part.library]
    # A spare library is one that another names.
    spares = {f"lib/spare/{path.name}": path.name for path in folder.glob("lib/spare/*")}
    needed = b"".join(map(content, [*libraries, *spares]))
    names = [FILE, *libraries, *(n for n in spares if os.fsencode(spares[n]) + b"\0" in needed)]
    names += [name for name, start in _OTHER_FILES.items() if content(name).startswith(start)]
    if _is_unedited_script(os.fsdecode(content(SCRIPT)), profile):
        names.append(SCRIPT)
    return names


def _is_unedited_script(text: str, profile: Profile) -> bool:
    libraries = Shell.SH.command([part.library for part in profile.parts if part.library])
    changes = tuple(change for part in profile.parts for change in part.changes)
    variables = Shell.SH.script(Plan(changes)).partition("\n")[2]
    for own in (
        f"fitted={Shell.SH.quote(profile.cpuinfo)}\n",
        f"for name in {libraries}; do\n",
        variables,
    ):
        text = text.replace(own, "", 1)
    return hashlib.sha256(text.encode(errors="replace")).hexdigest() == _SCRIPT_DIGEST
