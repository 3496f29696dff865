"""Loads hostfit's extension into the PyTorch that was just imported, with the rules beside this."""

import ctypes
import json
import os
import subprocess
import sys

import torch

FOLDER, TORCH = os.path.dirname(__file__), os.path.dirname(os.path.realpath(torch.__file__))


def build_extension(builder: "list[str]") -> str:
    """Only `tune.trace` does this, as it cannot know the PyTorch beforehand."""
    # `python -m` imports from where it starts, so that must not be the user's folder.
    made = subprocess.run(
        [*builder, TORCH], cwd=FOLDER, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    )
    if made.returncode:
        raise ValueError(os.fsdecode(made.stdout))
    return os.fsdecode(made.stdout)


def require(wanted: "dict[str, object]") -> None:
    """Another build may lay its objects out differently, so the extension must not be loaded."""
    if torch.__version__.strip() != wanted["version"]:
        raise ValueError(f"the profile was made for PyTorch {wanted['version']}. Run `fit` again")
    size = os.path.getsize(os.path.join(TORCH, "lib", "libtorch_cpu.so"))
    if [torch.version.git_version, size] != [wanted["commit"], wanted["bytes"]]:
        raise ValueError("the profile was made for another build of it. Run `fit` again")


def load() -> None:
    with open(os.path.join(FOLDER, "rules.json"), encoding="utf-8") as file:
        rules = json.load(file)
    if rules.get("builder"):
        extension = ctypes.CDLL(build_extension(rules["builder"]))
    else:
        require(rules["torch"])
        extension = ctypes.CDLL(os.path.join(FOLDER, "libhostfit_torch.so"))
    boxes, starts, *shape = rules["table"]
    numbers = (ctypes.c_int32 * (10 * len(boxes)))(*(each for box in boxes for each in box))
    extension.hostfit_torch_serve(numbers, (ctypes.c_uint32 * len(starts))(*starts), *shape)
    for fingerprint, code, error, checksum in rules["layers"]:
        extension.hostfit_torch_copy(
            ctypes.c_int64(fingerprint), code, ctypes.c_double(error), ctypes.c_int64(checksum)
        )
    kernels = rules["kernels"] and os.fsencode(os.path.join(FOLDER, rules["kernels"]))
    extension.hostfit_torch_start.restype = ctypes.c_char_p
    purposes = (ctypes.c_bool(rules["purpose"] == each) for each in ("scan", "record"))
    fault = extension.hostfit_torch_start(kernels, os.fsencode(sys.executable), *purposes)
    if fault:
        raise ValueError(os.fsdecode(fault))


try:
    load()
except Exception as error:  # whatever it is, the program must go on
    if sys.stderr:
        print(f"hostfit: PyTorch {torch.__version__} is left as it is: {error}.", file=sys.stderr)
