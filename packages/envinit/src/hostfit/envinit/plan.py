"""A *plan* is a list of changes to environment variables. Making one changes nothing."""

import enum
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace


class EnvError(Exception):
    """Something that was asked for cannot be set up."""

    exit_status = 1


class NoToolkit(EnvError):
    pass


class Action(enum.Enum):
    DEFAULT = "default"  # set it, unless the user has. An empty variable counts as not set.
    SET = "set"
    PREPEND = "prepend"  # put an entry first in a list such as PATH
    APPEND = "append"
    SKIP = "skip"  # leave it alone, for the reason given


@dataclass(frozen=True)
class Change:
    action: Action
    name: str
    value: str
    reason: str
    yields_to: str = ""  # a variable that this one would override, if the user sets it later

    def __post_init__(self) -> None:
        if self.action is not Action.SKIP and not is_name(self.name):
            raise EnvError(f"{self.name!r} cannot be the name of a variable")
        if "\0" in self.value or (self.is_entry and entries(self.name, self.value) != [self.value]):
            raise EnvError(f"{self.name} cannot hold the entry {self.value!r}")

    @property
    def is_entry(self) -> bool:
        return self.action in (Action.PREPEND, Action.APPEND)

    def result(self, current: str | None) -> str | None:
        """Return what the variable holds after this change."""
        if self.action is Action.SKIP:
            return current
        if not current or self.action is Action.SET:
            return self.value
        present = entries(self.name, current)
        if self.action is Action.DEFAULT or self.value in present:
            return current
        if self.action is Action.APPEND:
            return f"{current}:{self.value}"
        # An entry such as a glibc tunable is `key=value`, and the user's own value stays.
        key, equals, _ = self.value.partition("=")
        is_taken = equals and "/" not in key and any(each.startswith(f"{key}=") for each in present)
        return current if is_taken else f"{self.value}:{current}"


@dataclass(frozen=True)
class Plan:
    changes: tuple[Change, ...] = ()
    warnings: tuple[str, ...] = ()
    cpus: frozenset[int] = frozenset()  # to confine a command to; none means no pinning
    nodes: frozenset[int] = frozenset()  # to take its memory from

    def __add__(self, other: "Plan") -> "Plan":
        changes, warnings = self.changes + other.changes, self.warnings + other.warnings
        return Plan(changes, warnings, self.cpus | other.cpus, self.nodes | other.nodes)

    def forced(self) -> "Plan":
        """Return the plan with its values winning over the user's. No list is wiped."""

        def force(change: Change) -> Change:
            if change.action is Action.PREPEND and change.name == "GLIBC_TUNABLES":
                return replace(change, action=Action.APPEND)  # the last one counts
            return replace(change, action=Action.SET) if change.action is Action.DEFAULT else change

        return replace(self, changes=tuple(map(force, self.changes)))

    def applied_to(self, environ: Mapping[str, str]) -> dict[str, str]:
        """Return a changed copy of an environment, with no record for undoing it."""
        result = dict(environ)
        for change in self.changes:
            if (value := change.result(result.get(change.name))) is not None:
                result[change.name] = value
        return result


def skipped(name: str, reason: str) -> Plan:
    return Plan((Change(Action.SKIP, name, "", reason),))


def additions(name: str, old: Sequence[str], new: Sequence[str], reason: str) -> list[Change]:
    """Return the changes that put a list's new entries before and after its old ones."""
    first_old = next((at for at, entry in enumerate(new) if entry in old), len(new))
    sides = (Action.PREPEND, new[:first_old][::-1]), (Action.APPEND, new[first_old:])
    return [
        Change(how, name, each, reason) for how, side in sides for each in side if each not in old
    ]


def is_name(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text))


def separators(name: str) -> str:
    return ": " if name == "LD_PRELOAD" else ":"


def entries(name: str, text: str) -> list[str]:
    return [entry for entry in re.split(f"[{separators(name)}]", text) if entry]
