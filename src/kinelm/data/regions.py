"""A frame as a few regions with one feature each: a segmenter's objects, or the image model's patches."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy.special import softmax

from kinelm.data.image_models import DEFAULT_IMAGE_MODEL, load_image_model, unit
from kinelm.data.pretrained import load_pretrained
from kinelm.errors import KineLMError

#: The label of pixels that show people, who are no part of the room.
PERSON = -1
#: Pixels along each side of a map of segments.
_MAP_SIZE = 384


@dataclass(frozen=True, eq=False)
class Regions:
    """What one frame shows.

    Attributes:
        labels: (rows, columns) over the whole image, at any resolution: a row of `features`, or `PERSON`.
        features: (regions, C) of unit length.
        whole: (C,) the feature of the whole frame.
    """

    labels: np.ndarray
    features: np.ndarray
    whole: np.ndarray


class RegionFinder:
    """Turns upright (height, width, 3) uint8 RGB images into `Regions`.

    Args:
        image_model: As `load_image_model` names it.
        segmenter: A Mask2Former, as a hub id or a folder. None takes the image model's patches as regions.
        threshold: The least score of a segment.
    """

    def __init__(
        self,
        image_model: str = DEFAULT_IMAGE_MODEL,
        segmenter: str | Path | None = None,
        threshold: float = 0.5,
    ) -> None:
        self.name, self.model, self.threshold = image_model, load_image_model(image_model), threshold
        self.segmenter = segmenter and load_pretrained(segmenter, "Mask2FormerForUniversalSegmentation")

    def __call__(self, images: Sequence[np.ndarray]) -> list[Regions]:
        wholes, patches = self.model(images)
        if self.segmenter:
            return [self._segments(image, whole) for image, whole in zip(images, wholes, strict=True)]
        if patches is None:
            raise KineLMError(f"{self.name} has no patch features. Give a segmenter, or choose a ViT model.")
        labels = np.arange(patches[0, ..., 0].size).reshape(patches.shape[1:3])
        return [
            Regions(labels, _fused(grid.reshape(labels.size, -1), whole), whole)
            for grid, whole in zip(patches, wholes, strict=True)
        ]

    @torch.inference_mode()
    def _segments(self, image: np.ndarray, whole: np.ndarray) -> Regions:
        assert isinstance(self.segmenter, tuple)
        processor, network = self.segmenter
        given = processor(images=[image], return_tensors="pt", input_data_format="channels_last")
        found = processor.post_process_instance_segmentation(
            network(**given.to(network.device)), self.threshold, target_sizes=[(_MAP_SIZE, _MAP_SIZE)]
        )[0]
        ids = found["segmentation"].cpu().numpy()
        rows, columns = (np.arange(size) * _MAP_SIZE // size for size in image.shape[:2])
        labels, crops = np.zeros(ids.shape, np.int16), []  # Row 0 is the whole frame, for what is left over.
        for segment in found["segments_info"]:
            mask = ids == segment["id"]
            if re.match(r"(person|people|rider)\b", network.config.id2label[segment["label_id"]].lower()):
                labels[mask] = PERSON
            elif (pixels := mask[rows][:, columns]).any():
                crops.append(_cut_out(image, pixels))
                labels[mask] = len(crops)
        features = [_fused(self.model(crops)[0], whole)] if crops else []
        return Regions(labels, np.concatenate([whole[None], *features]), whole)


def _cut_out(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
    box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    return np.where(mask[box][..., None], image[box], np.uint8(127))


def _fused(local: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Each region mixed with the whole frame: the more it is like the frame, the more."""
    weight = softmax(local @ whole)[:, None]
    return unit(weight * whole + (1 - weight) * local)
