"""What a method makes of a batch of windows, before they are joined or scored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from jaxtyping import Float, Int
from torch import Tensor

from kinelm.data.scenes import SceneView
from kinelm.geometry.placement import Body, continue_past
from kinelm.geometry.planting import plant
from kinelm.geometry.timing import SPAN
from kinelm.records import Spatial
from kinelm.records.windows import Batch, Outputs


@dataclass
class Decoded:
    """Per window, in its own frame. None where the method has no such output or was not asked for it.

    Attributes:
        past: 52 frames.
        futures: Pose features, likeliest mode first. They start one frame early, at the past's last.
        broken: How many fields of each mode broke the template.
        planted: Whether the futures' standing feet are to be held, as the past's were.
    """

    past: Body | None = None
    futures: Float[Tensor, "batch modes 53 279"] | None = None
    probabilities: Float[Tensor, "batch modes"] | None = None
    past_text: list[str] | None = None
    future_text: list[list[str]] | None = None
    spatial: list[Spatial | None] | None = None
    broken: Int[Tensor, "batch modes"] | None = None
    planted: bool = False

    def outputs(self) -> Outputs:
        """As joints over five seconds each way, for metrics and rewards."""
        outputs = Outputs(past_text=self.past_text, future_text=self.future_text, spatial=self.spatial)
        outputs.malformed = None if self.broken is None else self.broken > 0
        if self.past is not None:
            outputs.past_joints, outputs.past_rotations = (
                self.past.joints()[:, -SPAN:],
                self.past.local[:, -SPAN:],
            )
            if self.futures is not None:
                outputs.future_joints = future_joints(self.past, self.futures, self.planted)
        return outputs


def future_of(past: Body, features: Float[Tensor, "batch frames 279"], planted: bool) -> Body:
    future = continue_past(past, features)
    return plant(future, keep_first=True) if planted else future


def future_joints(
    past: Body, futures: Float[Tensor, "batch modes frames 279"], planted: bool = False
) -> Float[Tensor, "batch modes 50 23 3"]:
    each = torch.arange(len(futures), device=futures.device).repeat_interleave(futures.shape[1])
    with torch.autocast(futures.device.type, enabled=False):
        joints = future_of(past.rows(each), futures.flatten(0, 1), planted).joints()
    return joints[:, :SPAN].unflatten(0, futures.shape[:2])


class WindowModel(Protocol):
    """A method that `predict` can run over a recording."""

    scene_view: SceneView
    source: str

    @property
    def device(self) -> torch.device: ...

    @property
    def input_names(self) -> list[str]:
        """The inputs that the method reads."""

    @property
    def image_model(self) -> str:
        """The image model whose features it takes as video."""

    @property
    def reaches_trackers(self) -> bool:
        """Whether head and wrists are to be put exactly where they were measured."""

    def decode_windows(
        self,
        batch: Batch,
        seeds: Sequence[int],
        modes: int,
        obstacles: list[Tensor | None] | None = None,
        on_motion: Callable[[Decoded], None] | None = None,
    ) -> Decoded:
        """Decode each window, with `modes` futures. Values in the batch are given, not generated.

        `on_motion` may be called once the past and the futures are known, before any text is.
        """
