"""System calls for which Python has no function."""

import ctypes
import os

_PR_SET_NO_NEW_PRIVS = 38


def call(function: str, *arguments: int | bytes | None) -> int:
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result = int(getattr(ctypes.CDLL(None, use_errno=True), function)(*words))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def forbid_new_privileges() -> None:
    """Without this, only root may restrict a thread. It also disarms sudo."""
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
