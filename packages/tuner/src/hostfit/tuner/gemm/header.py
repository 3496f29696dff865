"""Writes the headers between whoever makes a product and whoever serves it, with the types."""

import shutil
from pathlib import Path

from .numbers import Number, Types

FOLDER = Path(__file__).parent
_FILLED_IN, _COPIED = ("product.h", "hostfit_gemm.h"), ("size_table.h", "attention.h")
SOURCES = [FOLDER / name for name in (*_FILLED_IN, *_COPIED, "numbers.py")]


def write_headers(folder: Path) -> None:
    traits = (each.traits for each in Number)
    rows = (f"{{{each.bytes}, {each.rounding}, {each.least}, {each.code}}}" for each in traits)
    lines = [
        f"enum number {{ {', '.join(each.name for each in Number)} }};",
        f"static const struct traits traits[] = {{{', '.join(rows)}}};",
    ]
    for number in Number:
        names = ", ".join(each.name for each in Types.of(number))
        lines.append(f"#define TYPES_OF_{number.traits.c_name} ((struct types){{{names}}})")
    public = (each for each in Number if each.traits.sums is Number.F32)
    types = ", ".join(f"HOSTFIT_{each.name} = {each.traits.code}" for each in public)
    for name in _FILLED_IN:
        text = (FOLDER / name).read_text()
        (folder / name).write_text(
            text.replace("@NUMBERS@", "\n".join(lines)).replace("@TYPES@", types)
        )
    for name in _COPIED:
        shutil.copyfile(FOLDER / name, folder / name)


def code_of(types: Types) -> int:
    """The same as its namesake in `product.h`."""
    a, b, c, sums = map(list(Number).index, types)
    return a << 12 | b << 8 | c << 4 | sums
