"""Physical plausibility in the world frame, beside the truth's own values."""

import torch

from kinelm.metrics.base import Columns, WindowMetric, counts
from kinelm.metrics.functional import physics
from kinelm.metrics.pose import MM
from kinelm.metrics.segments import Segment
from kinelm.records.windows import Outputs, Truth

_NAMES = ("collision", "skating", "penetration", "jitter")


class Plausibility(WindowMetric):
    """Collision (share of frames), skating (mm/s), penetration (mm) and jitter (m/s³), over all modes.

    `<name>_truth` is the same measure of the true motion in the same frames.
    """

    def __init__(self, part: str = "future") -> None:
        super().__init__(f"physics/{part}", {name + whose: 1 for name in _NAMES for whose in ("", "_truth")})
        self.part = part

    def measure(self, outputs: Outputs, truth: Truth) -> Columns:
        segment = Segment.of(outputs, truth, self.part)
        if segment.joints is None:
            return {}
        joints, mask = torch.cat([segment.true_joints[:, None], segment.joints], 1), segment.mask[:, None]
        measures = (
            physics.collision(joints, mask, truth.obstacles),
            MM * physics.foot_skating(joints, mask),
            MM * physics.floor_penetration(joints, mask),
            physics.jitter(joints, mask),
        )
        columns: Columns = {}
        for name, values in zip(_NAMES, measures, strict=True):
            columns |= {name: values[:, 1:].mean(1), f"{name}_truth": values[:, 0]}
        return columns

    def summarise(self, table: Columns) -> dict[str, float]:
        return super().summarise(table) | counts(table, windows="penetration", windows_scene="collision")
