import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinelm.errors import KineLMError
from kinelm.geometry.cameras import HEAD_FROM_CAMERA, Fisheye624, Pinhole

LENS = (600, 710, 700, 0.4, -0.5, 0.1, 1.1, -1.6, 0.6, 0.004, -0.003, -0.002, 0.001, 0.005, -0.006)


def test_fisheye_matches_projectaria_tools():
    """The pixels are those of CameraProjection.project in projectaria-tools 2.3.0."""
    points = np.array([(0, 0, 2), (0.3, -0.2, 1), (-2, 1, 2), (0.1, 1.2, 1)])
    expected = [(710, 700), (890.66845, 579.76005), (203.94384, 951.92546), (761.20012, 1290.60963)]
    pixels, inside = Fisheye624(1408, 1408, LENS).project(points)
    np.testing.assert_allclose(pixels, expected, atol=1e-4)
    assert inside.all()


def test_upright_pixels_are_those_of_the_image_turned_clockwise():
    point = np.array([0.3, -0.2, 1])
    u, v = Fisheye624(1408, 1200, LENS).project(point)[0].round().astype(int)
    image = np.zeros((1200, 1408), bool)
    image[v, u] = True
    u, v = Fisheye624(1200, 1408, LENS, upright=True).project(point)[0].round().astype(int)
    assert np.rot90(image, -1)[v, u]


def test_a_sensor_calibration_is_scaled_and_an_image_calibration_is_not():
    sensor = (1200, 1452.5, 1432.5, *LENS[3:])
    assert Fisheye624.aria_rgb(sensor) == Fisheye624.aria_rgb(LENS)
    with pytest.raises(KineLMError, match="aria_rgb"):
        Fisheye624(1408, 1408, sensor)
    with pytest.raises(KineLMError, match="15 parameters"):
        Fisheye624.aria_rgb(LENS[:4])


def test_real_calibrations_look_through_the_middle_of_the_image(real_data):
    for name in ("mps/slam/online_calibration.jsonl", "variants/online_calibration_v1_1_0.jsonl"):
        line = json.loads((real_data / "aria-sample" / name).read_bytes().splitlines()[0])
        rgb = next(camera for camera in line["CameraCalibrations"] if camera["Label"] == "camera-rgb")
        pixel, _ = Fisheye624.aria_rgb(rgb["Projection"]["Params"]).project(np.array([0.0, 0, 1]))
        assert np.abs(pixel - 704).max() < 15


@pytest.mark.parametrize("camera", [Pinhole.with_view(64, 48, 90), Fisheye624(1408, 1408, LENS)])
def test_nothing_behind_or_beside_a_camera_is_in_view(camera):
    points = np.array([(0, 0, -1), (0, 0, 0), (1, 0, 0), (1.5, 1.5, 1), (np.nan, 0, 1)])
    assert not camera.project(points)[1].any()


@given(st.integers(1, 30), st.integers(1, 30), st.floats(10, 160))
def test_rays_project_back_to_their_pixels(width, height, degrees):
    camera = Pinhole.with_view(width, height, degrees)
    pixels, inside = camera.project(camera.rays() * 3)
    np.testing.assert_allclose(pixels, np.stack(np.meshgrid(range(width), range(height)), -1), atol=1e-6)
    assert inside.all()


def test_what_is_left_of_and_above_a_head_is_at_the_top_left():
    pixel, _ = Pinhole.with_view(100, 100, 90).project(np.array([2.0, 1, 1]) @ HEAD_FROM_CAMERA)
    np.testing.assert_allclose(pixel, (24.5, 24.5))
