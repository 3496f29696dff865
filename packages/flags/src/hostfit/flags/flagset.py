"""Flags for a Python program: declare them, parse the command line, and read typed values."""

import contextlib
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from functools import cached_property
from typing import Any, Generic, TypeVar

from hostfit.datafiles import suggestion

from .assignments import Assignments, Origin, Setting, Source
from .declarations import Catalog, Declaration, Facts
from .features import feature_set
from .problems import FlagsError, FlagWarning, Level, Problem
from .values import Type, Value, spell

T = TypeVar("T", bool, int, float, str)


class Flag(Generic[T]):
    """One flag. Its default and its variable are read when it is first needed."""

    def __init__(self, declaration: Declaration, owner: "FlagSet") -> None:
        self.declaration, self._owner = declaration, owner
        self._scoped: ContextVar[Setting] = ContextVar(declaration.name)

    @property
    def value(self) -> T:
        return (self._scoped.get(None) or self._setting).value  # type: ignore[return-value]

    @property
    def source(self) -> Source:
        return (self._scoped.get(None) or self._setting).source

    def set(self, value: T) -> None:
        """Change it for every thread, wherever no override is in force."""
        self._setting = self._checked(value, Origin.PROGRAM)

    @contextlib.contextmanager
    def override(self, value: T) -> Iterator[None]:
        """Change it for this thread or async task alone, and for the tasks that it starts."""
        token = self._scoped.set(self._checked(value, Origin.OVERRIDE))
        try:
            yield
        finally:
            self._scoped.reset(token)

    def __bool__(self) -> bool:
        raise TypeError(f"a flag has no truth value; read {self.declaration.name}.value")

    @cached_property
    def _setting(self) -> Setting:
        assignments, name = self._assignments(), self.declaration.name
        assignments.start(self._owner.facts)
        assignments.read_environment()
        assignments.finish()
        _raise_or_warn(assignments.problems)
        if assignments.settings[name].value is None:
            raise _refusal(name, "default", f"the default of {name} is unknown. Set it")
        return assignments.settings[name]

    def _assignments(self) -> Assignments:
        owner, name = self._owner, self.declaration.name
        catalog = replace(owner.catalog, declarations=(self.declaration,))
        assignments = Assignments(catalog, owner.features, owner.environ)
        if name not in assignments.flags:
            raise _refusal(name, "this build", assignments.why_unknown(name), "unknown_flag")
        return assignments

    def _checked(self, value: Value, origin: Origin) -> Setting:
        assignments, name = self._assignments(), self.declaration.name
        try:
            setting = Setting(self.declaration.type.checked(value), Source(origin))
        except ValueError as error:
            raise _refusal(name, origin.value, f"{name}: {error}") from error
        assignments.validate(self.declaration, value, setting.source)
        _raise_or_warn(assignments.problems)
        return setting


class FlagSet:
    """A program's flags: those of a catalogue, and those declared through the methods here.

    Each method takes `env`, `choices` and `needs`, and for numbers `minimum` and `maximum`. A
    default may be a function, for one that depends on the machine.
    """

    def __init__(
        self,
        catalog: Catalog | None = None,
        *,
        features: Iterable[str] = (),
        facts: Facts | None = None,
        environ: Mapping[str, str] | None = None,
    ) -> None:
        self.catalog = catalog or Catalog("flags")
        self.features, self.facts = feature_set(features), facts
        self.environ = os.environ if environ is None else environ
        self.wants_help = False
        declared = self.catalog.flags() | self.catalog.flags(self.features)
        self._flags: dict[str, Flag[Any]] = {name: Flag(declared[name], self) for name in declared}

    def get(self, name: str, kind: type[T]) -> Flag[T]:
        """Return a flag by name. `kind` is bool, int, float or str, and gives mypy its type."""
        flag = self._find(name)
        if flag.declaration.type.python is not kind:
            raise TypeError(f"{name} is a {flag.declaration.type.value}, not {kind.__name__}")
        return flag

    def parse(self, args: Sequence[str] | None = None, prog: str | None = None) -> list[str]:
        """Apply a command line, by default this process's, and return the other arguments.

        Raises FlagsError with every error, and then changes nothing. A mistyped variable and all
        else that gflags passes over gives a FlagWarning.
        """
        from .resolution import resolve

        resolved = resolve(
            self.catalog,
            sys.argv[1:] if args is None else args,
            environ=self.environ,
            prog=prog or sys.argv[0],
            features=self.features,
            facts=self.facts,
        )
        _raise_or_warn(resolved.problems)
        for name, setting in resolved.settings.items():
            flag = self._flags[name]
            is_new = setting.value is not None and "_setting" not in vars(flag)
            if is_new or setting.source.is_explicit:
                flag._setting = setting
        self.wants_help = resolved.wants_help
        return list(resolved.args)

    @contextlib.contextmanager
    def override(self, /, **values: Value) -> Iterator[None]:
        """Override several flags at once, as `Flag.override` does."""
        with contextlib.ExitStack() as stack:
            for name, value in values.items():
                stack.enter_context(self._find(name).override(value))
            yield

    def help_text(self) -> str:
        """Return what to print if `wants_help` is set after parsing."""
        lines = []
        for flag in self.catalog.flags(self.features).values():
            default = flag.default_for(self.facts)
            shown = "unknown" if default is None else spell(default) or "empty"
            facts = filter(None, (flag.type.value, flag.allowed, f"default {shown}", flag.env))
            lines += [f"--{flag.name} ({'; '.join(facts)})", f"    {flag.help}".rstrip()]
        return "\n".join(filter(None, lines))

    def _find(self, name: str) -> Flag[Any]:
        if name not in self._flags:
            message = f"there is no flag {name!r}. {suggestion(name, self._flags)}"
            raise _refusal(name, self.catalog.name, message, "unknown_flag")
        return self._flags[name]

    def _declare(self, declaration: Declaration) -> Flag[Any]:
        if declaration.name in self._flags:
            raise ValueError(f"{declaration.name} is declared twice")
        self.catalog = replace(self.catalog, declarations=(*self.catalog.declarations, declaration))
        self._flags[declaration.name] = Flag(declaration, self)
        return self._flags[declaration.name]

    def boolean(
        self,
        name: str,
        default: bool | Callable[[], bool],
        help: str,
        *,
        env: str | None = None,
        needs: str | None = None,
    ) -> Flag[bool]:
        return self._declare(Declaration(name, Type.BOOL, default, help, env, needs=needs))

    def string(
        self,
        name: str,
        default: str | Callable[[], str],
        help: str,
        *,
        env: str | None = None,
        choices: Iterable[str] = (),
        needs: str | None = None,
    ) -> Flag[str]:
        return self._declare(
            Declaration(name, Type.STRING, default, help, env, choices=(*choices,), needs=needs)
        )

    @property
    def int32(self) -> "_Numbers[int]":
        return _Numbers(self, Type.INT32)

    @property
    def int64(self) -> "_Numbers[int]":
        return _Numbers(self, Type.INT64)

    @property
    def uint32(self) -> "_Numbers[int]":
        return _Numbers(self, Type.UINT32)

    @property
    def uint64(self) -> "_Numbers[int]":
        return _Numbers(self, Type.UINT64)

    @property
    def double(self) -> "_Numbers[float]":
        return _Numbers(self, Type.DOUBLE)


N = TypeVar("N", int, float)


class _Numbers(Generic[N]):
    """Declares flags of one numeric type."""

    def __init__(self, owner: FlagSet, kind: Type) -> None:
        self._owner, self._kind = owner, kind

    def __call__(
        self,
        name: str,
        default: N | Callable[[], N],
        help: str,
        *,
        env: str | None = None,
        minimum: N | None = None,
        maximum: N | None = None,
        choices: Iterable[N] = (),
        needs: str | None = None,
    ) -> Flag[N]:
        return self._owner._declare(
            Declaration(name, self._kind, default, help, env, minimum, maximum, (*choices,), needs)
        )


def _refusal(name: str, where: str, message: str, kind: str = "bad_value") -> FlagsError:
    return FlagsError([Problem(Level.ERROR, kind, name, where, message)])


def _raise_or_warn(problems: Sequence[Problem]) -> None:
    for each in problems:
        if each.level is Level.WARNING:
            warnings.warn(f"{each.where}: {each.message}", FlagWarning, stacklevel=3)
    if errors := [each for each in problems if each.level is Level.ERROR]:
        raise FlagsError(errors)
