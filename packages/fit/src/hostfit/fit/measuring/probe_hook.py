"""hostfit's probe, for an observed run. It records each outermost import, and each full collection
during one, as a line with its start and its end."""

import gc
import os
import sys
import time


class _Probe:
    def __init__(self, path: str) -> None:
        self._path, self._depth, self._collection_start = path, 0, 0.0
        # The interpreter looks this function up by name for each module that is not yet loaded.
        machinery = sys.modules["_frozen_importlib"]
        self._find_and_load = machinery._find_and_load
        vars(machinery)["_find_and_load"] = self._import
        gc.callbacks.append(self._on_collection)

    def _import(self, *arguments: object) -> object:
        start = time.monotonic()
        self._depth += 1
        try:
            return self._find_and_load(*arguments)
        finally:
            self._depth -= 1
            if not self._depth:
                self._record("import", start)

    def _on_collection(self, phase: str, facts: "dict[str, int]") -> None:
        if facts["generation"] == 2 and self._depth:
            if phase == "start":
                self._collection_start = time.monotonic()
            else:
                self._record("collection", self._collection_start)

    def _record(self, kind: str, start: float) -> None:
        end = time.monotonic()
        if end - start > 0.001 and os.access(self._path, os.W_OK):
            with open(self._path, "ab") as file:
                file.write(f"{kind} {start} {end}\n".encode())


if "HOSTFIT_PROBE_SPANS" in os.environ:
    _Probe(os.environ["HOSTFIT_PROBE_SPANS"])
