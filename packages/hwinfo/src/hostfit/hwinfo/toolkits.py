"""Finds installed vendor toolkits.

A *spec* is data that says where a toolkit may live and what it is made of. A *component* is one
program, header or library of it: finding nvcc does not prove a whole CUDA toolkit.
"""

import glob
import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from .files import Files, format_fields, read_file

SAVED = "hostfit/toolkits"
_COMPONENT = "has "


@dataclass(frozen=True)
class ToolkitSpec:
    name: str
    title: str
    install: str  # one sentence that says how to get it
    variables: tuple[str, ...]  # the vendor's variables that name a root
    roots: tuple[str, ...]  # patterns for the usual places
    components: Mapping[str, tuple[str, ...]]  # name to patterns under the root
    markers: tuple[str, ...]  # the components of which any one makes a folder a root
    program: str | None = None  # found on PATH, it gives away a root
    # A pattern, and an expression whose groups give the version in that file's name or text.
    version_files: Mapping[str, str] = field(default_factory=dict)
    vendor: str | None = None  # whose accelerators it serves
    # For each major version, the oldest driver that runs it.
    least_drivers: Mapping[str, int] = field(default_factory=dict)
    install_older: str = ""  # how to get the major {version}, for an older driver

    def __post_init__(self) -> None:
        if not all(each.isdecimal() for each in self.least_drivers):
            raise ValueError("the keys of least_drivers must be major versions, such as 13")
        if not self.markers or not set(self.markers) <= set(self.components):
            raise ValueError("markers must name at least one of the components, and nothing else")
        for expression in self.version_files.values():
            try:
                re.compile(expression)
            except re.error as error:
                raise ValueError(f"{expression!r} is not a regular expression: {error}") from error


@dataclass(frozen=True)
class Toolkit:
    spec: ToolkitSpec
    root: Path
    found_by: str
    version: str | None
    components: Mapping[str, Path]  # only those that are really there

    @property
    def missing(self) -> list[str]:
        return [name for name in self.spec.components if name not in self.components]


def find_toolkit(spec: ToolkitSpec, environ: Mapping[str, str] | None = None) -> Toolkit | None:
    """Return the toolkit that the user would expect to be used."""
    return next(iter(find_toolkits(spec, environ)), None)


def find_toolkits(spec: ToolkitSpec, environ: Mapping[str, str] | None = None) -> list[Toolkit]:
    """Return each installation, in order of preference.

    A folder named in one of the vendor's variables comes first, however incomplete it is. Then
    comes the one on PATH, then the usual places, those with the toolkit's program first.
    """
    environ = os.environ if environ is None else environ
    found = [
        _inspect(spec, Path(environ[variable]).absolute(), variable)
        for variable in spec.variables
        if os.path.isdir(environ.get(variable, ""))
    ]
    program = spec.program and shutil.which(spec.program, path=environ.get("PATH", ""))
    # The program may be a bare wrapper, or lie deep in its toolkit.
    for root in Path(program).resolve().parents[1:4] if program else ():
        toolkit = _inspect(spec, root, "PATH")
        if root != root.parent and _marks(toolkit) >= min(2, len(spec.markers)):
            found.append(toolkit)
            break
    usual = (_inspect(spec, root, "a usual place") for root in _usual_roots(spec, environ))
    found += sorted(filter(_marks, usual), key=lambda each: spec.program not in each.components)
    distinct: dict[str, Toolkit] = {}
    for toolkit in found:
        distinct.setdefault(os.path.realpath(toolkit.root), toolkit)
    return list(distinct.values())


def format_saved(spec: ToolkitSpec, toolkits: list[Toolkit]) -> dict[str, str]:
    """Return the file that stands for these toolkits in a snapshot."""
    paragraphs = (
        {"root": _without_user(each.root, spec), "found_by": each.found_by, "version": each.version}
        | {_COMPONENT + name: path.relative_to(each.root) for name, path in each.components.items()}
        for each in toolkits
    )
    return {f"{SAVED}/{spec.name}": format_fields(*paragraphs)}


def _without_user(root: Path, spec: ToolkitSpec) -> str:
    """Write `~` for a home folder, and for any other folder that is named after the user."""
    import getpass

    text, home = str(root), os.path.expanduser("~")
    for each in {home, os.path.realpath(home)}:
        text = re.sub(rf"^{re.escape(each)}(?=/|$)", "~", text)
    text = re.sub(r"^.*?/(home|Users)/[^/]+", "~", text)
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container may run under a number that has no name
        return text
    named = rf"(?<![^\W_]){re.escape(user)}(?![^\W_])"
    if re.search(named, " ".join((spec.name, *spec.roots))):  # such as nvidia, on a Jetson
        return text
    return "/".join("~" if re.search(named, part) else part for part in text.split("/"))


def read_saved(spec: ToolkitSpec, files: Files) -> list[Toolkit]:
    return [
        Toolkit(
            spec,
            Path(saved["root"]),
            saved.get("found_by", "a snapshot"),
            saved.get("version"),
            {
                key.removeprefix(_COMPONENT): Path(saved["root"], value.lstrip("/"))
                for key, value in saved.items()
                if key.startswith(_COMPONENT)
            },
        )
        for saved in files.paragraphs(f"{SAVED}/{spec.name}")
        if "root" in saved
    ]


def _marks(toolkit: Toolkit) -> int:
    return len(toolkit.components.keys() & toolkit.spec.markers)


def _usual_roots(spec: ToolkitSpec, environ: Mapping[str, str]) -> Iterator[Path]:
    pythons = [environ.get("VIRTUAL_ENV"), environ.get("CONDA_PREFIX"), sys.prefix]
    sites = [f"{glob.escape(python)}/lib/python*/site-packages" for python in pythons if python]
    sites += [glob.escape(folder) for folder in sys.path if folder.endswith("-packages")]
    places = {
        "{home}": [environ.get("HOME")],
        "{conda}": [environ.get("CONDA_PREFIX")],
        "{python}": pythons,
    }
    starts = {key: [glob.escape(each) for each in places[key] if each] for key in places}
    for pattern in spec.roots:
        head, slash, rest = pattern.partition("/")
        for start in (starts | {"{site}": sites}).get(head, [head]):
            yield from _newest_first(start + slash + rest)


def _inspect(spec: ToolkitSpec, root: Path, found_by: str) -> Toolkit:
    found = {name: _first(root, patterns) for name, patterns in spec.components.items()}
    components = {name: path for name, path in found.items() if path}
    return Toolkit(spec, root, found_by, _version(spec, root), components)


def _version(spec: ToolkitSpec, root: Path) -> str | None:
    for pattern, expression in spec.version_files.items():
        path = _first(root, (pattern,))
        text = f"{path.resolve().name}\n{read_file(str(path))}" if path else ""
        if match := re.search(expression, text, re.S):
            return ".".join(re.sub("^0+(?=.)", "", part) for part in match.groups() if part)
    return None


def _first(root: Path, patterns: tuple[str, ...]) -> Path | None:
    paths = (
        path for each in patterns for path in _newest_first(f"{glob.escape(str(root))}/{each}")
    )
    return next((path for path in paths if os.path.exists(path)), None)


def _newest_first(pattern: str) -> list[Path]:
    def numbers(path: str) -> list[int]:
        return [int(number) for number in re.findall("[0-9]+", path)]

    return [Path(path) for path in sorted(sorted(glob.glob(pattern)), key=numbers, reverse=True)]
