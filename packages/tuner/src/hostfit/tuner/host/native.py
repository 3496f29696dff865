"""The structs of `runtime/gemm.h` for ctypes, and the BLAS that is compared with."""

import ctypes
import dataclasses
import enum
from ctypes import c_int, c_ssize_t, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import threadpoolctl

from ..engine.operands import Matrix
from ..gemm import Number
from .kernels import Kernel
from .operands import Operands, leading_dimension

# numpy's wheels rename OpenBLAS's symbols, and a 64_ at the end means 64-bit integers.
_SPELLINGS = ("scipy_{}_64_", "{}_64_", "scipy_{}_", "{}_")
_CBLAS_SPELLINGS = ("scipy_{}64_", "{}64_", "scipy_{}", "{}")
_SLOTS = 10  # the tile functions of a plan


class Operand(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("ld", c_ssize_t), ("along_k", c_int), ("storage", c_int))


class Epilogue(ctypes.Structure):
    _fields_ = (("storage", c_int), ("scales", c_void_p), ("bias", c_void_p))


def _real(number: Number) -> Any:
    return getattr(ctypes, f"c_{number.traits.c_name}")


@cache
def problem_type(number: Number) -> Any:
    class NativeProblem(ctypes.Structure):
        _fields_ = (
            *((name, c_ssize_t) for name in "mnk"),
            *((name, Operand) for name in "ab"),
            ("c", c_void_p),
            ("ldc", c_ssize_t),
            *((name, _real(number)) for name in ("alpha", "beta")),
            ("epilogue", ctypes.POINTER(Epilogue)),
            ("is_serial", c_int),
        )

    return NativeProblem


class Rotation(ctypes.Structure):
    _fields_ = tuple((name, c_ssize_t) for name in ("copies", "next", "a_step", "b_step", "batch"))


class NativePlan(ctypes.Structure):
    _fields_ = (
        *((field.name, c_int) for field in dataclasses.fields(Kernel)),
        ("functions", c_void_p * _SLOTS),
    )


def problem_of(operands: Operands, alpha: float = 1, beta: float = 0) -> Any:
    def place(matrix: Matrix) -> tuple[int, int]:
        return matrix.ctypes.data, leading_dimension(matrix)

    size, (type_a, type_b, type_c, sums) = operands.size, operands.size.types
    a = Operand(*place(operands.stored_a), size.a_along_k, type_a.traits.code)
    b = Operand(*place(operands.b), size.b_along_k, type_b.traits.code)
    problem = problem_type(sums)(*size.dimensions, a, b, *place(operands.c), alpha, beta)
    scales, bias = (x if x is None else x.ctypes.data for x in (operands.scales, operands.bias))
    if type_c.traits.code or scales or bias:
        problem.epilogue = ctypes.pointer(Epilogue(type_c.traits.code, scales, bias))
    return problem


def plan_of(kernel: Kernel, functions: list[int | None]) -> NativePlan:
    numbers = (
        list(type(value)).index(value) if isinstance(value, enum.Enum) else int(value)
        for value in vars(kernel).values()
    )
    return NativePlan(*numbers, (c_void_p * _SLOTS)(*functions))


def call_by_rows(gemm: Any, x: Any, number: Number) -> None:
    """Ask for the same product in row-major terms, which swaps the operands."""
    real = _real(number)
    gemm.argtypes = [*[c_int] * 6, real, *[c_void_p, c_int] * 2, real, c_void_p, c_int]
    first, second = (111 if x.b.along_k else 112), (112 if x.a.along_k else 111)
    operands = x.b.data, x.b.ld, x.a.data, x.a.ld
    gemm(101, first, second, x.n, x.m, x.k, x.alpha, *operands, x.beta, x.c, x.ldc)


class Blas:
    """The library to compare with: the one that is named, or else numpy's."""

    def __init__(self, path: Path | None) -> None:
        # MKL's interface library cannot be loaded without its others, which this one finds.
        if path and path.name.startswith("libmkl_"):
            path = next(path.parent.glob("libmkl_rt.so*"), path)
        # A search from one of numpy's own modules finds the library that it was linked with.
        self._library = ctypes.CDLL(str(path or np.linalg._umath_linalg.__file__))
        self.name: str | None = path.name if path else "numpy's BLAS"
        found = [each for each in threadpoolctl.threadpool_info() if each["user_api"] == "blas"]
        if found and not path:
            kind, kernels = found[0]["internal_api"], found[0].get("architecture")
            self.name = f"numpy's {kind.replace('openblas', 'OpenBLAS')} {found[0]['version']}"
            self.name += f" ({kernels} kernels)" if kernels else ""
        if not self.routine("sgemm"):
            if path:
                raise ValueError(f"{path} has no sgemm_")
            self.name = None

    def routine(self, name: str) -> Any:
        if name.endswith("_batch") and self.routine("openblas_get_config"):
            return None  # it crashes on small matrices: see OpenBLAS's pull request 5980
        spellings = _CBLAS_SPELLINGS if name.startswith(("cblas_", "openblas_")) else _SPELLINGS
        found = (getattr(self._library, each.format(name), None) for each in spellings)
        return next(filter(None, found), None)
