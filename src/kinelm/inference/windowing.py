"""A model's input for windows of a recording or a stream."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import torch
from jaxtyping import Float
from lightning.pytorch.utilities import move_data_to_device
from torch import Tensor

from kinelm.data import inputs
from kinelm.data.scenes import SceneWindow, scene_window
from kinelm.inference.decoded import Decoded, WindowModel
from kinelm.records import Scene, Stream
from kinelm.records.windows import Batch


@dataclass
class Windows:
    """A batch on the model's device, and on the CPU where each window's frame is in the world.

    Attributes:
        origin, angle: Metres, and radians anticlockwise from +X.
        rooms: Empty without a scene.
    """

    batch: Batch
    origin: Float[Tensor, "batch 3"]
    angle: Float[Tensor, " batch"]
    rooms: list[SceneWindow]


@dataclass
class Windowing:
    """A model with all that it is given beside the tracking. `predict` describes the attributes."""

    model: WindowModel
    seed: int
    scene: Scene | None
    streams: Mapping[str, Stream] = field(default_factory=dict)
    exact_spatial: bool = True

    def cut(
        self, positions: np.ndarray, rotations: np.ndarray, nows: np.ndarray, observed: float = np.inf
    ) -> Windows:
        """Windows of (batch, 52, 3, 3) positions and (batch, 52, 3, 4) quaternions that end at `nows`.

        Nothing of the scene or the streams from after `observed` seconds is in them.
        """
        tracking, origin, angle = inputs.tracking_input(positions, rotations)
        batch, rooms = Batch({"tracking": tracking}), []
        for name, stream in self.streams.items():
            rows = [inputs.recent(stream, now) if now <= observed else None for now in nows]
            batch.inputs[name] = inputs.stream_input(rows, stream.values.shape[1])
        if self.scene is not None:
            heads = origin.numpy() + inputs.head_heights(tracking)
            rooms = [
                scene_window(self.scene, self.model.scene_view, head, facing, now, np.random.default_rng(0))
                for head, facing, now in zip(heads, angle.tolist(), nows.clip(max=observed), strict=True)
            ]
            batch.inputs["scene"] = inputs.scene_input(list(rooms))
            if self.exact_spatial:
                batch.values = inputs.spatial_values([room.spatial for room in rooms])
        return Windows(move_data_to_device(batch, self.model.device), origin, angle, rooms)

    def decode(
        self, windows: Windows, modes: int, on_motion: Callable[[Decoded], None] | None = None
    ) -> Decoded:
        """Each window in its own frame, with `modes` futures that avoid its room."""
        obstacles: list[Tensor | None] = [
            torch.from_numpy(room.obstacles).to(self.model.device) for room in windows.rooms if modes
        ]
        seeds = [self.seed] * len(windows.batch)
        return self.model.decode_windows(windows.batch, seeds, modes, obstacles or None, on_motion=on_motion)
