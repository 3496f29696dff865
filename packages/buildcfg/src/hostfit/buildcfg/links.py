"""Finds what a project links but does not have. CMake would leave that to the end of the build."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hostfit.processes import BuildError

from .dry_run import DryRun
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
    dry_run: DryRun, wanted: Sequence[str], folders: Sequence[str]
) -> dict[str, Call]:
    """Return each missing library, imported target or NOTFOUND value, with the call naming it."""
    items = dict(_linked_items(dry_run, wanted))
    bare = {item: item.removeprefix("-l") for item in items if _is_bare(item)}
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda name: _links(name, dry_run, folders), bare.values())
        absent = {item for item, is_found in zip(bare, found, strict=True) if not is_found}
    return {
        bare.get(item, item): call
        for item, call in items.items()
        if item in absent
        or "::" in item
        or item.endswith("-NOTFOUND")
        or (item[0] == "/" and _is_absent(Path(item), dry_run))
    }


def _is_absent(path: Path, dry_run: DryRun) -> bool:
    return not path.is_relative_to(dry_run.folder) and not os.path.exists(
        dry_run.sandbox.seen(path)
    )


def _is_bare(item: str) -> bool:
    return bool(re.fullmatch(r"(-l)?\w[\w.+-]*", item)) and not item.endswith("-NOTFOUND")


def _linked_items(dry_run: DryRun, wanted: Sequence[str]) -> Iterator[tuple[str, Call]]:
    """Yield what the wanted targets, or a default build's, link through any chain of targets."""
    made = [c for c in dry_run.calls if c.command in ("add_library", "add_executable") and c.args]
    targets = {call.args[0] for call in made}
    excluded = tuple(
        os.path.normpath(os.path.join(call.folder, call.args[0])) + "/"
        for call in dry_run.named("add_subdirectory")
        if "EXCLUDE_FROM_ALL" in call.args
    )
    edges: dict[str, list[tuple[str, Call]]] = {}
    for call in made:
        if call.args[1:2] == ["ALIAS"]:
            edges.setdefault(call.args[0], []).append((call.args[-1], call))
    for call in dry_run.named("target_link_libraries", "link_libraries"):
        owner = call.args[0] if call.command.startswith("target") else ""
        # A generator expression is decided later, and may be spread over several words.
        words = _without_expressions(";".join(call.words[bool(owner) :])).split(";")
        edges.setdefault(owner, []).extend((w, call) for w in words if w and w not in _KEYWORDS)
    ahead = [""] + [
        call.args[0]
        for call in made
        if dry_run.is_in_project(call) and _NOT_BUILT.isdisjoint(call.args)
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


def _links(name: str, dry_run: DryRun, folders: Sequence[str]) -> bool:
    """Ask the project's own compiler. Without one, nothing can be said against the library."""
    cache = dry_run.cache
    compilers = (cache.get(f"CMAKE_{language}_COMPILER") for language in ("CXX", "C"))
    compiler = next((each.value for each in compilers if each and os.path.exists(each.value)), None)
    if not compiler:
        return True
    flags = [f"-L{folder}" for folder in folders]
    for call in dry_run.named("link_directories", "target_link_directories"):
        flags += [f"-L{os.path.join(call.folder, word)}" for word in call.words]
    texts = [entry.value for key, entry in cache.items() if re.fullmatch(r"CMAKE_\w+_FLAGS", key)]
    calls = dry_run.named("target_link_libraries", "target_link_options", "add_link_options")
    flags += [word for call in calls for word in call.words if word.startswith("-L")]
    try:
        flags += [
            w for text in texts for w in shlex.split(text) if w.startswith(("-L", "--sysroot"))
        ]
        library = f"-l:{name}" if re.search(r"\.(a|so)\b", name) else f"-l{name}"
        output = dry_run.folder / f"link-{name}"
        flags = [f"-L{dry_run.sandbox.seen(Path(w[2:]))}" if w[:3] == "-L/" else w for w in flags]
        dry_run.sandbox.run([compiler, "-shared", *flags, library, "-o", output])
    except (BuildError, ValueError) as error:
        return not re.search(r"cannot find|unable to find|not found", str(error))
    return True
