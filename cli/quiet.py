"""Keeping the log lines of TensorFlow and the emulator out of the terminal."""

import logging
import os
import sys
import warnings


def silence_libraries() -> None:
    """Set `KST_DEBUG=1` to see them."""
    if os.environ.get("KST_DEBUG"):
        return
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    # Native code writes to descriptor 2 whatever its log level, so Python moves to a copy of it.
    sys.stderr = os.fdopen(os.dup(2), "w", 1, sys.stderr.encoding, "backslashreplace")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
