"""Finds what a project links but does not have. CMake would leave that to the end of the build."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from .commands import BuildError, run_command
from .survey import Survey
from .trace import Call

_KEYWORDS = {
    "PUBLIC",
    "PRIVATE",
    "INTERFACE",
    "LINK_PUBLIC",
    "LINK_PRIVATE",
    "general",
    "optimized",
}
_KEYWORDS |= {"debug", "LINK_INTERFACE_LIBRARIES"}
_NOT_BUILT = {"INTERFACE", "IMPORTED", "ALIAS", "EXCLUDE_FROM_ALL"}


def missing_links(
    survey: Survey, wanted: Sequence[str], folders: Sequence[str], environ: Mapping[str, str]
) -> dict[str, Call]:
    """Return each missing library, imported target or NOTFOUND value, with the call naming it."""
    items = dict(_linked_items(survey, wanted))
    bare = {item: item.removeprefix("-l") for item in items if _is_bare(item)}
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda name: _links(name, survey, folders, environ), bare.values())
        absent = {item for item, is_found in zip(bare, found, strict=True) if not is_found}
    return {
        bare.get(item, item): call
        for item, call in items.items()
        if item in absent
        or "::" in item
        or item.endswith("-NOTFOUND")
        or (item[0] == "/" and not os.path.exists(item) and not item.startswith(str(survey.folder)))
    }


def _is_bare(item: str) -> bool:
    return bool(re.fullmatch(r"(-l)?\w[\w.+-]*", item)) and not item.endswith("-NOTFOUND")


def _linked_items(survey: Survey, wanted: Sequence[str]) -> Iterator[tuple[str, Call]]:
    """Yield what the wanted targets, or a default build's, link through any chain of targets."""
    made = [c for c in survey.calls if c.command in ("add_library", "add_executable") and c.args]
    targets = {call.args[0] for call in made}
    excluded = tuple(
        os.path.normpath(os.path.join(call.folder, call.args[0])) + "/"
        for call in survey.named("add_subdirectory")
        if "EXCLUDE_FROM_ALL" in call.args
    )
    edges: dict[str, list[tuple[str, Call]]] = {}
    for call in made:
        if call.args[1:2] == ["ALIAS"]:
            edges.setdefault(call.args[0], []).append((call.args[-1], call))
    for call in survey.named("target_link_libraries", "link_libraries"):
        owner = call.args[0] if call.command.startswith("target") else ""
        # A generator expression is decided later, and may be spread over several words.
        words = _without_expressions(";".join(call.words[bool(owner) :])).split(";")
        edges.setdefault(owner, []).extend((w, call) for w in words if w and w not in _KEYWORDS)
    ahead = [""] + [
        call.args[0]
        for call in made
        if survey.is_in_project(call) and _NOT_BUILT.isdisjoint(call.args)
        if not f"{call.folder}/".startswith(excluded)
    ]
    if wanted and targets.issuperset(wanted):
        ahead = ["", *wanted]
    seen = set(ahead)
    while ahead:
        for item, call in edges.get(ahead.pop(), ()):
            if item not in seen:
                seen.add(item)
                if item in targets:
                    ahead.append(item)
                else:
                    yield item, call


def _without_expressions(text: str) -> str:
    while (shorter := re.sub(r"\$<[^<>]*>", "\0", text)) != text:
        text = shorter
    return re.sub(r"[^;]*\0[^;]*", "", text)


def _links(name: str, survey: Survey, folders: Sequence[str], environ: Mapping[str, str]) -> bool:
    """Ask the project's own compiler. Without one, nothing can be said against the library."""
    cache = survey.cache
    compilers = (cache.get(f"CMAKE_{language}_COMPILER") for language in ("CXX", "C"))
    compiler = next((each.value for each in compilers if each and os.path.exists(each.value)), None)
    if not compiler:
        return True
    flags = [f"-L{folder}" for folder in folders]
    for call in survey.named("link_directories", "target_link_directories"):
        flags += [f"-L{os.path.join(call.folder, word)}" for word in call.words]
    texts = [entry.value for key, entry in cache.items() if re.fullmatch(r"CMAKE_\w+_FLAGS", key)]
    calls = survey.named("target_link_libraries", "target_link_options", "add_link_options")
    flags += [word for call in calls for word in call.words if word.startswith("-L")]
    try:
        flags += [
            w for text in texts for w in shlex.split(text) if w.startswith(("-L", "--sysroot"))
        ]
        library = f"-l:{name}" if re.search(r"\.(a|so)\b", name) else f"-l{name}"
        output = survey.folder / f"link-{name}"
        run_command([compiler, "-shared", *flags, library, "-o", output], environ=environ)
    except (BuildError, ValueError) as error:
        return not re.search(r"cannot find|unable to find|not found", str(error))
    return True
