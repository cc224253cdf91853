"""Gives freed memory back to the system. No torch is loaded.

glibc keeps it, apart for each thread. With a camera, that grows to as much as the buffers.
"""

import ctypes
import platform
import time

MIN_SECONDS_BETWEEN = 1  # what was given back costs page faults when it is used again


class HeapTrimmer:
    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
        self._due_at = 0.0

    def trim_if_due(self) -> None:
        if self._libc and time.monotonic() >= self._due_at:
            self._libc.malloc_trim(0)
            self._due_at = time.monotonic() + MIN_SECONDS_BETWEEN
