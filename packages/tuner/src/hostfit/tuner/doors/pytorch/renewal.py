"""Carries the rules of a stored profile over to today's extension and hook."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from hostfit.datafiles import check_format
from hostfit.processes import BuildError

from ...gemm import Number, Size, Trans
from ..rules import Served, served_in
from .extension import FORMAT, Copy, Loader, PyTorch

FEW_ROWS = 16  # up to which a layer's time goes into reading its weights


def renew(
    old: Path,
    parent: Path,
    torch: PyTorch,
    kernels: Path | None,
    cache: Path,
    weights: str = "exact",
) -> Path:
    """Write today's folder for the stored one `old` under `parent`, and return it.

    `kernels` takes the place of the stored library, and `weights` is the fit's `--weights`.
    Raises BuildError.
    """
    path = old / "rules.json"
    try:
        rules = json.loads(path.read_bytes())
        check_format(rules, path, FORMAT, BuildError)
        is_first = rules["format"] == 1
        stretches = [
            *(map(_stretch, rules["stretches"]) if is_first else served_in(rules["table"][0]))
        ]
        copies = [Copy(name, _number(code), *rest) for name, code, *rest in rules["layers"]]
        kernels = kernels or old / rules["kernels"]
        for library in kernels, torch.library:
            library.stat()
        if rules["torch"] != torch.identity:
            raise BuildError(f"it was made for another build of PyTorch than {torch.folder}")
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise BuildError(f"{path} cannot be renewed: {error}") from error
    # Only a fit that was allowed to make copies can have rounded a layer.
    if weights == "exact" and not any(each.allowed_error for each in copies):
        stretches, copies = [*_in_place(stretches)], []
    return Loader(torch, torch.build_extension(cache), kernels).write(parent, stretches, copies)


def _number(code: int) -> Number:
    return Number.with_code(code) or Number.F32


def _stretch(row: Sequence[int]) -> Served:
    """Read one of format 1."""
    m, k, a_along_k, b_along_k, code, is_batch, threads, copy, fewest, most = row
    letters = Trans.T if a_along_k else Trans.N, Trans.N if b_along_k else Trans.T
    first, last = (Size(m, rows, k, *letters, _number(code)) for rows in (fewest, most))
    return Served(first, threads, threads, bool(is_batch), last, copy=Number.with_code(copy))


def _in_place(stretches: Sequence[Served]) -> Iterator[Served]:
    """Where a copy won, nothing was timed in place.

    With few rows the time goes into reading the weights once, which no BLAS can do without. So the
    kernels keep those calls, and the others are left to the BLAS.
    """
    for each in stretches:
        if not each.copy:
            yield each
        elif each.size.n <= FEW_ROWS:
            last = each.last or each.size
            yield replace(each, copy=None, last=replace(last, n=min(last.n, FEW_ROWS)))
