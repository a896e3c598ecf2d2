"""BVH files: reading any humanoid rig, and writing the library's body."""

from kinelm.io.bvh.reading import BvhRecording, read_bvh, read_bvh_recording
from kinelm.io.bvh.writing import write_bvh

__all__ = ["BvhRecording", "read_bvh", "read_bvh_recording", "write_bvh"]
