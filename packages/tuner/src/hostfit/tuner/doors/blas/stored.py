"""Reads a built preload library, without loading it."""

import re
import struct
from pathlib import Path

from ...errors import TunerError
from ..rules import Served, served_in
from .build import PRELOAD

_BOX = struct.Struct("<10i")  # as in core/rules.h
_SECTION, _SYMBOL = struct.Struct("<IIQQQQIIQQ"), struct.Struct("<IBBHQQ")  # of a 64-bit ELF file
_SYMBOL_TABLE = 2
_REVISION = b"hostfit preload, revision "


def keeps_a_ledger(preloads: str) -> bool:
    """Tell whether one in LD_PRELOAD does. Those of 0.2.0 and earlier know only an older ledger."""
    paths = (Path(each) for each in re.split("[: ]", preloads) if each.endswith(PRELOAD))
    return any(not each.is_file() or _REVISION in each.read_bytes() for each in paths)


def served_by(library: Path) -> list[Served]:
    try:
        return [*served_in(_BOX.iter_unpack(_object_in(library.read_bytes(), b"boxes")))]
    except (struct.error, LookupError, ValueError) as error:
        raise TunerError(f"{library} is stripped or damaged, and lists no sizes") from error


def _object_in(elf: bytes, name: bytes) -> bytes:
    (start,), (count,) = struct.unpack_from("<Q", elf, 0x28), struct.unpack_from("<H", elf, 0x3C)
    sections = [_SECTION.unpack_from(elf, start + at * _SECTION.size) for at in range(count)]
    for _, kind, _, _, offset, size, link, *_ in sections:
        table = elf[offset : offset + size] if kind == _SYMBOL_TABLE else b""
        for at_name, _, _, section, address, length in _SYMBOL.iter_unpack(table):
            if elf.startswith(name + b"\0", sections[link][4] + at_name):
                _, _, _, section_address, section_offset, *_ = sections[section]
                return elf[address - section_address + section_offset :][:length]
    raise LookupError(name)
