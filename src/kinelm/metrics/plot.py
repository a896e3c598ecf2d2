"""A picture of predictions against truth."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from kinelm.files import staged
from kinelm.geometry.skeleton import HEAD, JOINTS, PARENTS
from kinelm.metrics.segments import PARTS, Segment
from kinelm.records.windows import Outputs, Truth

_TRUE, _PREDICTED = "black", {"past": "tab:blue", "future": "tab:orange"}
_BONES = np.stack([PARENTS[1:], range(1, JOINTS)], 1)
_POSES, _SPACING, _MOST_POINTS = 5, 1.2, 3000


def plot_windows(outputs: Outputs, truth: Truth, path: str | Path, windows: int = 4) -> None:
    """Write a PNG with one row for each of the first windows: head paths from above, then poses."""
    from matplotlib.figure import Figure

    count = min(windows, len(truth.ids))
    figure = Figure(figsize=(13, 2.9 * count + 0.3), layout="constrained")
    figure.suptitle("Black: truth. Blue: tracked past. Orange: futures, the likeliest boldest. Metres.")
    axes = figure.subplots(count, 3, squeeze=False, width_ratios=(1, 2, 2))
    segments = {part: Segment.of(outputs, truth, part) for part in PARTS}
    for row, (above, *sides) in enumerate(axes):
        above.set_title(f"window {int(truth.ids[row])}, from above", fontsize=9)
        above.set_aspect("equal", adjustable="datalim")
        for side, (part, segment) in zip(sides, segments.items(), strict=True):
            _draw(above, side, segment, row, part)
        above.update_datalim([(-1, -1), (1, 1)])
        if (obstacles := truth.obstacles[row]) is not None:
            points = _array(obstacles)
            points = points[
                np.hypot(points[:, 0], points[:, 1]) < max(3, np.abs(above.dataLim.extents).max())
            ]
            above.scatter(*points[:: len(points) // _MOST_POINTS + 1, :2].T, s=2, color="0.75", zorder=0)
    with staged(Path(path)) as scratch:
        figure.savefig(scratch, format="png", dpi=80)


def _draw(above: Any, side: Any, segment: Segment, row: int, part: str) -> None:
    from matplotlib.collections import LineCollection

    mask = segment.mask[row].cpu().numpy()
    true = _array(segment.true_joints[row])[mask]
    modes = [] if segment.joints is None else list(_array(segment.joints[row]))
    above.plot(*true[:, HEAD, :2].T, color=_TRUE)
    for index, mode in enumerate(modes):
        above.plot(*mode[:, HEAD, :2].T, color=_PREDICTED[part], alpha=0.4 if index else 1)

    # Poses are seen from the wearer's right and set side by side at their heads.
    shown = [(true, _TRUE), *((mode[mask] if mask.any() else mode, _PREDICTED[part]) for mode in modes[:1])]
    for joints, color in shown:
        frames = np.linspace(0, len(joints) - 1, min(_POSES, len(joints))).astype(int)
        poses = joints[frames][..., [0, 2]]
        poses[..., 0] += _SPACING * np.arange(len(frames))[:, None] - poses[:, HEAD, :1]
        side.add_collection(LineCollection(poses[:, _BONES].reshape(-1, 2, 2), colors=color, linewidths=1.2))
    side.axhline(0, color="0.75", zorder=0)
    side.set(xlim=(-0.8, _SPACING * (_POSES - 1) + 0.8), ylim=(-0.15, 2.15), xticks=[], aspect="equal")
    lines = [f"true {part}: {text}" for text in segment.references[row][:1]] or [part]
    lines += [] if segment.text is None else [f"said: {segment.text[row]}"]
    title = "\n".join(textwrap.shorten(line, 80, placeholder="...") for line in lines)
    side.set_title(title, fontsize=9, loc="left", parse_math=False)


def _array(values: Tensor) -> np.ndarray:
    return values.detach().float().cpu().numpy()
