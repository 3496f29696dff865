"""Compiles an interposer."""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hostfit.buildcfg import Compiler
from hostfit.datafiles import digest
from hostfit.processes import run_command

from ... import inspection
from ...gemm.header import write_headers
from .. import CORE_FLAGS, CORE_INPUTS, CORE_SOURCES
from ..rules import RuleTable, Served

PRELOAD, SOURCES = "libhostfit_preload.so", Path(__file__).with_name("c")
INPUTS = [SOURCES, *CORE_INPUTS, Path(__file__)]

_OWN_SOURCES = (
    "interpose.c",
    "bare.S",
    "route.c",
    "binding.c",
    "loading.c",
    "duplicate.c",
    "flags.c",
)
_SERVES_NOTHING = """#include "product.h"
int serve(const struct product *x, const struct team *team) { (void)x, (void)team; return 0; }
"""


def build_tracer(compiler: Compiler, cache: Path) -> Path:
    path = _cached(compiler, cache) / "libhostfit_trace.so"
    if not path.exists():
        with _beside(path) as folder:
            (folder / "nothing.c").write_text(_SERVES_NOTHING)
            _link(compiler, folder, (), [_common_part(compiler, cache), "nothing.c"], path)
    return path


def build_preload(
    compiler: Compiler, served: Iterable[Served], server: Path, path: Path, cache: Path
) -> None:
    """Serve these calls with `server`, an archive that defines what `product.h` declares."""
    with _beside(path) as folder:
        _link(compiler, folder, served, [_common_part(compiler, cache), server.absolute()], path)


def _cached(compiler: Compiler, cache: Path) -> Path:
    return cache.absolute() / digest([compiler, INPUTS])[:16]


def _common_part(compiler: Compiler, cache: Path) -> Path:
    """Return one object with all that every interposer has, which takes seconds to compile."""
    path = _cached(compiler, cache) / "interposer.o"
    if not path.exists():
        sources = [*CORE_SOURCES, *(SOURCES / name for name in _OWN_SOURCES)]
        sources += [inspection.FOLDER / name for name in inspection.SOURCES]
        with _beside(path) as folder:
            _compile(compiler, folder, [*sources, "-r", "-nostdlib"], path)
    return path


def _link(
    compiler: Compiler, folder: Path, served: Iterable[Served], inputs: Sequence[object], path: Path
) -> None:
    (folder / "served.h").write_text(served_header(served))
    linking = ["-shared", "-Wl,-z,nodelete", "-ldl", "-Wl,--as-needed", "-lm"]
    _compile(compiler, folder, [SOURCES / "serving.c", *inputs, *linking], path)


def _compile(compiler: Compiler, folder: Path, words: Sequence[object], path: Path) -> None:
    write_headers(folder)
    run_command([*compiler.command, *CORE_FLAGS, *map(str, words), "-o", path.name], cwd=folder)
    (folder / path.name).replace(path)


@contextlib.contextmanager
def _beside(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent.absolute()) as folder:
        yield Path(folder)


def served_header(served: Iterable[Served]) -> str:
    boxes, starts, in_use, bits = RuleTable.of(served)
    rows = [_braced([_braced(box[:3]), _braced(box[3:6]), *box[6:]]) for box in boxes]
    return (
        f"enum {{ VARYING_IN_USE = {in_use}, BUCKET_BITS = {bits} }};\n"
        f"static const struct box boxes[] = {_braced(rows or ['{.kind = -1}'])};\n"
        f"static const uint32_t starts[] = {_braced(starts)};\n"
    )


def _braced(values: Iterable[object]) -> str:
    return "{" + ", ".join(map(str, values)) + "}"
