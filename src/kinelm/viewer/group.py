"""The page for a group: each person in a colour with their name, and the answers about them."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from kinelm.records.group import Group
from kinelm.records.keypoints import find
from kinelm.viewer import page

#: The most keypoints in a page, which are 6 bytes each.
MAX_KEYPOINTS = 2_000_000
_CHAINS = [
    f"{side}_toe {side}_ankle {side}_knee {side}_hip {side}_shoulder {side}_elbow {side}_wrist"
    for side in ("left", "right")
] + ["left_shoulder right_shoulder", "left_hip right_hip"]


def write_group_page(path: str | Path, group: Group, answers: Sequence[tuple[str, str]], title: str) -> None:
    """Write a page that plays a group, beside questions and their answers. 2D keypoints stand on a wall."""
    times = page.even_times(group.time, group.time[0], group.time[-1])
    most = max(MAX_KEYPOINTS // group.keypoints[:, 0, :, 0].size, 2)
    thin = group.sample(np.linspace(times[0], times[-1], min(len(times), most)))
    points = thin.normalised()
    if group.dimensions == 2:
        points = np.stack(
            [points[..., 0], 0 * points[..., 0], points[..., 1] - np.nanmin(points[..., 1])], -1
        )
    anchors = np.nan_to_num(np.fmin.reduce(points, 2))
    bones = [find(pair, group.layout) for chain in _CHAINS for pair in pairwise(chain.split())]
    data = {
        "clock": float(times[0]),
        "end": float(times[-1] - times[0]),
        "flat": group.dimensions == 2,
        "bones": [bone for bone in bones if None not in bone],
        "head": find(["head"], group.layout)[0],
        "people": [
            {"name": name, "track": page.track(thin.time - times[0], anchor, own - anchor[:, None])}
            for name, anchor, own in zip(group.names, anchors, points, strict=True)
        ],
        "answers": answers,
    }
    page.fill(path, "group", title, data)
