"""hostfit's hook for PyTorch. It waits for `import torch`, and then runs `load.py` beside it.

Every Python compiles this file at its start, so it holds nothing else.
"""

import os
import sys


class _TorchFinder:
    def __init__(self) -> None:
        self._loader = os.path.join(os.path.dirname(os.path.abspath(__file__)), "load.py")
        self._is_done = False

    def find_spec(self, name: str, path: None = None, target: None = None) -> object:
        if name != "torch" or self._is_done:
            return None
        import importlib.util

        self._is_done = True  # so that the search passes this finder by
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_done = False
        if spec and hasattr(spec.loader, "exec_module"):
            self._follow(spec.loader)
        return spec

    def _follow(self, loader: object) -> None:
        """The loader stays the same object, as programs may ask for its type."""
        usual = loader.exec_module  # type: ignore[attr-defined]

        def exec_module(module: object) -> None:
            usual(module)
            if module is sys.modules.get("torch") and not self._is_done:
                self._is_done = True
                with open(self._loader, "rb") as file:
                    exec(compile(file.read(), self._loader, "exec"), {"__file__": self._loader})

        loader.exec_module = exec_module  # type: ignore[attr-defined]


sys.meta_path.insert(0, _TorchFinder())  # type: ignore[arg-type]
