"""Reads the words after a task's name, before invoke does.

Invoke takes `--help` or a mistyped option as a missing positional argument, accepts its own core
flags in silence, and reports every other mistake with "No idea what ... is".
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .options import Kind, Option

Given = bool | str | list[str]


class WrongCall(Exception):
    exit_status = 2


class Parsed(NamedTuple):
    values: dict[str, Given]  # in the order in which each was last typed
    spare: Sequence[str]  # from the first word that is not this task's; it may name the next


def typed(option: Option, given: Given) -> Any:
    """Return an option's text as its declared type."""
    return as_type(option.annotation, given, option.value if option.positional else option.flag)


def as_type(annotation: Any, given: Given, label: str) -> Any:
    from hostfit.flags import SettingsError, convert

    try:
        return convert(annotation, given, label)
    except SettingsError as error:
        raise WrongCall(str(error)) from error


def need_command(task: str, words: Sequence[str]) -> None:
    if not words:
        raise WrongCall(f"the command is missing. Put it last: {task} -- python app.py")


def asks_for_help(words: Sequence[str]) -> bool:
    return not {"-h", "--help"}.isdisjoint(words)


def parse_words(words: Sequence[str], options: list[Option]) -> Parsed:
    """Raises WrongCall for a mistake."""
    named = [each for each in options if each.kind is not Kind.REST]
    flags = {spelling: each for each in named for spelling in each.spellings}
    values: dict[str, Given] = {}
    ahead = list(words)
    while ahead:
        if ahead[0].startswith("-") and ahead[0] != "-":
            for flag, value in _split(ahead.pop(0), flags):
                option = flags.get(flag) or _refuse_unknown(flag, flags)
                if value is not None and option.kind is Kind.SWITCH:
                    raise WrongCall(f"{option.flag} takes no value")
                if value is None and option.kind is not Kind.SWITCH:
                    value = ahead.pop(0) if ahead else "--"
                    if value.startswith("--") or value in flags:
                        raise WrongCall(
                            f"{option.flag} needs a value: {option.flag} {option.value}"
                        )
                _store(values, option, value)
            continue
        open_ = (
            o for o in options if o.positional and (o.name not in values or o.kind is Kind.MANY)
        )
        if not (argument := next(open_, None)):
            break
        _store(values, argument, ahead.pop(0))
    for each in options:
        if each.is_required and each.name not in values:
            raise WrongCall(f"{each.value} is missing. {each.help}")
    return Parsed(values, ahead)


def _store(values: dict[str, Given], option: Option, text: str | None) -> None:
    earlier = values.pop(option.name, None)
    if text is None:
        values[option.name] = True
    elif option.kind is Kind.MANY:
        values[option.name] = [*(earlier if isinstance(earlier, list) else ()), text]
    elif earlier is None:
        values[option.name] = text
    else:
        raise WrongCall(f"{option.flag} is given twice")


def _split(word: str, flags: dict[str, Option]) -> Iterator[tuple[str, str | None]]:
    """Yield the flags in one word with their values, as invoke reads `-s1087` and `-jg`."""
    flag, equals, value = word.partition("=")
    if equals or word.startswith("--") or len(word) == 2 or f"-{word}" in flags:
        yield flag, value if equals else None
    elif word[:2] in flags and flags[word[:2]].kind is not Kind.SWITCH:
        yield word[:2], word[2:]
    else:
        yield from ((f"-{letter}", None) for letter in word[1:])


def _refuse_unknown(flag: str, flags: dict[str, Option]) -> Option:
    from hostfit.flags import suggestion

    known = [each for each in flags if each.startswith("--") and not flags[each].positional]
    raise WrongCall(f"unknown option {flag}. {suggestion(flag, known)}")
