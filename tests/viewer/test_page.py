import base64
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from standing import gliding

from kinelm.errors import KineLMError
from kinelm.records import Caption, Scene
from kinelm.viewer import page, write_page

TEXT = 'walks </script><b id="made">& <!-- $data “on”'
CLOCK, PLACE = 1.8e9, np.array([5000.0, -5000.0])


def write(path, seconds=4, rate=10, **changes):
    motion = gliding(CLOCK + np.arange(seconds * rate + 1) / rate, PLACE, (1.4, 0))
    later = motion.time[-1] + np.arange(1, 51) / 10
    parts = {
        "motion": motion,
        "futures": [gliding(later, motion.root[-1, :2], velocity) for velocity in ((1, 0), (0, 1), (0, -1))],
        "tracking": motion.three_points(),
        "timeline": [Caption(CLOCK, CLOCK + seconds, TEXT)],
        "future_text": [TEXT, "left", "right"],
        "title": TEXT,
    }
    write_page(path, **parts | changes)
    return motion, json.loads(re.search(r'application/json">(.*?)</script>', path.read_text("utf-8"))[1])


def unpack(text, dtype):
    return np.frombuffer(base64.b64decode(text), dtype)


def points(track):
    anchors = unpack(track["anchors"], "<f4").reshape(-1, 1, 3)
    offsets = unpack(track["offsets"], "<i2").reshape(len(anchors), -1, 3)
    return np.where(offsets == -32768, np.nan, anchors + offsets / 1000)


def test_joints_keep_a_millimetre_far_from_the_origin_and_texts_stay_text(tmp_path):
    motion, data = write(tmp_path / "index.html")
    np.testing.assert_allclose(points(data["body"]), motion.joints - (*PLACE, 0), atol=1e-3)
    assert (data["now"], data["end"], data["timeline"]) == (4, 9, [[0, 4, TEXT]])
    assert not re.search(r"<b |<!--|https?:|src=|href=", (tmp_path / "index.html").read_text("utf-8"))


def test_lost_trackers_are_absent_and_the_truth_is_cut_to_the_playback(tmp_path):
    longer = gliding(CLOCK + np.arange(200) / 10, PLACE)
    tracking = longer.three_points()
    tracking.positions[10:30, 1] = tracking.rotations[:] = np.nan
    _, data = write(tmp_path / "index.html", tracking=tracking, truth=longer)
    assert np.isnan(points(data["trackers"])[..., 0]).sum(0).tolist() == [0, 20, 0, 41]
    assert data["truth"]["end"] == 9


def test_frames_and_points_are_thinned_to_their_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MAX_FRAMES", 101)
    monkeypatch.setattr(page, "MAX_POINTS", 500)
    cloud = np.random.default_rng(0).uniform((0, -30, 0), (80, 30, 2), (9000, 3)) + np.append(PLACE, 0)
    cloud[::7] = np.nan
    motion, data = write(tmp_path / "index.html", 60, 90, scene=Scene(cloud))
    np.testing.assert_allclose(points(data["body"]), motion.joints[::54] - (*PLACE, 0), atol=1e-3)
    room = unpack(data["room"]["points"], "<f4").reshape(-1, 3)
    assert len(room) == 500 and np.abs(room[:, 1]).max() < 17


def test_one_frame_is_enough_and_a_broken_motion_leaves_the_old_page(tmp_path):
    motion, data = write(tmp_path / "index.html", 0, futures=[], scene=Scene(np.zeros((0, 3))))
    before = (tmp_path / "index.html").read_bytes()
    with pytest.raises(KineLMError, match="not finite"):
        write(tmp_path / "index.html", motion=replace(motion, root=motion.root * np.nan))
    assert data["end"] == 0 and (tmp_path / "index.html").read_bytes() == before


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_a_browser_shows_every_future_after_a_long_walk(tmp_path):
    write(tmp_path / "index.html", 600, 1, scene=Scene(np.array([[*PLACE, 0.0]])))
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking"]
    flags += ["disable-component-update", "disable-sync", f"user-data-dir={tmp_path / 'profile'}", "dump-dom"]
    flags += ["enable-logging=stderr", "window-size=1000,700", f"screenshot={tmp_path / 'shot.png'}"]
    flags += ["no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = ["chromium", *(f"--{flag}" for flag in flags), f"{(tmp_path / 'index.html').as_uri()}#t=604.5"]
    run = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, check=True)
    assert "CONSOLE" not in run.stderr and "<b " not in run.stdout
    assert 'id="narration">walks &lt;/script&gt;' in run.stdout
    stage = np.array(Image.open(tmp_path / "shot.png").convert("RGB"))[:480, :670]
    for color in ((0, 114, 178), (230, 159, 0), (0, 158, 115)):
        assert (stage == color).all(-1).sum() > 100
