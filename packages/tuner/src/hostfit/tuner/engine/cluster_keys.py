"""The file of Dask settings that makes a cluster the user's alone.

Dask runs any code that reaches a scheduler, a nanny or a worker. With these settings each of them
asks for the file's key. It holds the key itself and no path, so it works wherever it is copied.
"""

import importlib.util
import os
from pathlib import Path

import yaml

from hostfit.datafiles import private_file

from ..errors import TunerError

_HEAD = (
    "# The key of a Dask cluster, from hostfit's tune.keys. Whoever reads it can run code there.\n"
)
_PACKAGES = ("distributed", "cryptography")


def has_keys(path: Path) -> bool:
    """Raise TunerError if something else is there."""
    if not os.path.lexists(path):
        return False
    if path.is_file():
        with path.open(errors="replace") as file:
            if file.read(len(_HEAD)) == _HEAD:
                return True
    raise TunerError(f"{path} exists, and is not from tune.keys. Name another file.")


def write_keys(path: Path) -> None:
    """Keys that are there stay, as a running cluster may use them."""
    if not has_keys(path):
        text = _HEAD + yaml.safe_dump(_settings())
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(text)
    if private_file(path).stat().st_mode & 0o077:
        raise TunerError(
            f"others can read {path}, and its file system does not let that be changed. "
            "Delete it, and name a file elsewhere."
        )


def _settings() -> dict[str, object]:
    if missing := [name for name in _PACKAGES if not importlib.util.find_spec(name)]:
        raise TunerError(f"making keys needs more packages: pip install {' '.join(missing)}")
    from distributed import Security

    made = Security.temporary()  # type: ignore[no-untyped-call]
    pair = {"cert": made.tls_client_cert, "key": made.tls_client_key}
    tls = {"ca-file": made.tls_ca_file, **dict.fromkeys(("scheduler", "worker", "client"), pair)}
    # An HTTP port cannot be turned off, and asks for no key. Its usual pages show logs and tasks.
    no_pages: dict[str, object] = {"http": {"routes": []}}
    comm = {"require-encryption": True, "default-scheme": "tls", "tls": tls}
    return {"distributed": {"comm": comm, "scheduler": no_pages, "worker": no_pages}}
