"""What the composite and the comparison methods share."""

from collections.abc import Callable
from typing import Any

from torch import nn

from kinelm import inference, saving
from kinelm.component import LossComponent
from kinelm.data.scenes import SceneView
from kinelm.inference.decoded import Decoded
from kinelm.records import Scene, Tracking, Video
from kinelm.records.windows import Batch, Outputs


class Method(LossComponent):
    """A whole model. A subclass that is a `WindowModel` can be scored, run over a recording and saved."""

    source = "unsaved"
    scene_view = SceneView()
    #: By input. The data module loads the inputs that are named here, and tracking.
    encoders: nn.ModuleDict
    decode_windows: Callable[..., Decoded]

    @property
    def input_names(self) -> list[str]:
        return list(self.encoders)

    @property
    def image_model(self) -> str:
        return str(self.encoders["video"].image_model)

    @property
    def reaches_trackers(self) -> bool:
        return False

    @property
    def body_network(self) -> nn.Module | None:
        """What gives a stream its current body, if the model has such a part."""
        return None

    def outputs(self, batch: Batch, modes: int = 3, seed: int = 0) -> Outputs:
        """What the model makes of a corpus's windows from their inputs alone."""
        assert batch.truth is not None
        obstacles = batch.truth.obstacles if "scene" in batch.inputs else None
        return self.decode_windows(Batch(batch.inputs), window_seeds(batch, seed), modes, obstacles).outputs()

    def predict(
        self, tracking: Tracking, scene: Scene | None = None, video: Video | None = None, **options: Any
    ) -> inference.Prediction:
        """The body, futures and narration for a recording. `kinelm.inference.predict` lists the options."""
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


def window_seeds(batch: Batch, seed: int) -> list[int]:
    """A seed for each of a corpus's windows, whatever batch it is in."""
    assert batch.truth is not None
    return [seed << 32 | number for number in batch.truth.ids.tolist()]
