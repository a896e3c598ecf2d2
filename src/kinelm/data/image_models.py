"""Image models, each chosen by one string. Their features have unit length."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from PIL import Image

from kinelm.errors import KineLMError

DEFAULT_IMAGE_MODEL = "ViT-B-32-quickgelu/openai"


class ImageModel(ABC):
    """Describes images, which it first resizes, uncropped, to `size` (width, height)."""

    size: tuple[int, int]

    def resize(self, image: np.ndarray) -> np.ndarray:
        """A (height, width, 3) uint8 RGB image at the model's size."""
        image = np.asarray(image)
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
            raise KineLMError(f"An image must be (height, width, 3) uint8, not {image.shape} {image.dtype}.")
        return np.asarray(Image.fromarray(image).resize(self.size, Image.Resampling.BICUBIC))

    def __call__(self, images: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray | None]:
        """(B, C) features of whole images and, if the model has them, (B, rows, columns, C) of patches."""
        whole, patches = self._encode(np.stack([self.resize(image) for image in images]) / np.float32(255))
        return unit(whole), None if patches is None else unit(patches)

    @abstractmethod
    def _encode(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Features of (B, height, width, 3) values from 0 to 1."""


class _Random(ImageModel):
    """A fixed random function of the colours in each of 8 by 8 patches."""

    size = (32, 32)

    def __init__(self, width: int) -> None:
        # RandomState's numbers, unlike a Generator's, are the same in every NumPy version.
        self.weights = np.random.RandomState(0).normal(0, 0.3, (49, width)).astype(np.float32)

    def _encode(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        patches = pixels.reshape(-1, 8, 4, 8, 4, 3).swapaxes(2, 3).reshape(-1, 8, 8, 48)
        features = np.tanh((2 * patches - 1) @ self.weights[1:] + self.weights[0])
        return features.mean((1, 2)), features


class _OpenClip(ImageModel):
    def __init__(self, name: str) -> None:
        import open_clip

        architecture, _, weights = (name, "", "") if ":" in name.partition("/")[0] else name.partition("/")
        if ":" not in architecture and weights not in (
            tags := open_clip.list_pretrained_tags_by_model(architecture)
        ):
            known = f"{architecture} has the weights {', '.join(tags)}" if tags else "see open_clip's list"
            raise KineLMError(
                f"No image model {name!r}. Write ARCHITECTURE/WEIGHTS, as in {DEFAULT_IMAGE_MODEL} "
                f"({known}), hf-hub:ID, local-dir:FOLDER or random."
            )
        try:
            with torch.random.fork_rng(devices=[]):
                model = open_clip.create_model(architecture, weights or None, require_pretrained=True)
        except (OSError, RuntimeError, ValueError) as error:
            reason = str(error).strip().partition("\n")[0]
            raise KineLMError(
                f"The image model {name} failed to load ({reason}). Its first use needs the network."
            ) from error
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.visual = model.visual.eval().to(self.device)
        settings = open_clip.get_model_preprocess_cfg(model)
        height, width = np.broadcast_to(settings["size"], 2).tolist()
        self.size, self.mean, self.std = (width, height), settings["mean"], settings["std"]
        self.has_patches = isinstance(self.visual, open_clip.transformer.VisionTransformer)
        self.has_patches = self.has_patches and self.visual.attn_pool is None

    @torch.inference_mode()
    def _encode(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        batch = torch.tensor((pixels - self.mean) / self.std, dtype=torch.float32, device=self.device)
        batch = batch.permute(0, 3, 1, 2)
        if not self.has_patches:
            return self.visual(batch).float().cpu().numpy(), None
        out = self.visual.forward_intermediates(batch, indices=1, normalize_intermediates=True)
        patches = out["image_intermediates"][0].permute(0, 2, 3, 1) @ self.visual.proj
        return out["image_features"].float().cpu().numpy(), patches.float().cpu().numpy()


@lru_cache(maxsize=2)
def load_image_model(name: str = DEFAULT_IMAGE_MODEL) -> ImageModel:
    """An image model, on the GPU if there is one.

    Args:
        name: open_clip's "ARCHITECTURE/WEIGHTS", "hf-hub:ID" or "local-dir:FOLDER". "random" is a tiny
            untrained model that needs no download; it is 512 wide, and "random/32" is 32 wide.
    """
    if match := re.fullmatch(r"random(?:/([1-9][0-9]{0,3}))?", name):
        return _Random(int(match[1] or 512))
    return _OpenClip(name)


def unit(features: np.ndarray) -> np.ndarray:
    """Rows scaled to unit length."""
    return features / np.maximum(np.linalg.norm(features, axis=-1, keepdims=True), 1e-12)
