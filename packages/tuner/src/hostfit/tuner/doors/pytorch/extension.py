"""Builds the extension in `cpp/` against one PyTorch, and writes the folder that loads it.

As a program, with a cache and a PyTorch's folder, it prints the extension's path or what failed.
"""

import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from hostfit.buildcfg import find_c_compiler
from hostfit.datafiles import digest, replacing, write_text
from hostfit.envinit.hooks import write_hook
from hostfit.processes import BuildError, run_command

from ... import inspection
from ...gemm import Number
from ...gemm.header import write_headers
from .. import CORE, CORE_FLAGS, CORE_INPUTS, CORE_SOURCES
from ..rules import RuleTable, Served

FORMAT = 2  # under 1, a fit made copies unasked, and its extension missed some writes
EXTENSION = "libhostfit_torch.so"
_SOURCES = Path(__file__).with_name("cpp")
_FLAGS = "-std=c++20", "-O2", "-ftree-vectorize", "-fPIC", "-shared", "-fvisibility=hidden"


class Copy(NamedTuple):
    """The layer with this fingerprint is copied. With no error allowed, it must lose nothing."""

    fingerprint: int
    type: Number
    allowed_error: float
    checksum: int = 0  # of the only weights that may be copied, or 0 for any


@dataclass(frozen=True)
class PyTorch:
    folder: Path  # of the package

    @classmethod
    def with_library(cls, library: Path) -> "PyTorch":
        """A wheel has it in the package. conda-forge has it in the prefix, and a link there."""
        beside = (cls(each) for each in sorted(library.parent.glob("python3*/site-packages/torch")))
        linked = (each for each in beside if each.library.resolve() == library.resolve())
        return next(linked, cls(library.parents[1]))

    @property
    def library(self) -> Path:
        return self.folder / "lib" / "libtorch_cpu.so"

    @property
    def prefix(self) -> Path:
        """The folder whose `include` and `share` go with the library."""
        has_own = (self.folder / "include" / "ATen").exists()
        return self.folder if has_own else self.library.resolve().parents[1]

    @property
    def identity(self) -> dict[str, object]:
        """`load.py` compares it with that of the PyTorch which it meets."""
        text = (self.folder / "version.py").read_text()
        values = dict(re.findall(r"^(\w+) = '(.*)'$", text, re.MULTILINE))
        version, commit = values.get("__version__"), values.get("git_version")
        return {"version": version, "commit": commit, "bytes": self.library.stat().st_size}

    def build_extension(self, cache: Path) -> Path:
        """Raises BuildError. It finds PyTorch's libraries by their names, as they are loaded."""
        headers = self.prefix / "include"
        for needed in self.folder / "version.py", self.library, headers / "ATen":
            if not needed.exists():
                raise BuildError(f"{needed} is missing, which PyTorch from pip or conda-forge has")
        compiler = find_c_compiler()
        key = digest([compiler, self.identity, _SOURCES, CORE_INPUTS])
        if (path := cache.absolute() / key[:16] / EXTENSION).exists():
            return path
        # Its checks name their source files, and an export need not say where the user keeps those.
        flags = [*_FLAGS, *(f"-fmacro-prefix-map={each}=." for each in (headers, _SOURCES))]
        if compiler.fault("#include <bit>\nint main() {}\n", ["-x", "c++", *flags]):
            raise BuildError("it needs a compiler for C++20 (on Debian: apt install g++)")
        with replacing(path) as draft, tempfile.TemporaryDirectory(dir=path.parent) as name:
            write_headers(folder := Path(name))
            core = [*CORE_FLAGS, *map(str, CORE_SOURCES), "-r", "-nostdlib", "-o", "core.o"]
            run_command([*compiler.command, *core], cwd=folder)
            paths = "-I.", f"-I{CORE}", f"-I{inspection.FOLDER}", "-isystem", headers
            libraries = "-L", self.library.parent, "-ltorch_cpu", "-lc10", "-lstdc++", "-lm", "-ldl"
            inputs = _SOURCES / "extension.cpp", "core.o", *libraries, "-pthread", "-o", draft
            run_command([*compiler.command, *flags, *self._abi(), *paths, *inputs], cwd=folder)
        return path

    def _abi(self) -> list[str]:
        """Wheels before 2.7 use libstdc++'s older strings, and say so here."""
        config = self.prefix / "share/cmake/Torch/TorchConfig.cmake"
        text = config.read_text() if config.exists() else ""
        return re.findall(r"-D_GLIBCXX_USE_CXX11_ABI=[01]", text)[:1]


@dataclass(frozen=True)
class Loader:
    """Writes folders for PYTHONPATH that hold all which they need."""

    torch: PyTorch
    extension: Path
    kernels: Path | None = None

    def write(
        self,
        parent: Path,
        served: Sequence[Served] = (),
        copies: Sequence[Copy] = (),
        purpose: Literal["serve", "record", "scan"] = "serve",
    ) -> Path:
        """To `record` is to note and measure layers. A `scan` copies even what it cannot watch."""
        rules = {
            "torch": self.torch.identity,
            "kernels": self.kernels and self.kernels.name,
            "table": RuleTable.of(served),
            "layers": [[name, number.traits.code, *rest] for name, number, *rest in copies],
            "purpose": purpose,
        }
        folder = _write_folder(parent, rules)
        for library in filter(None, (self.extension, self.kernels)):
            with replacing(folder / library.name) as draft:
                shutil.copyfile(library, draft)
        return folder


def write_tracing_folder(cache: Path) -> Path:
    """Return a folder that builds the extension for whichever PyTorch is imported."""
    builder = [sys.executable, "-E", "-m", __name__, str(cache.absolute())]
    rules = {"builder": builder, "kernels": None, "table": RuleTable.of(()), "layers": []}
    return _write_folder(cache / digest(builder)[:16], rules | {"purpose": "serve"})


def _write_folder(parent: Path, rules: Mapping[str, object]) -> Path:
    folder = write_hook(Path(__file__).with_name("hook.py"), parent / "python-pytorch")
    write_text(folder / "load.py", Path(__file__).with_name("load.py").read_text())
    write_text(folder / "rules.json", json.dumps({"format": FORMAT, **rules}) + "\n")
    return folder


if __name__ == "__main__":
    try:
        built = PyTorch(Path(sys.argv[2])).build_extension(Path(sys.argv[1]))
    except BuildError as error:
        print(f"its 16-bit products cannot be traced, as {error}", end="")
        sys.exit(1)
    sys.stdout.buffer.write(os.fsencode(built))
