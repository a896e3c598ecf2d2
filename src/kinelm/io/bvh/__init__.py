"""BVH files: reading any humanoid rig, and writing the library's body."""

from kinelm.io.bvh.reading import BvhRecording, read_bvh, read_bvh_recording

__all__ = ["BvhRecording", "read_bvh", "read_bvh_recording"]
