"""Cuts a logic file into pieces of text, and joins pieces again.

A large file has 145,000 lines, and a merge touches a few hundred. Cutting at line starts is far
quicker than parsing, and a piece that is not touched keeps its bytes. It relies on the layout that
PyYAML writes, as Tensile's tools do: elements start with `- ` in column 0, and the items of an
element with `  - `. A file in any other layout is first rewritten in this one.
"""

import functools
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from hostfit.datafiles import SettingsError, parse_yaml

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_BaseDumper: Any = getattr(yaml, "CSafeDumper", yaml.SafeDumper)

_ENTRY = re.compile(r"\n    (?=\w)")
_BLOCK_MAPPING = re.compile(r"  - \w+:")
_SIMPLE_ENTRY = re.compile(r"([A-Za-z_]\w{3,80}): (0|-?[1-9]\d{0,17}|true|false)")
_HEAD = re.compile(r"(?:(?:#.*|---|%.*)?[ \t]*\n){0,10000}")
_ANCHOR = re.compile(r": &([\w-]+) (\[[^\[\]\n&*]{0,200}\])\n")
_ALIAS = re.compile(r": \*([\w-]+)\n")
_ANCHOR_OR_ALIAS = re.compile(r": ([&*])([\w-]+)")
_NOT_TEXT = ("true", "false", "null")
_DUMPED: dict[tuple[str, str], str] = {}
_SHORT = 64 << 10
_SHALLOW = 500  # a text with no more collections than this cannot exhaust libyaml's stack


class _Dumper(_BaseDumper):  # type: ignore[misc]
    def ignore_aliases(self, data: object) -> bool:
        return True


def dump(value: object) -> str:
    """Return YAML as Tensile writes it: sorted keys, and innermost collections on one line."""
    return str(yaml.dump(value, Dumper=_Dumper, default_flow_style=None))


def load(text: str, anchors: Mapping[str, str], where: str) -> Any:
    """Parse a piece, whose aliases may point into other pieces."""
    text = _without_aliases(text, anchors)
    if len(text) > _SHORT or "*" in text or sum(map(text.count, ("[", "{", "- ", "? "))) > _SHALLOW:
        parse_yaml(text, where)  # refuses too many values, deep nesting and alias bombs
    return yaml.load(text, Loader=_Loader)


def _without_aliases(text: str, anchors: Mapping[str, str]) -> str:
    if not anchors:
        return text
    return _ALIAS.sub(lambda alias: f": {anchors.get(alias[1], '*' + alias[1])}\n", text)


def load_mapping(text: str, anchors: Mapping[str, str]) -> dict[str, Any] | None:
    """Parse an item key by key, as solutions share most of their lines. None if that fails."""
    if not _BLOCK_MAPPING.match(text):
        return None
    try:
        return dict(map(_entry, _ENTRY.split(_without_aliases(text, anchors)[4:-1])))
    except (yaml.YAMLError, SettingsError, ValueError, AttributeError):
        return None


@functools.lru_cache(maxsize=1 << 14)
def _entry(text: str) -> tuple[str, Any]:
    if (simple := _SIMPLE_ENTRY.fullmatch(text)) and simple[1].lower() not in _NOT_TEXT:
        value = simple[2]
        return simple[1], value == "true" if value.isalpha() else int(value)
    ((key, value),) = load(f"    {text}\n", {}, "").items()
    return key, value


def mapping_item(values: Mapping[str, Any]) -> str:
    """Return what `item` would, but key by key."""
    if not all(isinstance(key, str) for key in values) or "ProblemType" not in values:
        return item(values)
    lines = []
    for key in sorted(values):
        if (memo := (key, repr(values[key]))) not in _DUMPED:
            # With a mapping beside it, the entry is written as in a whole solution.
            text = item({key: values[key], "~": {}})
            _DUMPED[memo] = "    " + text[4 : text.rindex("    '~'")]
        lines.append(_DUMPED[memo])
    return "  - " + "".join(lines)[4:]


def first_elements(text: str, count: int) -> str:
    """Return the first elements from the start of a file. Raises ValueError if it is too short."""
    elements = _split("\n" + text, "\n- ", 0)
    if len(elements) <= count + 1:
        raise ValueError("too few elements")
    return "".join(elements[1 : count + 1])


def cut(text: str, lists: Sequence[int]) -> tuple[str, list[str], dict[str, str]] | None:
    """Return the leading comments, the elements and the anchors; None for another layout.

    The elements at the positions in `lists` must be ready for `items`.
    """
    head = _HEAD.match(text)
    start = head.end() if head else 0
    if not text.startswith("- ", start) or "\r" in text:
        return None
    elements = _split(text, "\n- ", start)
    elements[-1] = elements[-1].removesuffix("\n") + "\n"
    tables = (elements[at] for at in lists if at < len(elements))
    if not all(each.startswith("- - ") or _is_empty(each) for each in tables):
        return None
    anchors = dict(_ANCHOR.findall(text)) if "&" in text else {}
    aliases = _ALIAS.findall(text) if "*" in text else []
    simple = (text.count("&", start), text.count("*", start)) == (len(anchors), len(aliases))
    return (text[:start], elements, anchors) if simple and anchors.keys() >= {*aliases} else None


def comments(text: str) -> str:
    """Return the lines of comment that a file starts with."""
    return "".join(re.findall(r"(?m)^#.*\n", head[0] if (head := _HEAD.match(text)) else ""))


def items(element: str) -> list[str]:
    """Return each item of a list element, starting with `  - `."""
    if _is_empty(element):
        return []
    first, *others = _split(element, "\n  - ", 0)
    return [" " + first[1:], *others]


def _split(text: str, mark: str, start: int) -> list[str]:
    """Cut after the line end that each mark begins with."""
    starts = [start, *(each.start() + 1 for each in re.compile(mark).finditer(text, start))]
    return [text[at:end] for at, end in zip(starts, [*starts[1:], None], strict=True)]


def item(value: object) -> str:
    return textwrap.indent(dump([value]), "  ")


def join_items(pieces: Sequence[str], original: str) -> str:
    if pieces:
        return "".join(["-" + pieces[0][1:], *pieces[1:]])
    return original if _is_empty(original) else "- []\n"


def mend_aliases(text: str, anchors: Mapping[str, str]) -> str:
    """Spell out each alias whose anchor went with a piece that was removed."""
    defined = set()

    def mend(match: re.Match[str]) -> str:
        if match[1] == "&":
            defined.add(match[2])
        return match[0] if match[2] in defined else f": {anchors[match[2]]}"

    return _ANCHOR_OR_ALIAS.sub(mend, text) if anchors else text


def _is_empty(element: str) -> bool:
    return element.rstrip() in ("- []", "- null")
