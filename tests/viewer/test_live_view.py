import base64
import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest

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
