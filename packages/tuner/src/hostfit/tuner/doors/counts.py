"""Reads the file in which programs under a profile count their calls. `core/counts.c` writes it."""

import struct
from pathlib import Path

from ..errors import TunerError

_MARK, _LAYOUT = b"hostfit counts\n\0", struct.Struct("<16s4q")


def read_counts(path: Path) -> dict[str, dict[str, int]]:
    try:
        with path.open("rb") as file:
            content = file.read(_LAYOUT.size + 1) or _LAYOUT.pack(_MARK, 0, 0, 0, 0)
    except OSError as error:
        raise TunerError(
            f"{path}: {error.strerror}. A program makes it if it runs under tuned kernels, with "
            "its path in HOSTFIT_GEMM_REPORT. The path must have a slash."
        ) from error
    if len(content) != _LAYOUT.size or not content.startswith(_MARK):
        raise TunerError(f"{path} does not hold hostfit's counts.")
    counts = iter(_LAYOUT.unpack(content)[1:])
    return {each: {"forwarded": next(counts), "served": next(counts)} for each in ("gemm", "torch")}
