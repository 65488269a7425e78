"""Exchanges two folders in one step. Python's `os` has no call for that."""

import ctypes
import errno
import os
import sys

_FROM_WORKING_FOLDER = -100  # Linux's AT_FDCWD.
_EXCHANGE = 2  # Linux's RENAME_EXCHANGE, and macOS's RENAME_SWAP.


def exchange(first: str, second: str) -> None:
    """Give each path the other's content. Raises `OSError`, also where that is unsupported, as on NFS."""
    library = ctypes.CDLL(None, use_errno=True) if os.name == "posix" else None
    one, other = os.fsencode(first), os.fsencode(second)
    if sys.platform == "darwin" and library is not None:
        failed = library.renamex_np(one, other, _EXCHANGE)
    elif library is not None and hasattr(library, "renameat2"):
        failed = library.renameat2(_FROM_WORKING_FOLDER, one, _FROM_WORKING_FOLDER, other, _EXCHANGE)
    else:
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
    if failed:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
