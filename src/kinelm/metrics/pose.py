"""Errors of tracked and forecast motion, in millimetres and degrees."""

import torch
from torch import Tensor

from kinelm.errors import KineLMError
from kinelm.geometry.rotations import yaw
from kinelm.geometry.skeleton import COMMON, HEAD, PELVIS
from kinelm.geometry.timing import FPS
from kinelm.metrics.base import Columns, WindowMetric, counts
from kinelm.metrics.functional import pose
from kinelm.metrics.segments import Segment
from kinelm.records.windows import Outputs, Truth

PROTOCOLS = ("world", "segment-aligned")
MM = 1000
_SHORT = 2 * FPS


class _PoseError(WindowMetric):
    def __init__(self, protocol: str, task: str, names: str) -> None:
        if protocol not in PROTOCOLS:
            raise KineLMError(f"Unknown protocol {protocol!r}. Choose {' or '.join(PROTOCOLS)}.")
        super().__init__(f"{protocol}/{task}", dict.fromkeys(names.split(), 1))
        self.protocol = protocol

    def place(self, joints: Tensor, segment: Segment) -> tuple[Tensor, Tensor]:
        """The modes as the protocol scores them, and the (batch, modes) turn that they were given."""
        if self.protocol == "world":
            return joints, joints.new_zeros(joints.shape[:2])
        return pose.restart(joints, segment.true_joints[:, None], segment.mask[:, None])


class TrackingError(_PoseError):
    """JPE, APE, Upper, Lower, Root and joint angle of the past, over the frames that exist."""

    def __init__(self, protocol: str = "world") -> None:
        super().__init__(protocol, "tracking", "JPE JPE_common APE Upper Lower Root JointAngle")

    def measure(self, outputs: Outputs, truth: Truth) -> Columns:
        past = Segment.of(outputs, truth, "past")
        if past.joints is None:
            return {}
        joints, turn = self.place(past.joints, past)
        apart = MM * pose.distances(joints[:, 0], past.true_joints)
        aligned = MM * pose.head_aligned_distances(joints[:, 0], past.true_joints)
        errors = {
            "JPE": apart,
            "JPE_common": apart[..., COMMON],
            "APE": aligned,
            "Upper": aligned[..., pose.UPPER],
            "Lower": aligned[..., pose.LOWER],
        }
        if outputs.past_rotations is not None:
            rotations = outputs.past_rotations.to(joints, copy=True)
            rotations[:, :, PELVIS] = yaw(turn) @ rotations[:, :, PELVIS]
            degrees = pose.angles(rotations, truth.past_rotations).rad2deg()
            errors |= {"Root": degrees[..., :1], "JointAngle": degrees[..., 1:]}
        return {name: pose.frame_mean(values.mean(-1), past.mask) for name, values in errors.items()}

    def summarise(self, table: Columns) -> dict[str, float]:
        return super().summarise(table) | counts(table, windows="JPE")


class ForecastError(_PoseError):
    """APE, JPE, ADE and FDE of each window's mode with the lowest JPE.

    APE, JPE and ADE average the frames that exist. A figure with a horizon (`_2s`, `_5s`, and FDE at
    5 s) counts only the windows that reach it.
    """

    def __init__(self, protocol: str = "world") -> None:
        names = "APE JPE ADE ADE_2s FDE FDE_2s APE_5s JPE_5s ADE_5s JPE_likeliest modes"
        super().__init__(protocol, "forecast", names)

    def measure(self, outputs: Outputs, truth: Truth) -> Columns:
        future = Segment.of(outputs, truth, "future")
        if future.joints is None:
            return {}
        true, mask = future.true_joints, future.mask
        modes, _ = self.place(future.joints, future)
        by_mode = MM * pose.jpe(modes, true[:, None], mask[:, None])
        best = modes[torch.arange(len(modes)), by_mode.nan_to_num().argmin(1)]
        head = MM * pose.distances(best, true)[..., HEAD]
        means = {
            "APE": MM * pose.frame_mean(pose.head_aligned_distances(best, true).mean(-1), mask),
            "JPE": by_mode.amin(1),
            "ADE": pose.frame_mean(head, mask),
        }
        short = {"ADE_2s": head[:, :_SHORT].mean(1), "FDE_2s": head[:, _SHORT - 1]}
        whole = {f"{name}_5s": values for name, values in means.items()} | {"FDE": head[:, -1]}
        return (
            means
            | _only(short, mask[:, _SHORT - 1])
            | _only(whole, mask[:, -1])
            | _only({"JPE_likeliest": by_mode[:, 0], "modes": torch.ones_like(by_mode).sum(1)}, mask.any(1))
        )

    def summarise(self, table: Columns) -> dict[str, float]:
        return super().summarise(table) | counts(table, windows="JPE", windows_2s="FDE_2s", windows_5s="FDE")


def _only(columns: Columns, rows: Tensor) -> Columns:
    return {name: values.where(rows, torch.nan) for name, values in columns.items()}
