"""The points of a sequence, with the features of its RGB frames."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from kinelm.data.corpus import RATE
from kinelm.data.importers.nymeria.recording import HEAD_FOLDER, SLAM, Recording, poses_at
from kinelm.data.importers.nymeria.settings import Settings
from kinelm.data.lifting import Lifter, Shot
from kinelm.data.regions import RegionFinder
from kinelm.errors import KineLMError
from kinelm.io import aria
from kinelm.io.aria_images import read_rgb, read_rgb_camera
from kinelm.records import Scene, Stream

#: Upper limits of `inv_dist_std` and `dist_std`, as Nymeria's own loaders set them.
POINT_LIMITS = (0.0004, 0.02)
#: Metres from the wearer's path beyond which no window looks.
_REACH = 10.0
_BATCH = 8


@lru_cache(maxsize=1)
def region_finder(image_model: str, segmenter: str | None) -> RegionFinder:
    """The models, loaded once in each process."""
    return RegionFinder(image_model, segmenter)


def find_video(folder: Path) -> Path:
    """The head's VRS file, or else its preview."""
    previews = sorted(
        file for pattern in ("*preview_rgb.mp4", "video_main_rgb.mp4") for file in folder.rglob(pattern)
    )
    ours = [
        file for file in previews if file.parent == folder or HEAD_FOLDER in file.relative_to(folder).parts
    ]
    vrs = folder / HEAD_FOLDER / "data" / "data.vrs"
    if not (vrs.is_file() or ours):
        raise KineLMError(f"{vrs} is missing, and there is no *preview_rgb.mp4. Download one.")
    return vrs if vrs.is_file() else ours[0]


def read_cloud(folder: Path, recording: Recording, max_points: int) -> Scene:
    """The certain points near the wearer's path, thinned with a fixed seed."""
    scene = aria.read_points(folder / HEAD_FOLDER, limits=POINT_LIMITS)
    if scene is not None:
        path = KDTree(recording.motion.root[::RATE])
        near = np.flatnonzero(np.isfinite(path.query(scene.points, distance_upper_bound=_REACH)[0]))
        if len(near):
            return scene.select(np.sort(np.random.default_rng(0).permutation(near)[:max_points]))
    raise KineLMError(
        f"{folder / HEAD_FOLDER / SLAM}: has no certain points within {_REACH:g} m of the wearer."
    )


def film(
    folder: Path, recording: Recording, scene: Scene | None, settings: Settings
) -> tuple[Scene | None, Stream]:
    """The scene with lifted features, and each whole frame's feature, from one pass over the video."""
    video, find = find_video(folder), region_finder(settings.features, settings.segmenter)
    lifter = Lifter(scene, causal=not settings.prior_scan) if scene else None
    frames, times, values = _frames(folder, video, recording, settings.frame_rate), [], []
    while batch := list(islice(frames, _BATCH)):
        for regions, (_, shot) in zip(find([image for image, _ in batch]), batch, strict=True):
            times.append(shot.time)
            values.append(regions.whole)
            if lifter:
                lifter.add(regions, shot)
    if not times:
        raise KineLMError(f"{video}: has no frame during the motion.")
    if lifter and not lifter.coverage:
        raise KineLMError(f"{video}: no frame shows any of the points.")
    return lifter.scene() if lifter else None, Stream(np.array(times), np.array(values, np.float16))


def _frames(folder: Path, path: Path, recording: Recording, rate: float) -> Iterator[tuple[np.ndarray, Shot]]:
    camera, device_camera = read_rgb_camera(folder / HEAD_FOLDER / SLAM / "online_calibration.jsonl")
    video, start = read_rgb(path)
    for seconds, image in video.frames(rate):
        time = recording.timecode(start + seconds)
        if time > recording.motion.time[-1]:
            return
        if time >= recording.motion.time[0]:
            world_camera = poses_at(recording.glasses, np.array([time])) * device_camera
            yield image, Shot(camera, world_camera.as_matrix()[0], time)
