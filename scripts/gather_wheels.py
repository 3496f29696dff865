"""Downloads the wheels that `try_gpu.py` needs and that a Python on another machine lacks."""

import argparse
import filecmp
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_wheel_filename

WHEELS = Path(__file__).resolve().parents[1] / "wheels"
FOR_INSTALLING = ("pip>=22.3", "hatchling>=1.25", "editables>=0.3")
# pip reads a dependency's markers for its own Python, and would leave these out.
BY_VERSION = (
    "exceptiongroup; python_version < '3.11'",
    "tomli; python_version < '3.11'",
    "typing-extensions; python_version < '3.11'",
)
DESCRIBE = """
import sys
from importlib import metadata
print("%d.%d" % sys.version_info[:2])
for each in metadata.distributions():
    print(f"{each.metadata['Name']}=={each.version}")
"""
OLDEST_GLIBC = 17


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--python", help="the node's Python, if it runs here too")
    source.add_argument("--installed", type=Path, help="the node's `pip list --format=freeze`")
    parser.add_argument("--python-version", help="the node's, such as 3.12, for --installed")
    parser.add_argument("--machine", default=platform.machine(), help="default: this one's")
    parser.add_argument("--glibc", type=int, default=28, help="the node has glibc 2.N; default 28")
    parser.add_argument("--cuda", action="store_true", help="add nvcc and cuBLAS")
    parser.add_argument("--out", type=Path, default=WHEELS, help="default: wheels/")
    options = parser.parse_args()
    if options.installed and not options.python_version:
        parser.error("--installed needs --python-version")
    try:
        version, installed = described(options)
        check_version(version)
        lacking = lacking_in(installed, version, "test")
        wheels = download(lacking, installed, version, options, options.out) if lacking else []
        if options.cuda:
            # nvcc needs its parts in one folder and of one version, so the node's are no use.
            toolkit = [n for n in lacking_in({}, version, "cuda") if n.name == "cuda-toolkit"]
            wheels += download(toolkit, {}, version, options, options.out / "cuda")
    except metadata.PackageNotFoundError:
        sys.exit(
            "gather_wheels.py: hostfit is not installed here. Start it with scripts/run python."
        )
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"gather_wheels.py: {error}")
    megabytes = sum(each.stat().st_size for each in wheels) / 1e6
    print(f"{len(wheels)} wheels of {megabytes:.0f} MB for Python {version} are in {options.out}")


def described(options):
    """Return the node's version of Python, and of each package."""
    if options.python:
        said = subprocess.check_output([options.python, "-c", DESCRIBE], text=True)
        version, *lines = said.splitlines() or [f"unknown, as {options.python} printed nothing"]
    else:
        text = options.installed.read_text(encoding="utf-8-sig")
        version, lines = options.python_version, text.splitlines()
    pairs = [line.strip().split("==") for line in lines if line.count("==") == 1]
    if not pairs and any(line.strip() for line in lines):
        raise ValueError(f"{options.installed} has no line such as numpy==2.1.0")
    # Of two with one name, the first on the path is the one that is imported.
    return version, {canonicalize_name(name): number for name, number in reversed(pairs)}


def check_version(version):
    needed = metadata.metadata("hostfit")["Requires-Python"]
    if not re.fullmatch(r"\d+\.\d+(\.\d+)?", version) or version not in SpecifierSet(needed):
        raise ValueError(f"hostfit needs Python {needed}, and the node's version is {version}")


def lacking_in(installed, version, extra):
    """Return those of hostfit's requirements that the node does not meet."""
    node = {"python_version": version, "python_full_version": version, "sys_platform": "linux"}
    lacking = []
    for each in map(Requirement, (*metadata.requires("hostfit"), *FOR_INSTALLING, *BY_VERSION)):
        if each.marker and not each.marker.evaluate({**node, "extra": extra}):
            continue
        there, each.marker = installed.get(canonicalize_name(each.name)), None
        if not there or not each.specifier.contains(there, prereleases=True):
            lacking.append(each)
    return lacking


def download(lacking, installed, version, options, out):
    """The node's packages constrain the choice, so that the new ones work beside them."""
    asked = {canonicalize_name(each.name) for each in lacking}
    pins = [f"{n}=={v}" for n, v in installed.items() if n not in asked and "+" not in v]
    glibcs = range(OLDEST_GLIBC, options.glibc + 1)
    platforms = [*(f"manylinux_2_{each}" for each in glibcs), "manylinux2014"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pins.txt").write_text("\n".join(pins))
        command = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
        command += [f"--python-version={version}", f"--dest={folder}", *map(str, lacking)]
        command += [f"--platform={each}_{options.machine}" for each in platforms]
        pinned = subprocess.run([*command, f"--constraint={folder}/pins.txt"], capture_output=True)
        if pinned.returncode:  # a package of the node's is too old, or has no wheel
            subprocess.run(command, check=True)
        out.mkdir(parents=True, exist_ok=True)
        kept = []
        for wheel in sorted(Path(folder).glob("*.whl")):
            name, number, *_ = parse_wheel_filename(wheel.name)
            if installed.get(name) == str(number):
                continue
            kept.append(place := out / wheel.name)
            if not os.path.lexists(place):
                # An interrupted copy must not pass for a wheel of the user's.
                Path(shutil.copy(wheel, f"{place}.{os.getpid()}")).rename(place)
            elif not filecmp.cmp(wheel, place, shallow=False):
                print(f"{place} differs from the registry's, and stays as it is.", file=sys.stderr)
        return kept


if __name__ == "__main__":
    main()
