"""What every comparison method shares."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from kinelm import inference, saving
from kinelm.component import LossComponent
from kinelm.data.scenes import SceneView
from kinelm.inference.decoded import Decoded
from kinelm.records import Scene, Tracking, Video
from kinelm.records.windows import Batch, Outputs


class Baseline(LossComponent):
    """A method whose `forward` gives a batch's losses, and whose `decode` gives the outputs that it has."""

    scene_view = SceneView()
    source = "unsaved"
    reaches_trackers = False

    def __init__(self) -> None:
        super().__init__()
        #: By input. The data module loads the inputs that are named here, and tracking.
        self.encoders = nn.ModuleDict()

    @property
    def input_names(self) -> list[str]:
        return list(dict.fromkeys(["tracking", *self.encoders]))

    @property
    def image_model(self) -> str:
        return str(self.encoders["video"].image_model)

    def decode(self, batch: Batch, seeds: Sequence[int], modes: int) -> Decoded:
        """Each window's outputs, with at most `modes` futures. All randomness follows from its seed."""
        raise NotImplementedError

    @torch.no_grad()
    def decode_windows(
        self,
        batch: Batch,
        seeds: Sequence[int],
        modes: int,
        obstacles: list[Tensor | None] | None = None,
        on_motion: Callable[[Decoded], None] | None = None,
    ) -> Decoded:
        """`decode` in float32. No baseline chooses futures by the obstacles, or has them before its texts."""
        with torch.autocast(self.device.type, enabled=False):
            return self.decode(batch, seeds, modes)

    def outputs(self, batch: Batch, modes: int = 3, seed: int = 0) -> Outputs:
        """What the method makes of a corpus's windows from their inputs alone."""
        return self.decode_windows(Batch(batch.inputs), window_seeds(batch, seed), modes).outputs()

    def predict(
        self, tracking: Tracking, scene: Scene | None = None, video: Video | None = None, **options: Any
    ) -> inference.Prediction:
        """The method's outputs for a recording. `kinelm.inference.predict` lists the options."""
        was_training = self.training
        try:
            return inference.predict(self.eval(), tracking, scene, video, **options)
        finally:
            self.train(was_training)

    def save(self, folder: str, half: bool = False) -> None:
        """Write a model folder for `kinelm.load`."""
        saving.save(self, folder, half)

    def predict_step(self, batch: Batch) -> Outputs:
        return self.outputs(batch)

    def step(self, batch: Batch, stage: str) -> Tensor:
        losses = self(batch)
        self.report(stage, losses, len(batch))
        return losses["loss"]


def window_seeds(batch: Batch, seed: int) -> list[int]:
    assert batch.truth is not None
    return [seed << 32 | number for number in batch.truth.ids.tolist()]


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp_min(1)
