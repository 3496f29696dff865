"""A *profile* is a folder with the parts that made one program faster, and all that they need.

It holds `profile.json`, the libraries in `lib/`, and whatever describes how it was found. Anything
else in the folder is the user's.
"""

import contextlib
import itertools
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from hostfit.datafiles import (
    SettingsError,
    backup_name,
    digest_of,
    private_file,
    private_folder,
    suggestion,
)
from hostfit.hwinfo import Machine

from . import format1, own_files
from .applying import profile_plan
from .launcher import launcher_script
from .own_files import MANIFEST, Manifest
from .parts import Part
from .plan import EnvError, Plan
from .presets import Role
from .profile_file import FILE, FORMAT, LOGIC, SCRIPT, Profile, read_profile, write_profile
from .renewal import Renewer, renewal_notice, sound_files

_NAME = re.compile(r"\w[\w.+-]{0,99}")
_C_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread)\.so|ld-")


class WrongName(EnvError):
    exit_status = 2


@dataclass(frozen=True)
class Profiles:
    """The folder that holds a user's profiles."""

    root: Path
    renewer: Renewer | None = None  # without one, a part with a known fault is left out

    def names(self) -> list[str]:
        return sorted(path.parent.name for path in self.root.glob(f"[!.]*/{FILE}"))

    def place(self, name: str) -> Path:
        """Return where a profile is, or would be."""
        if not _NAME.fullmatch(name):
            raise WrongName(f"{name!r} cannot name a profile. Use letters, digits and . _ + -")
        return self.root / name

    def find(self, name: str) -> Path:
        """A name with a slash is a profile's folder, such as an exported one."""
        if os.sep not in name and name not in self.names() and os.path.isfile(f"{name}/{FILE}"):
            raise WrongName(f"there is no profile {name!r}. For the folder, write './{name}'.")
        folder = Path(name).absolute() if os.sep in name else self.place(name)
        if not (folder / FILE).is_file():
            hint = suggestion(name, self.names()) if self.names() else "`fit` makes one."
            raise WrongName(f"there is no profile {name!r}. {hint}")
        return folder

    def read(self, name: str) -> Profile:
        return read_profile(self.find(name) / FILE)

    def renewal(self, name: str) -> str | None:
        """Say which parts are built again, as the release that made them had faults."""
        return renewal_notice(self.read(name), self.find(name))

    def plan(
        self,
        name: str,
        machine: Machine,
        overruled: Collection[Role] = (),
        *,
        partial: bool = False,
        environ: Mapping[str, str] = os.environ,
    ) -> Plan:
        """A part is left out if the user has made another choice for its role.

        One that does not fit the machine is an error, or with `partial` is left out with a warning.
        """
        profile, folder = self.read(name), self.find(name)

        def files_of(part: Part) -> Path:
            return sound_files(part, profile, folder, self.renewer)

        return profile_plan(name, profile, files_of, machine, overruled, environ, partial=partial)

    def next_old_name(self, name: str) -> str:
        """Return the name under which a profile is kept when a new one replaces it."""
        names = (f"{name[:88]}.old-{number}" for number in itertools.count(1))
        return next(each for each in names if not os.path.lexists(self.root / each))

    @contextlib.contextmanager
    def saving(self, name: str, profile: Profile) -> Iterator[Path]:
        """Give the new folder, to add to. Only then is an earlier one moved to `next_old_name`.

        What the user has put into that one is in the new one too.
        """
        place = self.place(name)
        self.root.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=self.root) as scratch:
            new = private_folder(Path(scratch, "new"))
            private_folder(new / "lib")
            parts = tuple(_copied(part, new / "lib") for part in profile.parts)
            write_profile(replace(profile, parts=parts), new / FILE)
            yield new
            files = own_files.files_in(new)
            own_files.write_manifest(new, {n: [digest_of(new / n)] for n in files})
            for each in (*files, MANIFEST):
                private_file(new / each)
            if place.is_dir() and not os.path.lexists(place / FILE):  # as `remove` may leave it
                with contextlib.suppress(EnvError):
                    own_files.place({each: new / each for each in files}, private_folder(place), {})
                    for each in files:
                        private_file(place / each)
                    return
            if os.path.lexists(place):
                # The earlier folder is kept whole, so no fault in it need cost the new profile.
                with contextlib.suppress(EnvError, SettingsError, OSError):
                    _copy_users_files(place, new)
                place.rename(self.root / self.next_old_name(name))
            new.rename(place)

    def remove(self, name: str) -> None:
        """Whatever the user has added to its folder or edited stays."""
        folder = self.find(self.place(name).name)
        if folder.is_symlink():
            folder.unlink()
            return
        unedited = own_files.unedited(_own_files(folder), folder)
        if FILE not in unedited:  # under its own name, the profile would still be there
            (folder / FILE).rename(backup_name(folder / FILE))
        own_files.delete([*unedited, MANIFEST], folder)
        for each in (folder / "lib", folder):
            with contextlib.suppress(OSError):
                each.rmdir()

    def export(
        self,
        name: str,
        out: Path,
        *,
        plan_only: bool = False,
        warn: Callable[[str], None] = lambda text: None,
    ) -> list[str]:
        """Write what applying a profile needs, with a script `run` that needs only a shell.

        Return the files' names. If one would replace what hostfit did not write, none is written.
        """
        profile, source = self.read(name), self.find(name)
        is_in_place = out.exists() and out.samefile(source)
        if (
            (out / FILE).exists()
            and out.resolve().parent == self.root.resolve()
            and not is_in_place
        ):
            raise EnvError(f"{out} is another profile. Name another folder.")
        if is_in_place and self.renewal(name):
            raise EnvError(f"{out} is to stay as an earlier release stored it. Name a new folder.")
        if is_in_place and profile.command and out.resolve().parent != self.root.resolve():
            raise EnvError(f"{out} holds the fit's command and output. Export it to a new folder.")
        count, (profile, files) = len(profile.parts), _needed(profile, source, self.renewer, warn)
        if len(profile.parts) < count and (out / FILE).exists():
            raise EnvError(f"the export in {out} is not replaced by one that lacks a part.")
        with tempfile.TemporaryDirectory() as scratch:
            # The two files that name the others come last.
            files |= {each: Path(scratch, each) for each in (FILE, SCRIPT)}
            write_profile(profile, files[FILE])
            files[SCRIPT].write_bytes(os.fsencode(launcher_script(profile)))
            files[SCRIPT].chmod(0o700)
            if is_in_place:  # it only gains the script
                kept = (each for each in _own_files(out) if each != SCRIPT)
                files = {n: (out / n).resolve() for n in kept if (out / n).is_file()} | {
                    SCRIPT: files[SCRIPT]
                }
            write = own_files.check_place if plan_only else own_files.place
            write(files, out, _own_files(out))
        return [*files]


def _needed(
    profile: Profile, folder: Path, renewer: Renewer | None, warn: Callable[[str], None]
) -> tuple[Profile, dict[str, Path]]:
    """Return the profile without what it says of the user, and the files that its parts need."""
    parts, files = [], dict[str, Path]()
    spares = [each for each in _own_files(folder) if each.startswith("lib/spare/")]
    for part in profile.parts:
        try:
            libraries = sound_files(part, profile, folder, renewer)
        except EnvError as error:
            warn(f"{part.name} is left out: {error}.")
            continue
        if missing := [each for each in part.files if not (libraries / each).is_file()]:
            raise EnvError(f"{libraries / missing[0]} is missing. Run `fit` again.")
        names = [*part.files]
        if part.python_folder:
            inside = own_files.files_in(libraries / part.python_folder)
            names += (f"{part.python_folder}/{n}" for n in inside if "__pycache__" not in n)
        files |= {f"lib/{each}": libraries / each for each in names}
        if part.library and libraries == folder / "lib":
            files |= {each: folder / each for each in spares}
        if part.library and part.role is Role.OTHER:
            files[LOGIC] = folder / LOGIC
        parts.append(replace(part, replaces=()))
    found = {name: files[name].resolve() for name in sorted(files) if files[name].is_file()}
    return replace(profile, format=FORMAT, command="", parts=(*parts,)), found


def _own_files(folder: Path) -> Manifest:
    """Return the files that hostfit wrote into a folder."""
    if (manifest := own_files.read_manifest(folder)) is not None:
        return manifest
    try:
        profile = read_profile(folder / FILE) if (folder / FILE).is_file() else None
    except (EnvError, SettingsError):
        profile = None  # other programs write files of this name
    names = format1.written_files(folder, profile) if profile else []
    digests = {name: digest_of(folder / name) for name in names}
    return {name: [digest] for name, digest in digests.items() if digest}


def _copy_users_files(old: Path, new: Path) -> None:
    ours = {MANIFEST, *_own_files(old)}
    for name in own_files.files_in(old):
        is_copyable = (old / name).is_file() or (old / name).is_symlink()
        if name not in ours and is_copyable and not os.path.lexists(new / name):
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(old / name, new / name, follow_symlinks=False)


def _copied(part: Part, folder: Path) -> Part:
    """Copy what a part needs into a folder, and return it with the names there."""
    if part.library:
        _copy_library(Path(part.library), folder)
        part = replace(part, library=os.path.basename(part.library))
    if part.python_folder:
        name = os.path.basename(part.python_folder)
        shutil.copytree(part.python_folder, folder / name)
        part = replace(part, python_folder=name)
    return part


def _copy_library(library: Path, folder: Path) -> None:
    """Those that it needs go into `spare/`, for a container that lacks them."""
    shutil.copy(library, folder)
    ldd = shutil.which("ldd")
    listing = subprocess.run([ldd, library], capture_output=True).stdout if ldd else b""
    for name, path in re.findall(r"(?m)^\s*(\S+) => (/.*) \(0x", os.fsdecode(listing)):
        if not _C_LIBRARY.match(name):
            (folder / "spare").mkdir(exist_ok=True)
            shutil.copy(path, folder / "spare" / name)
