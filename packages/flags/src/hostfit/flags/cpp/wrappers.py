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
# A name may end in a bare _, to which the type is pasted.
_DECLARING = re.compile(
    r"\w*DEFINE_([A-Z]+_)*(bool|u?int(32|64)|double|string|)|ABSL_(RETIRED_)?FLAG"
)
_REST = "__VA_ARGS__"


@dataclass(frozen=True)
class Definition:
    parameters: tuple[str, ...]
    body: tuple[Token, ...]

    def expanded(self, arguments: Sequence[list[Token]], call: Token) -> list[Token] | None:
        """Return the body for some arguments, with `#` and `##` applied, or None if they misfit."""
        if self.parameters[-1:] == (_REST,):
            fixed = len(self.parameters) - 1
            comma = call._replace(kind="mark", text=",")
            rest = [token for each in arguments[fixed:] for token in (comma, *each)]
            arguments = [*arguments[:fixed], rest[1:]]
        elif not self.parameters and not any(arguments):
            arguments = []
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
        for name, each in _definitions(text) if "define" in text else ():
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
        built_in = [self._built_in[name]] if name in self._built_in else []
        return [*self._defined.get(name, {}).values()] or built_in


def _definitions(text: str) -> Iterator[tuple[str, Definition]]:
    directives: list[list[Token]] = []
    for _ in tokens(text, directives.append):
        pass
    for words in directives:
        texts = [each.text for each in words]
        if texts[0] != "define" or len(texts) < 3:
            continue
        if texts[2] == "(" and not words[2].spaced and ")" in texts:
            end = texts.index(")")
            parameters = "".join(texts[3:end]).replace("...", _REST).split(",")
            yield texts[1], Definition(tuple(filter(None, parameters)), tuple(words[end + 1 :]))
        elif len(texts) == 3 and words[2].kind == "name":  # it gives a macro a second name
            yield texts[1], Definition((_REST,), (words[2], *tokens(f"({_REST})")))
