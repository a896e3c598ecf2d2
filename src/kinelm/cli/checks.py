"""Finds the mistakes in a command line that need no heavy import to be found."""

import math
import os
from pathlib import Path
from typing import Any

from kinelm import saving
from kinelm.errors import KineLMError

_ABOVE_ZERO = ("modes", "horizon", "devices", "weight")


def check(command: str, options: dict[str, Any]) -> None:
    """Every path but `out` is an input. `run` and `score` judge their further inputs and their output."""
    for name, value in options.items():
        paths = value if isinstance(value, list) else [value]
        missing = [path for path in paths if isinstance(path, Path) and not path.exists()]
        if name == "out":
            _check_writable(value, folder=command != "score")
        elif name in ("model", "evaluator") or (command, name) == ("export", "source"):
            saving.local(value)
        elif name in _ABOVE_ZERO and not 0 < value < math.inf:
            raise KineLMError(f"--{name} must be a number above zero, not {value}.")
        elif name == "rooms" and value < 0:
            raise KineLMError(f"--rooms must be at least 1, not {value}.")
        elif missing and (name != "inputs" or missing == paths):
            raise KineLMError(f"{missing[0]} cannot be read: there is no such file or folder.")


def _check_writable(out: Path, folder: bool) -> None:
    if folder and out.is_file():
        raise KineLMError(f"--out {out} is a file. Give a folder.")
    holder = next(path for path in (*[out] * folder, *out.absolute().parents) if path.exists())
    if not (holder.is_dir() and os.access(holder, os.W_OK)):
        raise KineLMError(f"--out {out}: {holder} is not a folder that you can write to. Choose another.")
