"""How the `flags.*` tasks show resolved values."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hostfit.datafiles import counted
from hostfit.flags import Resolution, as_data

from ..output import printable

_WIDEST_VALUE = 24


def as_report(resolved: Resolution, names: Iterable[str]) -> dict[str, Any]:
    return {
        "catalog": resolved.catalog.name,
        "dialect": resolved.catalog.dialect,
        "flags": as_data(resolved, names),
        "args": resolved.args,
        "problems": resolved.problems,
    }


def print_values(resolved: Resolution, names: Iterable[str]) -> None:
    rows = [
        (name, _shown(each), printable(each["place"] or each["source"]), printable(each["help"]))
        for name, each in as_data(resolved, names).items()
    ]
    if not rows:
        print("Every flag has its default.")
        return
    rows.insert(0, ("flag", "value", "source", "help"))
    name_width = max(len(row[0]) for row in rows)
    value_width = min(_WIDEST_VALUE, max(len(row[1]) for row in rows))
    source_width = min(_WIDEST_VALUE, max(len(row[2]) for row in rows))
    columns = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    for name, value, source, help in rows:
        start = f"{name:<{name_width}}  {value:<{value_width}}  {source:<{source_width}}  "
        if len(start + help) <= columns:
            print((start + help).rstrip())
        else:
            print(
                start.rstrip(), textwrap.indent(textwrap.fill(help, columns - 4), "    "), sep="\n"
            )
    if resolved.args:
        print(f"\nArguments left: {list(resolved.args)}")


def _shown(flag: dict[str, Any]) -> str:
    value = flag["value"]
    if value is None:
        return printable(f"unknown: {flag['expression']}") if flag["expression"] else "-"
    if flag["type"] == "string":
        return value if value.isprintable() and value and value == value.strip() else repr(value)
    return str(value).lower()


def what_was_examined(examined: Mapping[str, Sequence[str]]) -> str:
    def listed(names: Sequence[str], noun: str) -> str:
        shown = ", ".join([*names[:6], *(["..."] if names[6:] else [])])
        return f"{counted(len(names), noun)} ({shown})" if names else f"no {noun}s"

    return (
        f"Examined {listed(examined['variables'], 'variable')}, "
        f"{listed(examined['flagfiles'], 'flag file')} and "
        f"{counted(len(examined['args']), 'argument')}, "
        f"with the catalogues for {', '.join(examined['catalogs'])}."
    )
