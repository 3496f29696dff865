# This follows each hook. It runs the sitecustomize that Python would have run without it.


def _run_the_hidden_one() -> None:
    import os
    import sys

    folder, ours = os.path.dirname(os.path.abspath(__file__)), sys.modules.pop("sitecustomize")
    sys.path[:] = [each for each in sys.path if os.path.abspath(each) != folder]
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


_run_the_hidden_one()
