"""Image features of a video's frames, cached on disk."""

import hashlib
import json
import math
import os
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file
from tqdm import tqdm

from kinelm.data.image_models import DEFAULT_IMAGE_MODEL, load_image_model
from kinelm.errors import KineLMError
from kinelm.files import staged
from kinelm.records import Stream, Video

#: Part of every cache key. Raise it when the same video and model would give other features.
_VERSION = 1
_BATCH = 16


def video_features(
    video: Video, image_model: str = DEFAULT_IMAGE_MODEL, rate: float = 2.0, cache: bool = True
) -> Stream:
    """(T, C) float32 unit-length features of `rate` frames a second, timed from the video's start.

    Features of a file are kept under $KINELM_CACHE, or else in the user's cache folder, by its content,
    the model and the rate. A cache that is damaged or cannot be written only costs time.
    """
    if not cache or video.path is None:
        return _compute(video, image_model, rate)
    entry = _entry(video.path, image_model, rate)
    with suppress(OSError, SafetensorError):
        return Stream(**load_file(entry))
    stream = _compute(video, image_model, rate)
    with suppress(OSError, SafetensorError), staged(entry) as scratch:
        save_file({"time": stream.time, "values": stream.values}, scratch)
    return stream


def _entry(path: Path, image_model: str, rate: float) -> Path:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(json.dumps([_VERSION, image_model, float(rate)]).encode())
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "kinelm")
    return Path(os.environ.get("KINELM_CACHE") or usual, "video", f"{digest.hexdigest()[:32]}.safetensors")


def _compute(video: Video, image_model: str, rate: float) -> Stream:
    model = load_image_model(image_model)
    expected = math.ceil(video.duration * rate) if video.duration and 0 < rate < math.inf else None
    shown = tqdm(video.frames(rate), "Video", expected, leave=False, unit="frame", delay=2)
    frames = ((time, model.resize(image)) for time, image in shown)
    times: list[float] = []
    values = []
    while batch := list(islice(frames, _BATCH)):
        times += [time for time, _ in batch]
        values.append(model([image for _, image in batch])[0])
    if not times:
        raise KineLMError(f"{video.name} holds no frames.")
    return Stream(np.array(times), np.concatenate(values, dtype=np.float32))
