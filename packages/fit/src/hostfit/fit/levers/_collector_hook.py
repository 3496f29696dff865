"""hostfit's hook, which puts off Python's full collections while modules are being imported.

Imports make many objects that all stay alive, so those collections find nothing. The young
generations are collected as ever. The first full collection after the imports comes at most one
usual interval later, and takes this hook's changes back. Thresholds of the program's own stay.
"""

import gc
import sys


class _Postponer:
    """A finder that finds nothing. It only hears of each import."""

    def __init__(self) -> None:
        self._usual = self._set = gc.get_threshold()
        self._seen = {""}

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        # An import that fails may be tried again in a loop, for ever.
        if name not in self._seen and gc.get_threshold() == self._set:
            self._seen.add(name)
            if self._restore not in gc.callbacks:
                gc.callbacks.append(self._restore)
            self._change(gc.get_count()[2] + self._usual[2])

    def _restore(self, phase: str, facts: "dict[str, int]") -> None:
        if phase == "stop" and facts["generation"] == 2:
            if gc.get_threshold()[2] == self._set[2]:
                self._change(self._usual[2])
            if gc.callbacks[-1] == self._restore:  # otherwise the next one would lose its turn
                gc.callbacks.pop()

    def _change(self, oldest: int) -> None:
        gc.set_threshold(*gc.get_threshold()[:2], oldest)
        self._set = (*self._usual[:2], oldest)


if sys.implementation.name == "cpython" and gc.get_threshold()[2]:
    sys.meta_path.insert(0, _Postponer())
