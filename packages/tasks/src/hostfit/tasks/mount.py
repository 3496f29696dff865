"""The one task class, which gives each command to invoke, and the collection of them all."""

import contextlib
from collections.abc import Iterator
from typing import Any

from invoke.collection import Collection
from invoke.exceptions import Exit
from invoke.parser.argument import Argument
from invoke.tasks import Task

from .command import Command, Stop, split_command_line
from .commands import COMMANDS
from .options import Kind, Option
from .words import Given, Parsed, asks_for_help


class CommandTask(Task[Any]):
    def __init__(self, command: Command) -> None:
        self.command = command
        self._typed: list[Parsed] = []  # each time that the command line names it

        def body(context: Any, **values: Any) -> None:
            self._execute(values, is_dry=context.config.run.dry)

        body.__doc__, body.__name__ = command.run.__doc__, command.run.__name__
        name = command.name.rpartition(".")[2]
        super().__init__(body, name=name, positional=[], auto_shortflags=False)

    def __eq__(self, other: object) -> bool:
        return self is other  # invoke compares the bodies' code, which all commands share

    def __hash__(self) -> int:
        return hash(self.command.name)

    def get_arguments(self, ignore_unknown_help: bool | None = None) -> list[Argument]:
        # Invoke calls this just before it parses, and offers no other hook to a mounted task.
        words = split_command_line()[0]
        with _as_exit():
            self._typed = [
                self.command.parse(words[at + 1 :], wants_help=asks_for_help(words))
                for at, word in enumerate(words)
                if f".{word}".endswith(f".{self.command.name}") and self._is_a_task(words, at)
            ]
        return [argument for each in self.command.options for argument in self._arguments(each)]

    def _is_a_task(self, words: list[str], at: int) -> bool:
        """A name with no dot, such as `fit`, may also be a value for an earlier task of ours."""
        earlier = [each for each in range(at) if words[each] in COMMANDS]
        if "." in self.command.name or not earlier:
            return True
        spare = COMMANDS[words[earlier[-1]]].parse(words[earlier[-1] + 1 :]).spare
        return len(words) - len(spare) <= at

    def _arguments(self, option: Option) -> list[Argument]:
        if option.kind is Kind.REST:
            return []
        if option.positional:
            # Invoke wants a fixed number of them, so it is told how many were typed.
            typed = self._typed[0].values.get(option.name) if self._typed else None
            if typed is None and not option.is_required:
                return [Argument(option.name, positional=False)]
            more = range(2, len(typed) + 1) if isinstance(typed, list) else ()
            names = [option.name, *(f"{option.name}{number}" for number in more)]
            return [Argument(name, positional=True) for name in names]
        kinds = {Kind.SWITCH: (bool, False), Kind.MANY: (list, None)}
        kind, default = kinds.get(option.kind, (str, None))  # typed later, with a better message
        names = [option.flag[2:], *option.short]
        attr_name = option.name if "_" in option.name else None
        return [
            Argument(names=names, kind=kind, default=default, help=option.help, attr_name=attr_name)
        ]

    def _execute(self, values: dict[str, Any], *, is_dry: bool) -> None:
        given: dict[str, Given] = {}
        for option in self.command.options:
            value = values.get(option.name)
            if option.kind is Kind.MANY and value:
                many = [values[key] for key in values if key.rstrip("0123456789") == option.name]
                given[option.name] = [
                    str(each) for each in (value if isinstance(value, list | tuple) else many)
                ]
            elif value is not None and value is not False and value != []:
                given[option.name] = True if value is True else str(value)
        # Invoke forgets the order of options, which decides between rivals such as -j and -t.
        order = next((each.values for each in self._typed if each.values == given), given)
        with _as_exit():
            self.command.execute(self._dry(order) if is_dry else order, split_command_line()[1])

    def _dry(self, given: dict[str, Given]) -> dict[str, Given]:
        """Invoke's own --dry promises that nothing happens."""
        names = [each.name for each in self.command.options]
        if switch := next((each for each in ("plan", "debug") if each in names), None):
            return given | {switch: True}
        if "command" in names or "out" in given:
            raise Stop(f"{self.command.name}: it has no plan to show, so it cannot take --dry", 2)
        return given


@contextlib.contextmanager
def _as_exit() -> Iterator[None]:
    try:
        yield
    except Stop as stop:
        raise Exit(stop.message or None, stop.status) from None


namespace = Collection("hostfit")
for name, each in COMMANDS.items():
    if (noun := name.rpartition(".")[0]) and noun not in namespace.collections:
        namespace.add_collection(Collection(noun))
    (namespace.collections[noun] if noun else namespace).add_task(CommandTask(each))
