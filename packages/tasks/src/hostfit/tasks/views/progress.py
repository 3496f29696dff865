"""A progress bar on standard error, or an occasional line where there is no terminal."""

import sys
import time
from typing import TypeVar

from hostfit.processes import Observer

Self = TypeVar("Self")
_QUIET_SECONDS = 15


class Progress(Observer):
    def __init__(self) -> None:
        self._bars = None
        if sys.stderr.isatty():  # rich is slow to import
            from rich import progress
            from rich.console import Console
            from rich.table import Column

            console = Console(
                stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True
            )
            detail = Column(ratio=1, no_wrap=True)
            bars = progress.Progress(
                progress.TextColumn("{task.description:<10}"),
                progress.BarColumn(24),
                progress.TimeElapsedColumn(),
                progress.TextColumn("{task.fields[text]}", markup=False, table_column=detail),
                console=console,
                expand=True,
                transient=True,
                refresh_per_second=4,  # drawing takes time from kernels that are being measured
            )
            self._bars = bars if console.is_interactive else None

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def started(self, stage: str) -> None:
        self.stop()
        self._title, self._said = stage, time.monotonic()
        if self._bars is not None:
            self._bars.start()
            self._task = self._bars.add_task(stage, total=None, text="")

    def progress(self, done: float, total: float, text: str) -> None:
        if self._bars is not None:
            self._bars.update(self._task, completed=done, total=total or None, text=text)
        elif time.monotonic() > self._said + _QUIET_SECONDS:
            self._said = time.monotonic()
            share = f"{min(1, done / total):.0%} " if total else ""
            self.say(f"{self._title:<10} ... {share}{text}")

    def notice(self, text: str) -> None:
        self.say(text, "yellow")

    def say(self, text: str, style: str | None = None) -> None:
        if self._bars is not None:
            self._bars.console.print(text, style=style)
        else:
            print(text, file=sys.stderr)

    def stop(self) -> None:
        if self._bars is not None and self._bars.live.is_started:
            for task in self._bars.task_ids:
                self._bars.remove_task(task)
            self._bars.stop()
