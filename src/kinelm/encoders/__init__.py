"""Encoders: one input in, prompt embeddings and their mask out."""

from typing import TYPE_CHECKING

from kinelm.encoders.base import Encoder
from kinelm.registry import lookup

if TYPE_CHECKING:
    from kinelm.encoders.scene import SceneQFormer
    from kinelm.encoders.three_point import ThreePointMLP
    from kinelm.encoders.video import CLIPVideoProjector

__all__ = ["CLIPVideoProjector", "Encoder", "SceneQFormer", "ThreePointMLP"]
__getattr__ = lookup("encoders")
