"""Aria's VRS files and RGB camera: timecode, frames and calibration."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import RigidTransform, Rotation

from kinelm.errors import KineLMError
from kinelm.geometry.cameras import Fisheye624
from kinelm.io.table import open_text
from kinelm.io.video import read_video
from kinelm.records.video import Video

_RGB_STREAM = "214-1"


def timecode(vrs: Path, seconds: np.ndarray) -> np.ndarray | None:
    """Increasing seconds on a device's own clock as timecode, or None if its VRS file holds no timecode."""
    provider = _open(vrs)
    marks = np.arange(np.floor(seconds[0]), seconds[-1] + 1)
    shared = np.array([provider.convert_from_device_time_to_timecode_ns(int(mark * 1e9)) for mark in marks])
    return None if (shared == -1).any() else seconds + np.interp(seconds, marks, shared / 1e9 - marks)


def read_rgb(path: Path) -> tuple[Video, float]:
    """Upright fisheye frames from a VRS file or its preview MP4, and the first one's time on the device."""
    if path.suffix.lower() != ".vrs":
        return _read_preview(path)
    provider = _open(path)
    from projectaria_tools.core.sensor_data import TimeDomain

    streams = [stream for stream in provider.get_all_streams() if str(stream) == _RGB_STREAM]
    stamps = np.array(provider.get_timestamps_ns(streams[0], TimeDomain.DEVICE_TIME) if streams else []) / 1e9
    if not len(stamps):
        raise KineLMError(f"{path}: holds no RGB frames. Download the head's data.vrs.")

    def pixels(index: int) -> np.ndarray:
        image = provider.get_image_data_by_index(streams[0], index)[0]
        if not image.is_valid():
            raise KineLMError(f"{path}: RGB frame {index} is damaged. Download the file again.")
        return np.rot90(image.to_numpy_array(), -1).copy()

    def decode() -> Iterator[tuple[float, Any]]:
        return ((stamp - stamps[0], partial(pixels, index)) for index, stamp in enumerate(stamps))

    return Video(decode, str(path), stamps[-1] - stamps[0]), stamps[0]


def read_rgb_camera(path: Path) -> tuple[Fisheye624, RigidTransform]:
    """The upright RGB camera and its camera-to-device pose, from line 1 of online_calibration.jsonl."""
    with open_text(path) as file:
        line = file.readline()
    try:
        (camera,) = (c for c in json.loads(line)["CameraCalibrations"] if c["Label"] == "camera-rgb")
        real, vector = camera["T_Device_Camera"]["UnitQuaternion"]
        rotation = Rotation.from_quat([*vector, real])
        pose = RigidTransform.from_components(camera["T_Device_Camera"]["Translation"], rotation)
        return Fisheye624.aria_rgb(camera["Projection"]["Params"]), pose
    except (KeyError, TypeError, ValueError) as error:
        raise KineLMError(f"{path}, line 1: has no calibration of camera-rgb ({error}).") from error


def _read_preview(path: Path) -> tuple[Video, float]:
    import av

    video = read_video(path)
    with av.open(str(path.absolute()), options={"protocol_whitelist": "file"}) as container:
        stamps = np.array(re.findall(r"\d+", container.metadata.get("description", "")), float) / 1e9
        count = container.streams.video[0].frames
    if not len(stamps) or abs(len(stamps) - count) > 1:
        raise KineLMError(
            f"{path}: its description tag lists {len(stamps)} device times for {count} frames, so they "
            "cannot be placed. Download the head's data.vrs."
        )

    def decode() -> Iterator[tuple[float, Any]]:
        return ((at - stamps[0], pixels) for at, (_, pixels) in zip(stamps, video.decode(), strict=False))

    return replace(video, decode=decode, path=None), stamps[0]


def _open(vrs: Path) -> Any:
    try:
        from projectaria_tools.core.data_provider import create_vrs_data_provider
    except ImportError as error:
        raise KineLMError(f"{vrs}: reading VRS files needs `pip install 'kinelm[aria]'`.") from error
    # The library prints a line for every stream, and has no setting to stop it.
    saved = os.dup(2)
    try:
        with open(os.devnull, "w") as null:
            os.dup2(null.fileno(), 2)
        provider = create_vrs_data_provider(str(vrs))
    except RuntimeError:
        provider = None
    finally:
        os.dup2(saved, 2)
        os.close(saved)
    if provider is None:
        raise KineLMError(f"{vrs}: is cut short, damaged or not a VRS file. Download it again.")
    return provider
