"""Builds a stored part again with today's code, from what its fit found. Nothing is timed."""

import json
import re
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hostfit.buildcfg import job_count
from hostfit.datafiles import SettingsError, read_text
from hostfit.envinit import EnvError, Part, Profile
from hostfit.envinit.profile_file import LOGIC, MAX_RESULT_BYTES, RESULT
from hostfit.hwinfo import probe
from hostfit.processes import BuildError

from .. import TunerError
from ..doors.blas.build import build_preload
from ..doors.blas.stored import served_by
from ..doors.pytorch.extension import PyTorch
from ..doors.pytorch.renewal import renew
from ..doors.rules import Served
from ..engine.logic import read_logic
from ..gemm import Number, Size, Trans
from ..host.classes import class_of
from ..host.library import ARCHIVE_IN_PREFIX, build_library, toolchain_of


def renew_part(part: Part, profile: Profile, folder: Path, out: Path, cache: Path) -> None:
    """Write into `out` what the profile in `folder` has in `lib/` for a part. Raises EnvError."""
    try:
        if part.library:
            _rebuild_preload(part.library, profile, folder, out, cache)
        elif part.python_folder and part.replaces:
            torch = PyTorch.with_library(Path(part.replaces[0].path))
            weights = str((_result(folder).get("options") or {}).get("weights", "exact"))
            with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
                old = folder / "lib" / part.python_folder
                new = renew(old, Path(scratch), torch, None, cache, weights)
                shutil.move(new, out / part.python_folder)
        else:
            raise EnvError("the profile does not say which PyTorch it is for")
    except (BuildError, TunerError, SettingsError) as error:
        raise EnvError(str(error)) from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise EnvError(f"{folder / RESULT} is damaged") from error


def _rebuild_preload(name: str, profile: Profile, folder: Path, out: Path, cache: Path) -> None:
    logic, machine = read_logic(folder / LOGIC), probe()
    toolchain = toolchain_of(logic)
    if profile.format == 1:
        # It met the BLAS as the program runs it, which may be with a thread for each CPU of a core.
        threads = toolchain.threads * max(map(len, machine.topology.cores), default=1)
        sizes = _result(folder)["gemm"]["sizes"]
        served = [Served(_size(each["size"]), 1, threads) for each in sizes if each["served"]]
    else:
        served = served_by(folder / "lib" / name)
    numbers = tuple({each.size.type for each in served})
    toolchain = replace(toolchain, core=replace(toolchain.core, numbers=numbers))
    if any(class_of(row.size) for row in logic.rows):  # searched on one thread, and run on any
        toolchain = replace(toolchain, threads=max(each.most_threads for each in served))
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        source, prefix = Path(scratch, "source"), Path(scratch, "install")
        source.mkdir()
        kernels = {s: k for s, k in logic.kernels(toolchain.threads).items() if s.type in numbers}
        build_library(kernels, toolchain, source, prefix, job_count(machine))
        build_preload(toolchain.compiler, served, prefix / ARCHIVE_IN_PREFIX, out / name, cache)


def _result(folder: Path) -> Mapping[str, Any]:
    result: Mapping[str, Any] = json.loads(read_text(folder / RESULT, MAX_RESULT_BYTES))
    return result


def _size(text: str) -> Size:
    """Read one as in `1536x16x384 TN f64`."""
    m, n, k, letters, *number = re.split("[x ]", text)
    return Size(int(m), int(n), int(k), Trans(letters[0]), Trans(letters[1]), *map(Number, number))
