"""A *profile* is a folder with the parts that made one program faster, and all that they need.

It holds `profile.json`, the libraries in `lib/`, and whatever describes how it was found.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from hostfit.flags import convert, read_yaml, suggestion

from .launcher import launcher_script
from .parts import Part
from .plan import EnvError, Plan, skipped
from .presets import Role
from .shells import Shell

if TYPE_CHECKING:
    from hostfit.hwinfo import Machine

FORMAT = 1
_FILE = "profile.json"
_NAME = re.compile(r"\w[\w.+-]{0,99}")
_C_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread)\.so|ld-")


class WrongName(EnvError):
    exit_status = 2


@dataclass(frozen=True)
class Profile:
    format: int
    fingerprint: str
    machine: Mapping[str, str]  # the facts behind the fingerprint
    cpuinfo: str  # the line of /proc/cpuinfo by which a shell can tell this processor
    command: str
    parts: tuple[Part, ...]

    @classmethod
    def of(cls, machine: Machine, command: Sequence[str], parts: Sequence[Part]) -> Profile:
        lines = re.findall(r"(?m)^(?:model name|CPU part)\s*:.*", Path("/proc/cpuinfo").read_text())
        line = os.fsencode(Shell.SH.command(command)).decode(errors="replace")
        return cls(
            FORMAT, machine.fingerprint, machine.identity, "".join(lines[:1]), line, (*parts,)
        )

    def difference_from(self, machine: Machine) -> str:
        from hostfit.hwinfo import difference

        return difference(self.machine, machine.identity)


@dataclass(frozen=True)
class Profiles:
    """The folder that holds a user's profiles."""

    root: Path

    def names(self) -> list[str]:
        return sorted(path.parent.name for path in self.root.glob(f"[!.]*/{_FILE}"))

    def place(self, name: str) -> Path:
        """Return where a profile is, or would be."""
        if not _NAME.fullmatch(name):
            raise WrongName(f"{name!r} cannot name a profile. Use letters, digits and . _ + -")
        return self.root / name

    def find(self, name: str) -> Path:
        """A name with a slash is a profile's folder, such as an exported one."""
        if os.sep not in name and name not in self.names() and os.path.isfile(f"{name}/{_FILE}"):
            raise WrongName(f"there is no profile {name!r}. For the folder, write './{name}'.")
        folder = Path(name).absolute() if os.sep in name else self.place(name)
        if not (folder / _FILE).is_file():
            hint = suggestion(name, self.names()) if self.names() else "`fit` makes one."
            raise WrongName(f"there is no profile {name!r}. {hint}")
        return folder

    def read(self, name: str) -> Profile:
        data = read_yaml(path := self.find(name) / _FILE)
        if isinstance(data, dict) and data.get("format", str(FORMAT)) != str(FORMAT):
            raise EnvError(f"{path} has format {data.get('format')}. Upgrade hostfit.")
        profile: Profile = convert(Profile, data, str(path))
        return profile

    def plan(self, name: str, machine: Machine, overruled: Collection[Role] = ()) -> Plan:
        """A part is left out if the user has made another choice for its role."""
        profile, folder, plan = self.read(name), self.find(name) / "lib", Plan()
        if cause := profile.difference_from(machine):
            raise EnvError(
                f"the profile {name} is for another kind of machine, and is not applied: {cause}. "
                "Run `fit` here."
            )
        for part in profile.parts:
            if part.role in overruled:
                plan += skipped(part.name, "your option takes its place in the profile")
            elif part.library and not (folder / part.library).is_file():
                raise EnvError(f"{folder / part.library} is missing. Run `fit` again.")
            else:
                plan += part.plan(str(folder))
        return plan if profile.parts else skipped(name, "this profile keeps the default")

    @contextlib.contextmanager
    def saving(self, name: str, profile: Profile) -> Iterator[Path]:
        """Give the new folder, to add to. Only then does it replace an earlier one."""
        with _replacing(self.place(name)) as folder:
            (folder / "lib").mkdir()
            parts = []
            for part in profile.parts:
                if part.library:
                    _copy_library(Path(part.library), folder / "lib")
                parts.append(replace(part, library=part.library and os.path.basename(part.library)))
            data = asdict(replace(profile, parts=tuple(parts)))
            text = json.dumps(data, indent=1, ensure_ascii=False, default=lambda each: each.value)
            (folder / _FILE).write_text(text + "\n", encoding="utf-8")
            yield folder

    def remove(self, name: str) -> None:
        self.find(self.place(name).name)
        with tempfile.TemporaryDirectory(prefix=".", dir=self.root) as gone:
            self.place(name).rename(Path(gone, name))

    def export(self, name: str, out: Path) -> None:
        """Copy a profile, with a script `run` that applies it and needs only a shell."""
        profile, source = self.read(name), self.find(name)
        with _replacing(out.resolve()) as folder:
            shutil.copytree(source, folder, dirs_exist_ok=True)
            script = launcher_script(profile.parts, profile.cpuinfo)
            (folder / "run").write_text(script, encoding="utf-8")
            (folder / "run").chmod(0o755)


@contextlib.contextmanager
def _replacing(place: Path) -> Iterator[Path]:
    """Files that someone else has added to a profile's folder stay in it."""
    if place.exists() and not (place / _FILE).is_file() and any(place.iterdir()):
        raise EnvError(f"{place} has files, and is not a profile. Name another folder.")
    place.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=place.parent) as scratch:
        (new := Path(scratch, "new")).mkdir()
        yield new
        if place.exists():
            ours = {"lib", "run", "host.yaml", *os.listdir(new)}
            shutil.copytree(
                place,
                new,
                True,
                lambda at, _: ours if Path(at) == place else (),
                dirs_exist_ok=True,
            )
            place.rename(Path(scratch, "old"))
        new.rename(place)


def _copy_library(library: Path, folder: Path) -> None:
    """Those that it needs go into `spare/`, for a container that lacks them."""
    shutil.copy(library, folder)
    ldd = shutil.which("ldd")
    listing = subprocess.run([ldd, library], capture_output=True).stdout if ldd else b""
    for name, path in re.findall(r"(?m)^\s*(\S+) => (/.*) \(0x", os.fsdecode(listing)):
        if not _C_LIBRARY.match(name):
            (folder / "spare").mkdir(exist_ok=True)
            shutil.copy(path, folder / "spare" / name)
