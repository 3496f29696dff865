"""Reads the numbers in .npy, .npz, safetensors and PyTorch's files, and runs nothing from them."""

import hashlib
import io
import json
import math
import pickle
import pickletools
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

_CHUNK, _SAMPLE = 1 << 20, 1 << 16
_MOST_HEADER_BYTES = 100 << 20  # as the safetensors format says
_BF16 = "bf16"
_FLOATS = {
    **dict.fromkeys(("F64", "DoubleStorage"), "<f8"),
    **dict.fromkeys(("F32", "FloatStorage"), "<f4"),
    **dict.fromkeys(("F16", "HalfStorage"), "<f2"),
    **dict.fromkeys(("BF16", "BFloat16Storage"), _BF16),
}


class Array(NamedTuple):
    values: Any
    layout: object  # all else that must stay, such as its shape
    is_bf16: bool = False  # then `values` has the bits


Arrays = dict[str, Callable[[], Array]]  # each is read only when it is called


class Error(NamedTuple):
    worst: float  # of one number, as a share of its size
    squares: float = 0  # the sum over all differences
    size: float = 0  # the same sum over the numbers themselves


UNLIKE = Error(math.inf)


def arrays_in(path: Path) -> Arrays:
    """Return none for another kind of file. A damaged one may raise anything, now or later."""
    with path.open("rb") as file:
        start = file.read(9)
    if start.startswith(b"\x93NUMPY"):
        return {"the array": lambda: _of_numpy(np.load(path, mmap_mode="r"))}
    if start.startswith(b"PK"):
        return dict(_in_zip(path))
    length = int.from_bytes(start[:8], "little")
    if start[8:] == b"{" and length <= _MOST_HEADER_BYTES:
        return dict(_in_safetensors(np.memmap(path, np.uint8, "r"), length))
    return {}


def _of_numpy(values: Any) -> Array:
    return Array(values.reshape(-1), (values.shape, values.dtype))


def _of_bytes(content: Any, kind: str, shape: object) -> Array:
    dtype = _FLOATS.get(kind, "u1")
    is_bf16 = dtype == _BF16
    return Array(np.frombuffer(content, "<u2" if is_bf16 else dtype), (kind, shape), is_bf16)


def _in_safetensors(whole: Any, length: int) -> Iterator[tuple[str, Callable[[], Array]]]:
    header, data = json.loads(bytes(whole[8 : 8 + length])), whole[8 + length :]
    header.pop("__metadata__", None)
    for name, each in header.items():
        content = data[slice(*each["data_offsets"])]
        yield name, partial(_of_bytes, content, each["dtype"], each["shape"])


def _in_zip(path: Path) -> Iterator[tuple[str, Callable[[], Array]]]:
    def member(name: str) -> bytes:
        with zipfile.ZipFile(path) as archive:
            return archive.read(name)

    def storage(name: str, kind: str) -> Array:
        return _of_bytes(member(name), kind, None)

    def stored(name: str) -> Array:
        return _of_numpy(np.load(io.BytesIO(member(name))))

    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    if all(each.endswith(".npy") for each in names):
        yield from ((each.removesuffix(".npy"), partial(stored, each)) for each in names)
    elif record := next((each for each in names if each.endswith("/data.pkl")), None):
        content, folder = member(record), record.removesuffix("data.pkl")
        for key, kind in _Storages(io.BytesIO(content)).kinds().items():
            yield f"the tensor {key}", partial(storage, f"{folder}data/{key}", kind)
        steps, rest = pickletools.genops(content), hashlib.sha256()
        for at, (step, value, _) in enumerate(steps):
            if step.name == "BINFLOAT":
                yield f"the value {at}", partial(_of_numpy, np.array(value))
            else:
                rest.update(repr((step.name, value)).encode())
        yield "the structure", partial(Array, np.zeros(0), rest.digest())


class _Inert(dict[Any, Any]):
    """It stands for every class and function that a pickle names."""

    def __init__(self, *_: object, **__: object) -> None: ...
    def __setstate__(self, state: object) -> None: ...
    def append(self, item: object) -> None: ...


class _Storages(pickle.Unpickler):
    """torch.save refers to each tensor's bytes as ("storage", its class, its key, ...)."""

    def kinds(self) -> dict[str, str]:
        self._kinds: dict[str, str] = {}
        self.load()
        return self._kinds

    def find_class(self, module: str, name: str) -> type:
        return type(name, (_Inert,), {})

    def persistent_load(self, reference: Any) -> None:
        self._kinds[reference[2]] = reference[1].__name__


def error_between(usual: Array, other: Array, *, excuses_last_bit: bool) -> Error:
    """A number near zero is moved by rounding as much as its neighbours, so it counts as one."""
    if usual.layout != other.layout or usual.values.shape != other.values.shape:
        return UNLIKE
    if names := usual.values.dtype.names:
        fields = ([_of_numpy(each.values[name]) for each in (usual, other)] for name in names)
        found = [error_between(*pair, excuses_last_bit=excuses_last_bit) for pair in fields]
        return Error(max(found).worst, sum(e.squares for e in found), sum(e.size for e in found))
    if usual.values.dtype.kind not in "fc" and not usual.is_bf16:
        return Error(0) if usual.values.tobytes() == other.values.tobytes() else UNLIKE
    last_bit = 2.0**-7 if usual.is_bf16 else float(np.finfo(usual.values.dtype).eps)
    sample = np.abs(_wide(usual, slice(None, None, 1 | len(usual.values) // _SAMPLE)))
    sample = sample[np.isfinite(sample) & (sample > 0)]
    floor = float(np.quantile(sample, 0.25)) if len(sample) else 1e-30
    worst = squares = size = 0.0
    with np.errstate(all="ignore"):
        for start in range(0, len(usual.values), _CHUNK):
            a, b = (_wide(each, slice(start, start + _CHUNK)) for each in (usual, other))
            is_finite = np.isfinite(a) & np.isfinite(b)
            if not np.array_equal(a[~is_finite], b[~is_finite], equal_nan=True):
                return UNLIKE
            sizes, errors = np.abs(a[is_finite]), np.abs(a[is_finite] - b[is_finite])
            beyond = errors - last_bit * sizes if excuses_last_bit else errors
            worst = max(worst, float((beyond / np.maximum(sizes, floor)).max(initial=0)))
            squares, size = squares + float(np.sum(errors**2)), size + float(np.sum(sizes**2))
    return Error(worst, squares, size)


def _wide(array: Array, part: slice) -> Any:
    values = array.values[part]
    if array.is_bf16:
        values = (values.astype(np.uint32) << 16).view(np.float32)
    return values.astype(np.result_type(values.dtype, np.float64))
