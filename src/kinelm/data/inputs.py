"""Encoder inputs for a batch of windows, the same for training and for a user's recording."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from kinelm.data.scenes import SceneWindow
from kinelm.geometry import three_point
from kinelm.geometry.rotations import from_quaternions
from kinelm.geometry.timing import FPS, SPAN
from kinelm.records import Spatial, Stream
from kinelm.records.scene import SIDES

#: The template fields that together hold a `Spatial`.
SPATIAL_FIELDS = (*(f"{side}_{what}" for side in SIDES for what in ("state", "clearance")), "best_direction")


def tracking_input(positions: np.ndarray, rotations: np.ndarray) -> tuple[dict[str, Tensor], Tensor, Tensor]:
    """The input for (batch, time, 3, 3) positions and (batch, time, 3, 4) quaternions, NaN where lost.

    Also returns each window's origin and heading in the world.
    """
    matrices = from_quaternions(torch.from_numpy(rotations))
    features, origin, angle = three_point.encode(torch.from_numpy(positions), matrices)
    started = three_point.presence(features)[0][..., 0].cummax(1).values
    return {"features": features, "mask": started}, origin, angle


def head_heights(tracking: dict[str, Tensor]) -> np.ndarray:
    """(batch, 3) from each window's origin up to the last measured head position."""
    features = tracking["features"]
    last = three_point.nearest(three_point.presence(features)[0][..., 0])[:, -1]
    return features[torch.arange(len(features)), last, :3].numpy()


def scene_input(windows: list[SceneWindow | None]) -> dict[str, Tensor]:
    """The input for each window's voxels. Rows without features get zeros if others have them."""
    positions, mask = _padded([None if window is None else window.positions for window in windows], 3)
    features = [None if window is None else window.features for window in windows]
    width = next((array.shape[1] for array in features if array is not None), 0)
    if not width:
        return {"positions": positions, "mask": mask}
    return {"positions": positions, "features": _padded(features, width, mask.shape[1])[0], "mask": mask}


def recent(stream: Stream, now: float) -> np.ndarray:
    """A stream's rows of the five seconds up to `now`."""
    start, end = np.searchsorted(stream.time, [now - SPAN / FPS + 1e-4, now + 1e-4])
    return stream.values[start:end]


def stream_input(rows: list[np.ndarray | None], width: int) -> dict[str, Tensor]:
    return dict(zip(("features", "mask"), _padded(rows, width), strict=True))


def spatial_values(answers: list[Spatial | None]) -> dict[str, list[str | None]]:
    """The values of `SPATIAL_FIELDS` for each row."""

    def words(spatial: Spatial) -> list[str]:
        states = ["blocked" if blocked else "clear" for blocked in spatial.blocked]
        return [
            *(word for pair in zip(states, spatial.clearance, strict=True) for word in pair),
            spatial.best,
        ]

    return {
        name: [None if answer is None else words(answer)[index] for answer in answers]
        for index, name in enumerate(SPATIAL_FIELDS)
    }


def spatial_of(values: dict[str, list[Any]], row: int) -> Spatial | None:
    """The reverse of `spatial_values`, for one row. None unless every field has a value."""
    words = [values[name][row] if name in values else None for name in SPATIAL_FIELDS]
    if None in words:
        return None
    return Spatial(
        tuple(map(str, words[1::2])), tuple(word == "blocked" for word in words[:6:2]), str(words[6])
    )


def _padded(rows: list[np.ndarray | None], width: int, least: int = 1) -> tuple[Tensor, Tensor]:
    tensors = [
        torch.zeros(0, width) if row is None else torch.tensor(row, dtype=torch.float32) for row in rows
    ]
    values = pad_sequence([*tensors, torch.zeros(least, width)], batch_first=True)[:-1]
    return values, torch.arange(values.shape[1]) < torch.tensor([len(row) for row in tensors])[:, None]
