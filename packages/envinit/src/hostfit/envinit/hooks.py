"""A *hook* is code that runs at the start of the user's own Python, as its `sitecustomize`.

hostfit never imports one. It uses only the standard library, and keeps to the syntax of Python 3.6.
"""

from pathlib import Path

from hostfit.datafiles import write_text

CHAIN = Path(__file__).with_name("hook_chain.py")


def write_hook(source: Path, folder: Path) -> Path:
    """Make a folder for PYTHONPATH, and return it."""
    write_text(folder / "sitecustomize.py", f"{source.read_text()}\n\n{CHAIN.read_text()}")
    write_text(folder / "__pycache__", "")  # so that Python cannot add files to a profile
    return folder
