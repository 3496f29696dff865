"""Splits C++ into tokens. Comments and directives are left out, and `#if` becomes a condition."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

MAX_NESTING = 200
MAX_LINE = 2 << 20  # with its continuations

_TOKEN = re.compile(
    r"""(?P<newline>\n)
    | (?P<space>[^\S\n]+|\\\n)
    | (?P<comment>//[^\n]*(?:(?<=\\)\n[^\n]*)*|/\*.*?(?:\*/|\Z))
    | (?P<raw>(?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\(.*?(?:\)(?P=fence)"|\Z))
    | (?P<string>(?:u8|[uUL])?"[^"\\\n]*(?:\\.[^"\\\n]*)*"?)
    | (?P<character>'(?:\\.|[^'\\\n]){1,10}')
    | (?P<number>\.?[0-9](?:[eEpP][+-]|'?[\w.])*)
    | (?P<name>\w+)
    | (?P<mark>::|.)""",
    re.VERBOSE | re.DOTALL,
)


class Token(NamedTuple):
    kind: str
    text: str
    line: int
    spaced: bool  # whether space came before it
    condition: str  # under which it is compiled; empty for always


def tokens(text: str, on_directive: Callable[[list[Token]], None] | None = None) -> Iterator[Token]:
    """Yield the tokens that some build compiles. Raises ValueError past a limit.

    `on_directive` gets the tokens after each `#` that starts a line.
    """
    if re.search(rf"(?m)^.{{{MAX_LINE + 1}}}", text.replace("\\\n", "")):
        raise ValueError(f"a line is longer than the limit of {MAX_LINE >> 20} MiB")
    branches = _Branches()
    line, spaced, at_start = 1, False, True
    directive: list[Token] | None = None
    for match in _TOKEN.finditer(text + "\n"):
        kind, word = match.lastgroup or "", match[0]
        if kind == "newline":
            if directive:
                branches.follow(directive)
                if on_directive and not branches.is_dead:
                    on_directive(directive)
            directive, spaced, at_start = None, True, True
        elif kind in ("space", "comment"):
            spaced = True
        else:
            token = Token(kind, word, line, spaced, branches.condition)
            if at_start and word == "#":
                directive = []
            elif directive is not None:
                directive.append(token)
            elif not branches.is_dead:
                yield token
            spaced = at_start = False
        line += word.count("\n")


def spelling(run: list[Token]) -> str:
    """Return the source text of some tokens, on one line and without comments."""
    return "".join(f" {token.text}" if token.spaced else token.text for token in run).strip()


class _Branches:
    """The enclosing `#if` blocks. Each is the tests of its branches so far; the last is taken."""

    def __init__(self) -> None:
        self._blocks: list[list[str]] = []
        self._previous = ""
        self.condition, self.is_dead = "", False

    def follow(self, directive: list[Token]) -> None:
        word, rest, blocks = directive[0].text, spelling(directive[1:]), self._blocks
        test = f"!{rest}" if word.endswith("ndef") else rest if word != "else" else "1"
        if word in ("if", "ifdef", "ifndef"):
            blocks.append([test])
        elif blocks and word in ("elif", "elifdef", "elifndef", "else"):
            blocks[-1].append(test)
        elif blocks and word == "endif":
            blocks.pop()
        elif blocks and word == "define" and self._previous == f"!{rest.removesuffix(' 1')}":
            blocks[-1] = ["1"]  # an include guard
        if sum(map(len, blocks)) > MAX_NESTING:
            raise ValueError(
                f"line {directive[0].line}: past the limit of {MAX_NESTING} #if branches"
            )
        self._previous = test if word == "ifndef" else ""
        terms = [term for block in blocks for term in (*map(_negated, block[:-1]), block[-1])]
        self.is_dead = "0" in terms or "false" in terms
        terms = [term for term in terms if term not in ("1", "true")]
        self.condition = " && ".join(f"({t})" if "||" in t and len(terms) > 1 else t for t in terms)


def _negated(test: str) -> str:
    constants = {"0": "1", "false": "1", "1": "0", "true": "0"}
    if re.fullmatch(r"!?(\w+|defined ?\(\w+\))", test):
        return constants.get(test) or (test[1:] if test.startswith("!") else f"!{test}")
    return f"!({test})"
