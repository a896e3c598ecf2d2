"""A corpus from arrays of joint positions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from kinelm.data.importers.labels import Labels
from kinelm.data.importers.report import ImportReport, import_clips
from kinelm.data.importers.sources import data_set_name, members
from kinelm.geometry import skeleton
from kinelm.io.joints import motion_from_joints, parse_joints
from kinelm.records import Clip, Motion, Tracking

_SUFFIXES = (".npy", ".npz")


def prepare_joints(
    source: str | Path,
    out: str | Path,
    *,
    fps: float | None = None,
    layout: str | None = None,
    weight: float = 1.0,
    name: str | None = None,
    units: str | None = None,
    up: str | None = None,
    floor: float | None = None,
) -> ImportReport:
    """Add .npy and .npz files of (frames, joints, 3) positions to a corpus, with tables as for BVH.

    Args:
        source: A file, a folder, a tar or zip archive, or a folder that holds archives.
        out: The corpus, which is made if there is none.
        fps: Frames per second, for files without a `time` array.
        layout: "smpl22", "smpl24" or "kinelm". The default is the one with the array's number of joints.
        weight: How often training draws these clips, relative to others.
        name: What the corpus calls this data set. The default is the name of `source`.
        units: Metres per unit of the files, or a name such as "cm".
        up: The files' up axis, such as "y".
        floor: Height of the floor in metres.
    """
    source = Path(source)
    labels = Labels(source, _SUFFIXES, name or data_set_name(source), weight)
    fit = partial(motion_from_joints, fps=fps, layout=layout, units=units, up=up, floor=floor)

    def clip(place: PurePosixPath, read: Callable[[], bytes]) -> Clip:
        joints, time = parse_joints(read(), str(place))
        motion = fit(joints, time=time, name=str(place))
        motion = replace(motion, time=motion.time - motion.time[0])
        return labels.clip(place.stem, motion, positions_only(motion))

    jobs = ((place.stem, partial(clip, place, read)) for place, read in members(source, _SUFFIXES))
    report = import_clips(jobs, out, str(source))
    report.notes += labels.notes()
    return report


def positions_only(motion: Motion) -> Tracking:
    """The three points without rotations, since joint positions do not say how head and hands are turned."""
    return Tracking(
        motion.time, motion.joints[:, skeleton.TRACKED], np.full((len(motion.time), 3, 4), np.nan)
    )
