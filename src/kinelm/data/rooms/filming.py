"""Gives the clips of a furnished corpus rendered video, and features on their rooms."""

import hashlib
import json
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation
from tqdm import tqdm

from kinelm.data.corpus import Corpus, StoredClip
from kinelm.data.image_models import DEFAULT_IMAGE_MODEL
from kinelm.data.lifting import Lifter, Shot
from kinelm.data.regions import RegionFinder, Regions
from kinelm.data.rooms.furnishing import room_of
from kinelm.data.rooms.render import camera_poses, render
from kinelm.data.rooms.room import LARGEST_NOISE, Room, turned
from kinelm.errors import KineLMError
from kinelm.files import staged
from kinelm.geometry.cameras import Pinhole
from kinelm.records import Clip, Scene, Stream
from kinelm.records.clip import SPLITS

#: About as wide as Aria's RGB camera, at CLIP's size.
CAMERA = Pinhole.with_view(224, 224, 110)
#: A prior scan looks around in this many views, tilted down by these degrees, from this many metres up.
_SWEEP_VIEWS, _SWEEP_TILT, _SWEEP_HEIGHT = 4, 35, 2.0
#: Metres. The camera sees the whole of any generated room.
_REACH = 100.0


def film_corpus(
    corpus_folder: str | Path,
    image_model: str = DEFAULT_IMAGE_MODEL,
    rate: float = 2.0,
    max_clips: int | dict[str, int] | None = None,
    causal: bool = False,
    seed: int = 0,
) -> int:
    """Film the clips that have generated rooms and are not filmed yet, and return how many that was.

    Args:
        rate: Frames per second.
        max_clips: The most filmed clips in each split, as one number or by split; a split that is not
            named has no limit. A higher limit later adds to the same clips.
        causal: As in `film`.
        seed: The one that furnished the corpus.
    """
    limits = max_clips if isinstance(max_clips, dict) else dict.fromkeys(SPLITS, max_clips)
    if not 0 < rate <= 30 or set(limits) - set(SPLITS) or any(n and n < 0 for n in limits.values()):
        raise KineLMError(
            f"Filming needs a rate above 0 and up to 30, and limits of 0 or more for {', '.join(SPLITS)}, "
            f"not {rate} and {max_clips}."
        )
    corpus = Corpus(corpus_folder)
    furnished = [clip for clip in corpus.clips() if clip.scenes and "scenes" in clip.generated]
    furnished = [clip for clip in furnished if "video" in clip.generated or "video" not in clip.streams]
    if not furnished:
        raise KineLMError(f"{corpus.folder} has no generated rooms to film. Furnish it first.")
    settings = {"image_model": image_model, "rate": rate, "causal": causal}
    _keep_settings(corpus.folder / "filming.json", settings, any(map(_filmed, furnished)))
    furnished.sort(key=lambda clip: (not _filmed(clip), hashlib.sha256(clip.folder.name.encode()).digest()))
    chosen = [c for split in SPLITS for c in [c for c in furnished if c.split == split][: limits.get(split)]]
    waiting = [clip for clip in chosen if not _filmed(clip)]
    for stored in tqdm(waiting, desc="Filming", unit="clip", disable=None):
        clip = stored.read()
        corpus.add(film(clip, room_of(clip, 0, seed), RegionFinder(image_model), rate, causal))
    return len(waiting)


def film(clip: Clip, room: Room, find: RegionFinder, rate: float = 2.0, causal: bool = False) -> Clip:
    """The clip with a "video" stream, and with features on its first scene, which becomes its only one.

    The features are those of a prior scan, a look around from the middle of the room. With `causal` they
    come from the wearer's own frames, and the scene holds only what those have shown by each time.
    """
    _check_scan(clip.scenes[0], room, clip.name)
    first, last = clip.motion.time[[0, -1]]
    time = first + np.arange(math.floor((last - first) * rate + 1e-6) + 1) / rate
    worn = clip.motion.sample(time).three_points()
    poses = camera_poses(worn.positions[:, 0], worn.rotations[:, 0])
    lifter, wholes = Lifter(clip.scenes[0], causal, _REACH), []
    for regions, pose, now in zip(_views(room, poses, find), poses, time, strict=True):
        wholes.append(regions.whole)
        if causal:
            lifter.add(regions, Shot(CAMERA, pose, now))
    if not causal:
        sweep = _sweep(room)
        for regions, pose in zip(_views(room, sweep, find), sweep, strict=True):
            lifter.add(regions, Shot(CAMERA, pose))
    return replace(
        clip,
        scenes=[lifter.scene()],
        questions=[question for question in clip.questions if question.scene == 0],
        streams=clip.streams | {"video": Stream(time, np.array(wholes, np.float32))},
        generated=tuple(sorted({*clip.generated, "video"})),
    )


def _views(room: Room, poses: np.ndarray, find: RegionFinder) -> Iterator[Regions]:
    images = (render(room, CAMERA, pose)[0] for pose in poses)
    while batch := list(islice(images, 16)):
        yield from find(batch)


def _sweep(room: Room) -> np.ndarray:
    """Poses that depend on the room alone. The wearer's would tell a model where they are going to go."""
    floor = room.boxes[0]
    angles = [
        (math.degrees(floor.yaw) + 360 * view / _SWEEP_VIEWS, _SWEEP_TILT) for view in range(_SWEEP_VIEWS)
    ]
    heads = np.tile([*floor.centre[:2], _SWEEP_HEIGHT], (_SWEEP_VIEWS, 1))
    return camera_poses(heads, Rotation.from_euler("ZY", angles, degrees=True).as_quat())


def _check_scan(scan: Scene, room: Room, name: str) -> None:
    points = scan.points[:: len(scan.points) // 200 + 1]
    outside = [np.abs(turned(points - box.centre, -box.yaw)) - np.array(box.size) / 2 for box in room.boxes]
    if np.max(outside, -1).min(0).max() > 2 * LARGEST_NOISE:
        raise KineLMError(f"{name}: its scene is not a scan of this room. Give the seed that furnished it.")


def _filmed(clip: StoredClip) -> bool:
    return "video" in clip.streams and len(clip.scenes) == 1 and clip.scene(0).features is not None


def _keep_settings(path: Path, settings: dict[str, Any], begun: bool) -> None:
    """Features of different models look alike, so a corpus records which it holds."""
    if begun and path.exists() and (earlier := json.loads(path.read_bytes())) != settings:
        raise KineLMError(f"{path.parent} was filmed with {earlier}. Keep to those, or prepare it afresh.")
    with staged(path) as scratch:
        scratch.write_text(json.dumps(settings))
