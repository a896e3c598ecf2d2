"""Camera models. A camera's frame has X right, Y down and Z forward; pixel centres are whole numbers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinelm.errors import KineLMError

#: Camera-to-head rotation of a camera that looks where the head does.
HEAD_FROM_CAMERA = np.array([[0.0, 0.0, 1.0], [-1.0, 0.0, 0.0], [0.0, -1.0, 0.0]])


@dataclass(frozen=True)
class Camera(ABC):
    """An image of `width` by `height` pixels and the lens in front of it."""

    width: int
    height: int

    @property
    @abstractmethod
    def half_angle(self) -> float:
        """Radians from the optical axis beyond which nothing is seen."""

    @abstractmethod
    def _pixels(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Columns and rows of points in front of the camera."""

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (..., 3) points in the camera's frame: (..., 2) column and row, and (...) which are in view."""
        x, y, z = np.moveaxis(points, -1, 0)
        with np.errstate(all="ignore"):
            u, v = self._pixels(x, y, z)
        inside = (z > 0) & (z * z >= math.cos(self.half_angle) ** 2 * (x * x + y * y + z * z))
        inside &= (u >= -0.5) & (u < self.width - 0.5) & (v >= -0.5) & (v < self.height - 0.5)
        return np.moveaxis(np.stack([u, v]), 0, -1), inside


@dataclass(frozen=True)
class Pinhole(Camera):
    """A camera without distortion. Focal lengths and principal point are in pixels."""

    fx: float
    fy: float
    cx: float
    cy: float

    def __post_init__(self) -> None:
        if not all(value > 0 for value in (self.width, self.height, self.fx, self.fy)):
            raise KineLMError(f"{self} needs a positive size and positive focal lengths.")

    @classmethod
    def with_view(cls, width: int, height: int, degrees: float) -> "Pinhole":
        """A centred camera with this horizontal field of view."""
        focal = width / 2 / math.tan(math.radians(degrees) / 2)
        return cls(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)

    @property
    def half_angle(self) -> float:
        across, down = max(self.cx + 1, self.width - self.cx), max(self.cy + 1, self.height - self.cy)
        return math.atan(math.hypot(across / self.fx, down / self.fy))

    def rays(self) -> np.ndarray:
        """(height, width, 3) unit directions through the pixel centres."""
        v, u = np.mgrid[: self.height, : self.width]
        rays = np.stack([(u - self.cx) / self.fx, (v - self.cy) / self.fy, np.ones(u.shape)], -1)
        return rays / np.linalg.norm(rays, axis=-1, keepdims=True)

    def _pixels(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.fx * x / z + self.cx, self.fy * y / z + self.cy


@dataclass(frozen=True)
class Fisheye624(Camera):
    """Aria's FisheyeRadTanThinPrism lens.

    Attributes:
        parameters: f, cx and cy in pixels, then six radial, two tangential and four thin-prism terms.
        max_angle: Radians from the axis up to which the calibration holds.
        upright: Pixels are those of the image turned 90 degrees clockwise, in which Aria's frames stand
            upright; `width` and `height` are the turned image's. The camera's frame and pose do not change.
    """

    parameters: tuple[float, ...]
    max_angle: float = 1.0
    upright: bool = False

    def __post_init__(self) -> None:
        if len(self.parameters) != 15:
            raise KineLMError(f"A Fisheye624 camera has 15 parameters, not {len(self.parameters)}.")
        size = (self.height, self.width) if self.upright else (self.width, self.height)
        f, cx, cy = self.parameters[:3]
        if not (f > 0 and 0 < cx < size[0] and 0 < cy < size[1]):
            raise KineLMError(
                f"f, cx, cy = {f:g}, {cx:g}, {cy:g} do not fit {self.width}x{self.height} pixels. "
                "For Aria's RGB camera, use Fisheye624.aria_rgb."
            )

    @classmethod
    def aria_rgb(cls, parameters: Sequence[float], upright: bool = True) -> "Fisheye624":
        """Aria's 1408-pixel RGB camera, from a calibration of that image or of the full 2880-pixel sensor."""
        values = [float(value) for value in parameters]
        if len(values) == 15 and values[0] > 900:  # f is about 1220 on the sensor and 610 in the image
            values[:3] = values[0] / 2, (values[1] - 32.5) / 2, (values[2] - 32.5) / 2
        return cls(1408, 1408, tuple(values), upright=upright)

    @property
    def half_angle(self) -> float:
        return self.max_angle

    def _pixels(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        f, cx, cy, *radial, p0, p1, s0, s1, s2, s3 = map(float, self.parameters)
        off_axis = np.maximum(np.sqrt(x * x + y * y), 1e-12)
        angle = np.arctan2(off_axis, z)
        squared, series = angle * angle, np.zeros_like(angle)
        for term in reversed(radial):
            series = (series + term) * squared
        radius = angle * (1 + series)
        a, b, r2 = x * radius / off_axis, y * radius / off_axis, radius * radius
        stretch = 1 + 2 * (a * p0 + b * p1)
        u = f * (a * stretch + r2 * (p0 + s0 + s1 * r2)) + cx
        v = f * (b * stretch + r2 * (p1 + s2 + s3 * r2)) + cy
        return (self.width - 1 - v, u) if self.upright else (u, v)
