"""Builds rocBLAS and rocblas-bench with rocBLAS's own install.sh."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from hostfit.processes import run_command

from ..errors import TunerError

_BENCH = "build/release/clients/staging/rocblas-bench"
_NOT_SOURCES = (".git", "build")


@dataclass(frozen=True)
class Installer:
    """It works on copies: install.sh empties `build/` and adds a git hook, and pip litters."""

    rocblas: Path
    folder: Path  # for the copies

    @property
    def users_bench(self) -> Path | None:
        return self.rocblas / _BENCH if (self.rocblas / _BENCH).is_file() else None

    @property
    def bench(self) -> Path:
        return self.users_bench or self.folder / "rocBLAS" / _BENCH

    @property
    def sources(self) -> dict[str, Path]:
        paths = (each for each in self.rocblas.iterdir() if each.name not in _NOT_SOURCES)
        return {each.name: each for each in paths if not self.folder.is_relative_to(each)}

    def build(
        self,
        tensile: Path,
        architecture: str,
        *,
        dependencies: bool,
        environ: Mapping[str, str],
        log: Callable[[str], None],
    ) -> None:
        for name, checkout in (("rocBLAS", self.rocblas), ("Tensile", tensile)):
            shutil.rmtree(self.folder / name, ignore_errors=True)
            self._copy(checkout, self.folder / name)
        command = ["./install.sh", *(["-d"] if dependencies else []), "-c", "-a", architecture]
        command += ["-t", str(self.folder / "Tensile")]
        run_command(command, cwd=self.folder / "rocBLAS", environ=environ, log=log)
        if not self.bench.exists():
            raise TunerError(f"install.sh ended without making {self.bench}")

    def _copy(self, checkout: Path, to: Path) -> None:
        def left_out(parent: str, names: list[str]) -> list[str]:
            """The work folder may be inside the checkout."""
            ours = [n for n in names if self.folder.is_relative_to(Path(parent, n))]
            return [*ours, *_NOT_SOURCES] if parent == str(checkout) else ours

        shutil.copytree(checkout, to, symlinks=True, ignore=left_out)
