"""What this machine offers."""

import ctypes
import os
import platform
from pathlib import Path

import psutil

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def hold_to_core(pid: int, index: int) -> None:
    """Keep a new process on one usable core, so that its threads do not disturb another's."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(pid, [sorted(os.sched_getaffinity(0))[index]])


def available_memory() -> int:
    """Bytes that this process may still take, inside a container too."""
    available = psutil.virtual_memory().available
    limit = Path("/sys/fs/cgroup/memory.max")
    if limit.exists() and (text := limit.read_text().strip()).isdigit():
        return min(available, int(text) - psutil.Process().memory_info().rss)
    return available


def cpu_has_bfloat16() -> bool:
    info = Path("/proc/cpuinfo")
    return info.exists() and not {"avx512_bf16", "amx_bf16"}.isdisjoint(info.read_text().split())


def prefer_onednn() -> None:
    """Call this before TensorFlow is imported, and only for work in batches.

    TensorFlow leaves oneDNN off without AVX-512. There it makes updates 1.5 times as fast, but a
    convolution of a single sample many times slower.
    """
    if platform.machine() in ("x86_64", "AMD64"):
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


def keep_freed_memory() -> None:
    """Stop glibc from returning large blocks, which each update would then fault in afresh."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 512 << 20)
