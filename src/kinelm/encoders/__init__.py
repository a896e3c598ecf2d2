"""Encoders: one input in, prompt embeddings and their mask out."""

from typing import TYPE_CHECKING

from kinelm.encoders.base import Encoder
from kinelm.registry import lookup

if TYPE_CHECKING:
    from kinelm.encoders.group.cross_talker import CrossTalker
    from kinelm.encoders.group.crosser import Crosser
    from kinelm.encoders.group.encoder import GroupEncoder
    from kinelm.encoders.group.human import HumanEncoder
    from kinelm.encoders.group.selector import InteractionSelector
    from kinelm.encoders.group.social import SocFormer
    from kinelm.encoders.group.talker import TSTalker
    from kinelm.encoders.group.temporal import TempFormer
    from kinelm.encoders.neighbours import NeighbourEncoder
    from kinelm.encoders.points import PointDecoder, PointEncoder
    from kinelm.encoders.scene import SceneQFormer
    from kinelm.encoders.three_point import ThreePointMLP
    from kinelm.encoders.video import CLIPVideoProjector

__all__ = [
    "CLIPVideoProjector",
    "CrossTalker",
    "Crosser",
    "Encoder",
    "GroupEncoder",
    "HumanEncoder",
    "InteractionSelector",
    "NeighbourEncoder",
    "PointDecoder",
    "PointEncoder",
    "SceneQFormer",
    "SocFormer",
    "TSTalker",
    "TempFormer",
    "ThreePointMLP",
]
__getattr__ = lookup("encoders")
