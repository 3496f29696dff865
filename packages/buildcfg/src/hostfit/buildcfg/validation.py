"""Checks the user's names and values. CMake would accept any, and then ignore them."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from hostfit.datafiles import nearest, suggestion

from .dry_run import DryRun
from .options import Option
from .prerequisites import Problem
from .profiles import Profile
from .request import Value
from .sources import Tree
from .tool import CMake, are_equal, is_boolean

_BUILD_TYPES = ("Debug", "Release", "RelWithDebInfo", "MinSizeRel")


def config_values(dry_run: DryRun) -> dict[str, Value]:
    """Return the plain variables that a config.cmake sets. They hide the cache's."""
    return {
        call.args[0]: Value(";".join(call.args[1:]), dry_run.where(call))
        for call in dry_run.named("set")
        if os.path.basename(call.file) == "config.cmake" and "CACHE" not in call.args
    }


@dataclass(frozen=True)
class Validation:
    dry_run: DryRun
    tree: Tree
    cmake: CMake
    profile: Profile
    options: Mapping[str, Option]

    def of_users(self, settings: Mapping[str, str]) -> Iterator[Problem]:
        for name, value in settings.items():
            option = self.options.get(name)
            choices = option.choices if option else ()
            if name == "CMAKE_BUILD_TYPE" and not choices and value not in _BUILD_TYPES:
                # A project may have a type of its own, but CMake takes `release` for Release.
                is_own = value.lower() not in map(str.lower, _BUILD_TYPES) and self.tree.mentions(
                    value
                )
                choices = () if is_own else _BUILD_TYPES
            if not option and not self._is_read(name):
                near = nearest(name, [*dict.fromkeys([*self.options, *self._cmake_names(name)])])
                remedy = (
                    f"Did you mean {' or '.join(near)}?" if near else "build.options lists them."
                )
                yield Problem(f"The project has no option {name}.", remedy, "name", name)
            elif choices and not any(are_equal(value, each) for each in choices):
                yield Problem(
                    f"{name} cannot be {value!r}.", suggestion(value, choices), "value", name
                )
            elif (
                option
                and option.type == "BOOL"
                and is_boolean(option.default or "0")
                and not is_boolean(value)
            ):
                yield Problem(f"{name} cannot be {value!r}.", "Write ON or OFF.", "value", name)

    def of_effects(self, values: Mapping[str, Value]) -> Iterator[Problem]:
        """Name each value that would be passed, and then not be the one that counts."""
        hiding = config_values(self.dry_run)
        for name, given in values.items():
            option = self.options.get(name)
            if name in hiding and not are_equal(hiding[name].value, given.value):
                theirs = hiding[name]
                cause = f"{theirs.source} sets {name} to {theirs.value}, which beats {given.value}."
                yield Problem(cause, "Take that line out, or make the two agree.", "value", name)
            elif option and not option.settable and not are_equal(option.value or "", given.value):
                if option.condition:
                    cause = f"{name} has no effect unless {option.condition.replace(';', ' and ')}."
                    yield Problem(cause, f"Switch that on too, or leave {name} out.", "value", name)
                elif given.source == "--set":
                    cause = f"{option.where} forces {name} to {option.value}."
                    yield Problem(cause, f"Leave {name} out.", "value", name)
        for name in hiding.keys() & self.profile.cache_only:
            if name not in values or not are_equal(hiding[name].value, values[name].value):
                cause = f"{hiding[name].source} sets {name}, which is too late for it to work."
                remedy = f"Take that line out, and give --set {name}={hiding[name].value}."
                yield Problem(cause, remedy, "value", name)

    def _cmake_names(self, typed: str) -> list[str]:
        names = self.cmake.variables if typed[:3].upper() == "CMA" else []
        return [n.replace("<LANG>", each) for n in names for each in ("C", "CXX", "CUDA", "HIP")]

    def _is_read(self, name: str) -> bool:
        entry = self.dry_run.cache.get(name)
        if (entry and entry.type != "UNINITIALIZED") or self.cmake.has_variable(name):
            return True
        if re.fullmatch("CMAKE_INSTALL_[A-Z]+DIR", name):
            return True  # install() reads these, though CMake's list of variables lacks them
        packages = (c.args[0] for c in self.dry_run.calls if c.command == "find_package" and c.args)
        is_a_finders = name.lower().startswith(tuple(f"{each.lower()}_" for each in packages))
        return is_a_finders or self.tree.mentions(name)
