"""A page on the loopback address that shows a stream as it runs."""

import base64
import json
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from string import Template
from typing import Any, Self

import numpy as np

from kinelm.errors import KineLMError
from kinelm.geometry import skeleton
from kinelm.records import Scene

#: Most points of the room that a page gets.
MOST_POINTS = 40_000
#: Seconds between updates of a page, and between looks at the room.
_STEP, _ROOM_STEP = 1 / 30, 1.0


class LiveView:
    """Serves the newest of what it is shown, in the library's frame. A slow page misses updates, and delays nobody.

    Args:
        port: Zero takes a free one.
    """

    def __init__(self, port: int = 0) -> None:
        try:
            self._server = _Server(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            raise KineLMError(
                f"--view {port}: cannot listen there ({error}). Give another port, or none."
            ) from error
        self.address = f"http://127.0.0.1:{self._server.server_port}/"
        threading.Thread(target=self._server.serve_forever, args=(0.2,), daemon=True).start()

    def show_body(
        self, now: float, joints: np.ndarray, tracked: np.ndarray, scene: Callable[[], Scene | None]
    ) -> None:
        """Show (23, 3) joints with (3,) tracked points. `scene` is called only while a page is open."""
        if np.isfinite(joints).all():
            self._server.newest["body"] = {"time": now, "joints": joints, "tracked": tracked.tolist()}
            self._server.scene = scene

    def show_futures(self, joints: np.ndarray) -> None:
        """Show (modes, frames, 23, 3) joints, as a path and a last pose each."""
        self._server.newest["futures"] = {"paths": joints[:, :, skeleton.PELVIS], "poses": joints[:, -1]}

    def show_texts(self, past: str | None, futures: Sequence[str], probabilities: Sequence[float]) -> None:
        self._server.newest["texts"] = {"past": past, "futures": futures, "probabilities": probabilities}

    def close(self) -> None:
        self._server.ended.set()
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Server(ThreadingHTTPServer):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.newest: dict[str, Any] = {"skeleton": {"parents": skeleton.PARENTS, "tracked": skeleton.TRACKED}}
        self.scene: Callable[[], Scene | None] = lambda: None
        self.ended = threading.Event()


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 30

    def handle(self) -> None:
        with suppress(ConnectionError):  # The page was closed.
            super().handle()

    def do_GET(self) -> None:
        # Another site can point a name of its own at this address, but cannot hide that name.
        if self.headers.get("Host", "").partition(":")[0] not in ("127.0.0.1", "localhost"):
            self.send_error(HTTPStatus.FORBIDDEN)
        elif self.path == "/":
            page, *scripts = (
                (files("kinelm.viewer") / name).read_text(encoding="utf-8")
                for name in ("live.html", "stage.js", "live.js")
            )
            self._begin("text/html")
            self.wfile.write(Template(page).substitute(script="\n".join(scripts)).encode())
        elif self.path == "/events":
            self._begin("text/event-stream")
            self._follow()
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def log_message(self, *_: Any) -> None:
        """Standard error is for bad lines, not for requests."""

    def _begin(self, kind: str) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()

    def _follow(self) -> None:
        sent: dict[str, Any] = {}
        looked = 0.0
        while not self.server.ended.is_set():
            changes = {
                name: value
                for name, value in self.server.newest.copy().items()
                if sent.get(name) is not value
            }
            if time.monotonic() > looked + _ROOM_STEP:
                looked = time.monotonic()
                if (scene := self.server.scene()) and (room := _packed(scene)) != sent.get("room"):
                    changes["room"] = room
            sent |= changes
            text = json.dumps(changes, default=lambda array: array.round(3).tolist())
            self.wfile.write(f"data: {text}\n\n".encode())
            self.server.ended.wait(_STEP)


def _packed(scene: Scene) -> str:
    points = scene.points[:: len(scene.points) // MOST_POINTS + 1]
    return base64.b64encode(points.astype("<f8").tobytes()).decode("ascii")
