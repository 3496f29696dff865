"""A *wrapper* is a project's own macro that declares a flag through one that hostfit knows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .tokens import Token, spelling, tokens

# glog keeps its wrappers in a private header, which is seldom among the files to import.
_GLOG = "".join(
    f'#define GLOG_DEFINE_{kind}(n, v, h) DEFINE_{kind}(n, EnvTo{reader}("GLOG_" #n, v), h)\n'
    for kind, reader in {
        "bool": "Bool",
        "int32": "Int",
        "uint32": "UInt",
        "string": "String",
    }.items()
)
_DECLARING = re.compile(r"\w*DEFINE_\w+|ABSL_(RETIRED_)?FLAG")


@dataclass(frozen=True)
class Definition:
    parameters: tuple[str, ...]
    body: tuple[Token, ...]

    def expanded(self, arguments: Sequence[list[Token]], call: Token) -> list[Token] | None:
        """Return the body for some arguments, with `#` and `##` applied, or None if they misfit."""
        if len(arguments) != len(self.parameters):
            return None
        given = dict(zip(self.parameters, arguments, strict=True))
        result: list[Token] = []
        hashes = 0
        for token in self.body:
            if token.text == "#":
                hashes += 1
                continue
            own = token._replace(line=call.line, condition=call.condition)
            run = given.get(token.text, [own])
            if hashes == 1:
                text = re.sub(r'(["\\])', r"\\\1", spelling(run))
                run = [own._replace(kind="string", text=f'"{text}"')]
            elif hashes == 2 and result and run:
                left = result.pop()
                run = [left._replace(text=left.text + run[0].text), *run[1:]]
            result += run
            hashes = 0
        return result


class Wrappers:
    """The macros with parameters that some files define, as far as they may declare flags."""

    def __init__(self) -> None:
        self._defined: dict[str, dict[str, Definition]] = {}  # by name, and then by their text
        self._built_in = dict(_definitions(_GLOG))

    def read(self, text: str) -> None:
        """Raises ValueError past a limit."""
        if "define" in text and ("DEFINE_" in text or "ABSL_" in text):
            for name, each in _definitions(text):
                key = " ".join([*each.parameters, *(token.text for token in each.body)])
                self._defined.setdefault(name, {})[key] = each

    def names(self) -> set[str]:
        """Return those whose body leads to a macro that is named as if it declared flags."""
        used = {
            name: {token.text for each in definitions.values() for token in each.body}
            for name, definitions in self._defined.items()
        }
        found = {name for name, words in used.items() if any(map(_DECLARING.fullmatch, words))}
        while more := {name for name, words in used.items() if words & found} - found:
            found |= more
        return found

    def definitions(self, name: str) -> list[Definition]:
        """There are several where an `#if` chooses among them."""
        return (
            [self._built_in[name]]
            if name in self._built_in
            else [*self._defined.get(name, {}).values()]
        )


def _definitions(text: str) -> Iterator[tuple[str, Definition]]:
    directives: list[list[Token]] = []
    for _ in tokens(text, directives.append):
        pass
    for words in directives:
        texts = [each.text for each in words]
        if texts[0] == "define" and texts[2:3] == ["("] and not words[2].spaced and ")" in texts:
            end = texts.index(")")
            parameters = tuple(each for each in texts[3:end] if each != ",")
            yield texts[1], Definition(parameters, tuple(words[end + 1 :]))
