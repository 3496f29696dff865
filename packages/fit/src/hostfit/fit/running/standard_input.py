"""Makes --input a file that each run can read from its start."""

import contextlib
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from hostfit.tuner import TunerError

from ..options import FitOptions

MOST_COPIED_BYTES = 1 << 30


@contextlib.contextmanager
def repeatable(options: FitOptions) -> Iterator[FitOptions]:
    """Give options with such a file. A pipe is read once, into a copy."""
    if not (path := options.input) or is_plain_file(path):
        yield options
        return
    with contextlib.ExitStack() as files:
        source = sys.stdin.buffer if str(path) == "-" else files.enter_context(path.open("rb"))
        copy = files.enter_context(tempfile.NamedTemporaryFile(prefix="hostfit-input-"))
        while piece := source.read(1 << 20):
            if copy.tell() + copy.write(piece) > MOST_COPIED_BYTES:
                limit = f"{MOST_COPIED_BYTES >> 30} GiB"
                raise TunerError(f"--input is a stream of more than {limit}. Give a plain file.")
        copy.flush()
        yield replace(options, input=Path(copy.name))


def is_plain_file(path: Path) -> bool:
    """A name such as /dev/stdin means another file in each process."""
    return (
        path.is_file()
        and not str(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
        and str(path) != "-"
    )
