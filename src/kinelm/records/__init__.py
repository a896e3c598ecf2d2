"""Typed values in the library's frame: metres, seconds, right-handed, Z up, floor at z = 0."""

from kinelm.records.clip import Caption, Clip, Question, Stream
from kinelm.records.frame import Frame
from kinelm.records.motion import Motion
from kinelm.records.scene import Scene, Spatial
from kinelm.records.tracking import Tracking
from kinelm.records.video import Video

__all__ = [
    "Caption",
    "Clip",
    "Frame",
    "Motion",
    "Question",
    "Scene",
    "Spatial",
    "Stream",
    "Tracking",
    "Video",
]
