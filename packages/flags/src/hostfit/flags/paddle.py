"""The command lines of Paddle's own parser and of Paddle-Lite."""

from collections.abc import Sequence

from .assignments import Assignments, Origin, Source
from .problems import Level

_HERE = Source(Origin.COMMAND_LINE)


def parse_paddle(assignments: Assignments, args: Sequence[str]) -> list[str]:
    """Paddle takes `--name=value` and `--name value`. It has no other arguments, and no files."""
    words = iter(args)
    for word in filter(None, words):
        name, equals, text = word[2 if word.startswith("--") else 1 :].partition("=")
        if not word.startswith("-") or not name or (equals and not text):
            message = f"Paddle takes only --name=value and --name value, not {word!r}"
            assignments.report(Level.ERROR, "bad_argument", None, _HERE, message)
            continue
        if not equals and name in ("help", "h"):
            assignments.wants_help = True
            assignments.report(
                Level.NOTE, "report", name, _HERE, "the program prints its help and ends"
            )
            continue
        value = text if equals else next(words, None)
        if value and value.startswith('"'):  # a quoted value runs on over the next words
            value = value[1:]
            while value is not None and not value.endswith('"'):
                value = None if (more := next(words, None)) is None else f"{value} {more}"
            value = value and value[:-1]
        if value is None:
            message = f"{word} lacks its value or a closing quote. Paddle has no bare switches"
            assignments.report(Level.ERROR, "missing_value", name, _HERE, message)
        elif name in ("fromenv", "tryfromenv"):
            for entry in value.removesuffix(",").split(",") if value else ():
                _read_variable(assignments, entry, required=name == "fromenv")
        else:
            _set(assignments, name, value, _HERE)
    return []


def parse_paddle_lite(assignments: Assignments, args: Sequence[str]) -> list[str]:
    for word in args:
        name = word.lstrip("-").partition("=")[0]
        if word.startswith("-") and name in assignments.flags:
            message = f"{word} does nothing. Set the variable {assignments.flags[name].env or name}"
            assignments.report(Level.WARNING, "ignored", name, _HERE, message)
    return list(args)


def _read_variable(assignments: Assignments, name: str, *, required: bool) -> None:
    variable = f"FLAGS_{name}"
    assignments.variables.add(variable)
    if variable in assignments.environ:
        _set(assignments, name, assignments.environ[variable], Source(Origin.FROMENV, variable))
    elif required:
        assignments.report(Level.ERROR, "env_missing", name, _HERE, f"{variable} is not set")


def _set(assignments: Assignments, name: str, text: str, source: Source) -> None:
    if name in assignments.flags:
        assignments.assign(assignments.flags[name], text, source)
    else:
        message = f"there is no flag {name!r}{assignments.guess(name)}"
        assignments.report(Level.ERROR, "unknown_flag", name, source, message)
