"""Asks the CUDA driver for its devices, as only it knows what masks and MIG leave of them.

The driver cannot be unloaded, and breaks fork, so this file runs as a program of its own.
"""

import ctypes
import json
import subprocess
import sys
import uuid
from typing import NamedTuple

_PROCESSORS, _MAJOR, _MINOR = 16, 75, 76  # of CUdevice_attribute


class Device(NamedTuple):
    uuid: str
    name: str
    architecture: int
    processors: int
    cuda: int  # the newest major version that its driver runs


def visible_devices() -> tuple[list[Device], str]:
    """Return them, and why there are none if that is so."""
    try:
        command = [sys.executable, "-I", "-S", __file__]
        asked = subprocess.run(command, capture_output=True, text=True, timeout=120)
    except subprocess.TimeoutExpired:
        return [], "the driver does not answer"
    devices = [Device(*each) for each in json.loads(asked.stdout)] if not asked.returncode else []
    return devices, asked.stderr.strip().split("\n")[-1] or "the driver shows no device"


def _ask() -> list[Device]:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        sys.exit("NVIDIA's driver, libcuda.so.1, is not installed")

    def call(name: str, *arguments: object) -> None:
        if status := getattr(driver, name)(*arguments):
            sys.exit(f"{name} returned the driver's error {status}")

    def number(name: str, *arguments: object) -> int:
        call(name, ctypes.byref(value := ctypes.c_int()), *arguments)
        return value.value

    call("cuInit", 0)
    devices, cuda = [], number("cuDriverGetVersion") // 1000
    for device in (number("cuDeviceGet", at) for at in range(number("cuDeviceGetCount"))):
        call("cuDeviceGetName", name := ctypes.create_string_buffer(256), 256, device)
        call("cuDeviceGetUuid_v2", own := ctypes.create_string_buffer(16), device)
        processors, major, minor = (
            number("cuDeviceGetAttribute", each, device) for each in (_PROCESSORS, _MAJOR, _MINOR)
        )
        label = f"{'MIG' if b' MIG ' in name.value else 'GPU'}-{uuid.UUID(bytes=own.raw)}"
        devices.append(Device(label, name.value.decode(), 10 * major + minor, processors, cuda))
    return devices


if __name__ == "__main__":
    print(json.dumps(_ask()))
