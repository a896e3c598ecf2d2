import base64
import json
import os
import shutil
import subprocess
import threading
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from standing import gliding

from kinelm import KineLMError
from kinelm.records import Scene
from kinelm.viewer.live import LiveView

TEXT = "walks </script>\n\n<b>“on”"


def get(view, path, **headers):
    connection = HTTPConnection(urlsplit(view.address).netloc, timeout=60)
    connection.request("GET", path, headers=headers)
    return connection.getresponse()


def test_a_page_gets_the_newest_state_and_then_only_what_changes():
    joints, points = np.arange(69.0).reshape(23, 3), np.arange(30.0).reshape(10, 3) + 5e6
    with LiveView() as view:
        assert view.address.startswith("http://127.0.0.1:") and b"class Stage" in get(view, "/").read()
        for now in (1, 2):
            view.show_body(now, joints, np.ones(3, bool), lambda: Scene(points))
        view.show_futures(np.tile(joints, (2, 50, 1, 1)))
        events = (json.loads(line[6:]) for line in get(view, "/events") if line.strip())
        first = next(events)
        assert (first["body"]["time"], first["body"]["joints"]) == (2, joints.tolist())
        assert np.shape(first["futures"]["paths"]) == (2, 50, 3)
        assert np.frombuffer(base64.b64decode(first["room"])).tolist() == points.ravel().tolist()
        view.show_texts(TEXT, ["a"], [1.0])
        assert next(filter(None, events)) == {"texts": {"past": TEXT, "futures": ["a"], "probabilities": [1]}}
    assert not any(events)


def test_other_names_other_paths_and_a_taken_port_are_refused():
    with LiveView() as view:
        assert get(view, "/events", Host="example.invalid").status == 403
        assert get(view, "/live.py").status == 404
        with pytest.raises(KineLMError, match="another port"):
            LiveView(urlsplit(view.address).port)


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_a_browser_draws_the_body_the_futures_and_the_room_and_texts_stay_text(tmp_path):
    clock, place = np.arange(50) / 10, np.array([5000.0, -5000.0])
    futures = np.stack([gliding(clock, place, velocity).joints for velocity in ((0, 0.3), (0, -0.3))])
    wall = np.random.default_rng(0).uniform((-2, -3, 0), (-2, 3, 2), (9000, 3)) + np.append(place, 0)
    switches = f"""headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync
        disable-component-update dump-dom enable-logging=stderr window-size=1000,700 virtual-time-budget=2000
        {"no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)}""".split()
    switches += [f"user-data-dir={tmp_path / 'profile'}", f"screenshot={tmp_path / 'shot.png'}"]

    def room():
        # The browser takes its picture when the events end, and the room is asked for once they have begun.
        threading.Timer(1, view.close).start()
        return Scene(wall)

    with LiveView() as view:
        view.show_body(3, futures[0, 0], np.ones(3, bool), room)
        view.show_futures(futures)
        view.show_texts(TEXT, ["left", "right"], [0.6, 0.4])
        command = ["chromium", *(f"--{switch}" for switch in switches), view.address]
        run = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, check=True)
    assert "Uncaught" not in run.stderr and "<b>" not in run.stdout and "60% left" in run.stdout
    stage = np.array(Image.open(tmp_path / "shot.png").convert("RGB"))[:, :650]
    for color in ((39, 54, 75), (0, 114, 178), (230, 159, 0)):
        assert (stage == color).all(-1).sum() > 100
