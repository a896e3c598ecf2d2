"""Forecasts that learn nothing: the last tracked pose, held or carried along."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from kinelm import saving
from kinelm.baselines.base import Baseline
from kinelm.baselines.frames import continuing
from kinelm.baselines.recurrent import RecurrentRegressor
from kinelm.errors import KineLMError
from kinelm.geometry.skeleton import COMMON
from kinelm.geometry.timing import FPS, PADDED_SPAN
from kinelm.inference.decoded import Decoded
from kinelm.records.windows import Batch
from kinelm.registry import register

#: Frames over which the last velocity is measured.
_RECENT = 5


@register("baselines")
class ConstantVelocity(Baseline):
    """Carries a tracker's last pose over the floor, at its velocity of the last half second.

    Args:
        tracker: The baseline that gives the past, and that `fit` trains. The default is a RecurrentRegressor.
        init_from: A trained one's checkpoint or folder, in its place.
        fades: One mode for each: the seconds in which the velocity falls by a factor e. None keeps it, and 0
            holds still. The default is one mode that keeps it.
    """

    def __init__(
        self,
        tracker: Baseline | None = None,
        init_from: str | None = None,
        fades: list[float | None] | None = None,
    ) -> None:
        super().__init__()
        self.tracker = saving.load(init_from).train() if init_from else tracker or RecurrentRegressor()
        self.fades = fades or [None]
        if not isinstance(self.tracker, Baseline):
            raise KineLMError(f"init_from: {init_from} is a {type(self.tracker).__name__}, not a baseline.")
        if any(fade is not None and not 0 <= fade < math.inf for fade in self.fades):
            raise KineLMError(f"fades are seconds from 0 up, or null for none, not {self.fades}.")
        self.trained_on, self.scene_view = list(self.tracker.trained_on), self.tracker.scene_view
        # Not registered a second time, so that the tracker's encoders are saved once.
        del self.encoders
        self.__dict__["encoders"] = self.tracker.encoders

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"tracker": self.tracker, "init_from": None}

    def configure_optimizers(self) -> Any:
        self.tracker.trainer = self.trainer
        return self.tracker.configure_optimizers()

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return self.tracker(batch)

    def decode(self, batch: Batch, seeds: Sequence[int], modes: int) -> Decoded:
        past = self.tracker.decode(batch, seeds, 0).past
        if past is None or not modes:
            return Decoded(past)
        centre = past.joints()[:, :, COMMON].mean(2)
        velocity = (centre[:, -1] - centre[:, -1 - _RECENT]) * centre.new_tensor([1, 1, 0]) * FPS / _RECENT
        time = torch.arange(1, PADDED_SPAN + 1, device=centre.device) / FPS
        spans = [time if fade is None else fade * (1 - (-time / fade).exp()) for fade in self.fades[:modes]]
        path = velocity[:, None, None] * torch.stack(spans)[..., None]
        local = past.local[:, None, -1:].expand(*path.shape[:3], -1, -1, -1)
        return Decoded(past, continuing(past, path, local))


@register("baselines")
class HoldStill(ConstantVelocity):
    """Keeps a tracker's last pose where it is. The arguments are those of ConstantVelocity."""

    def __init__(self, tracker: Baseline | None = None, init_from: str | None = None) -> None:
        super().__init__(tracker, init_from, [0.0])
