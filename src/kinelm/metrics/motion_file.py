"""Reads any program's `motion.npz`, and the `result.json` beside it."""

import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kinelm.errors import KineLMError
from kinelm.geometry.skeleton import JOINTS, NAMES

#: Unpacked size of one file: over ten hours at 90 Hz.
MAX_BYTES = 2**32
_SHAPES = {"joints": "(T, 23, 3)", "rotations": "(T, 23, 4)", "future_joints": "(modes, F, 23, 3)"}
_THIGH = [NAMES.index("L_UpperLeg"), NAMES.index("L_LowerLeg")]


@dataclass
class MotionFile:
    """A prediction in its input's own axes and clock, as `Prediction.save` writes it. None where it has none."""

    path: Path
    time: np.ndarray | None = None
    joints: np.ndarray | None = None
    rotations: np.ndarray | None = None
    future_time: np.ndarray | None = None
    future_joints: np.ndarray | None = None
    past_text: str | None = None
    future_text: list[str] | None = None


def read_motion_file(path: Path) -> MotionFile:
    """The file's past, its futures, or both. Whatever could not be scored is refused."""
    arrays = _arrays(path)
    if not arrays.keys() & {"joints", "future_joints"}:
        raise KineLMError(f"{path} has neither `joints` nor `future_joints`, so there is nothing to score.")
    for name, shape in _SHAPES.items():
        if name in arrays:
            _check(path, arrays, name, shape)
    texts = _texts(path.with_name("result.json")) if path.stem == "motion" else {}
    found: dict[str, Any] = texts | arrays
    return MotionFile(path, **found)


def _arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as zipped:
            if sum(info.file_size for info in zipped.infolist()) > MAX_BYTES:
                raise KineLMError(f"{path}: files of up to {MAX_BYTES >> 30} GB unpacked are read. Split it.")
        with np.load(path, allow_pickle=False) as file:
            return {
                name: file[name].astype(np.float64)
                for name in ("time", "future_time", *_SHAPES)
                if name in file
            }
    except KineLMError:
        raise
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise KineLMError(
            f"{path} is not a whole .npz file of plain number arrays ({error}). Write it with numpy.savez."
        ) from error


def _check(path: Path, arrays: dict[str, np.ndarray], name: str, shape: str) -> None:
    values, clock = arrays[name], "future_time" if name == "future_joints" else "time"
    time = arrays.get(clock)
    if time is None or time.ndim != 1 or len(time) < 2 or not (np.diff(time) > 0).all():
        raise KineLMError(f"{path}: `{name}` needs `{clock}`: at least two increasing times in seconds.")
    wanted = (len(time), JOINTS, int(shape[-2]))
    if values.shape[-3:] != wanted or values.ndim != shape.count(",") + 1 or not values.size:
        raise KineLMError(f"{path}: `{name}` has shape {values.shape}. Give {shape}, for {len(time)} times.")
    if not (np.isfinite(values).all() and np.isfinite(time).all()):
        raise KineLMError(
            f"{path}: `{name}` or `{clock}` holds values that are not finite. Fill or cut them."
        )
    thigh = np.median(np.linalg.norm(np.diff(values[..., _THIGH, :], axis=-2), axis=-1))
    if name != "rotations" and not 0.1 < thigh < 1:
        raise KineLMError(
            f"{path}: the thigh in `{name}` is {thigh:.3g} long. Give metres, with joints in KineLM's order."
        )


def _texts(path: Path) -> dict:
    if not path.exists():
        return {}
    try:
        result = json.loads(path.read_bytes())
        past, futures = result.get("past_text"), result.get("future_text") or None
    except (ValueError, AttributeError) as error:
        raise KineLMError(f"{path} is not a JSON object ({error}). Mend it or remove it.") from error
    listed = futures is None or (isinstance(futures, list) and all(isinstance(text, str) for text in futures))
    if not listed or not isinstance(past, str | None):
        raise KineLMError(f"{path}: `past_text` must be a sentence, and `future_text` a list of them.")
    return {"past_text": past, "future_text": futures}
