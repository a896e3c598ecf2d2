"""A stream between two pipes of JSON lines."""

import os
import threading
from collections.abc import Callable
from io import BufferedIOBase
from typing import Any, TextIO

import numpy as np

from kinelm.errors import KineLMError
from kinelm.geometry import skeleton
from kinelm.inference.live.devices import BadInput
from kinelm.inference.live.forecasts import Forecast
from kinelm.inference.live.session import LiveStream
from kinelm.io import lines
from kinelm.viewer.live import LiveView

#: So many rising times in a row, all this many seconds behind the stream, are a new clock.
_RESET_AFTER, _FAR_BEHIND = 5, 1.0


class Pipe:
    """Writes a line for each sample and two for each forecast. A slow reader holds the input back.

    Args:
        report: Takes each message for the user.
        options: Of `LiveStream`.
    """

    def __init__(
        self,
        model: Any,
        sink: TextIO,
        report: Callable[[str], None],
        view: LiveView | None = None,
        **options: Any,
    ) -> None:
        self.stream = LiveStream(model, on_forecast=self._on_forecast, **options)
        self._sink, self._report, self._view, self._source = sink, report, view, model.source
        self._writing, self._unheard = threading.Lock(), False
        self._samples, self._skipped = 0, 0
        self._behind: list[float] = []

    def run(self, source: BufferedIOBase) -> bool:
        """Work until the input ends or the output is closed. False if there were bad lines and no sample."""
        with self.stream:
            about = {
                "version": 1,
                "model": self._source,
                "names": skeleton.NAMES,
                "parents": skeleton.PARENTS,
            }
            self._write(lines.encode("ready", **about))
            for arrived in lines.arrivals(source):
                self._take(arrived)
                if self._unheard:
                    self.stream.close(finish=False)
                    return True
        counts = {f"{kind}s": outcomes for kind, outcomes in self.stream.counts.items()}
        self._write(lines.encode("end", samples=self._samples, skipped=self._skipped, **counts))
        return bool(self._samples or not self._skipped)

    def _take(self, arrived: list[tuple[int, bytes]]) -> None:
        """Samples that arrive together are tracked together, which is how a stream that is behind catches up."""
        samples: list[lines.Sample] = []
        for number, line in arrived:
            try:
                item: Any = lines.parse(number, line)
            except KineLMError as error:
                item = error
            if isinstance(item, lines.Sample):
                samples.append(item)
                continue
            self._track(samples)
            samples = []
            if isinstance(item, KineLMError):
                self._skip(number, item)
                continue
            try:
                self.stream.add_frame(**item)
            except BadInput as error:
                self._skip(number, error)
        self._track(samples)

    def _track(self, samples: list[lines.Sample]) -> None:
        if not samples:
            return
        numbers, time, poses = map(np.array, zip(*samples, strict=True))
        try:
            bodies = self.stream.extend(time, poses[..., :3], poses[..., 3:])
        except BadInput as error:
            if len(samples) > 1:
                self._track(samples[: len(samples) // 2])
                self._track(samples[len(samples) // 2 :])
            elif self._has_new_clock(samples[0].time / self.stream.devices.per_second):
                self._report(f"line {samples[0].line}: the clock has gone back, so tracking starts afresh.")
                self.stream.restart()
                self._track(samples)
            else:
                self._skip(samples[0].line, error)
            return
        self._samples, self._behind = self._samples + len(samples), []
        self._write(
            lines.encode_bodies(
                numbers.tolist(), bodies.time, bodies.tracked, bodies.joints, bodies.rotations
            )
        )
        if self._view is not None and self.stream.frame is not None:
            joints = self.stream.frame.to_library(bodies.joints[-1])
            self._view.show_body(self.stream.time, joints, bodies.tracked[-1], self.stream.scene)

    def _has_new_clock(self, time: float) -> bool:
        """Without this, one wild time or a restarted sender would have every later sample refused."""
        rising = not self._behind or time > self._behind[-1]
        self._behind = [*self._behind * rising, time] if time < self.stream.time - _FAR_BEHIND else []
        return len(self._behind) >= _RESET_AFTER

    def _skip(self, number: int, error: KineLMError) -> None:
        self._skipped += 1
        self._report(f"line {number} is skipped. {error}")

    def _on_forecast(self, forecast: Forecast) -> None:
        if forecast.narrated:
            fields: dict[str, Any] = {"past_text": forecast.past_text, "future_text": forecast.future_text}
        else:
            fields = {
                name: getattr(forecast, name) for name in ("future_time", "future_joints", "future_rotations")
            }
            fields["future_probability"] = np.array(forecast.probabilities)
            fields["spatial"] = forecast.spatial and forecast.spatial.to_json()
        self._write(
            lines.encode("narration" if forecast.narrated else "forecast", time=forecast.time, **fields)
        )
        if self._view is not None and self.stream.frame is not None:
            joints = self.stream.frame.to_library(forecast.future_joints)
            if forecast.narrated:
                self._view.show_texts(forecast.past_text, forecast.future_text, forecast.probabilities)
            else:
                self._view.show_futures(joints)

    def _write(self, text: str) -> None:
        with self._writing:
            try:
                self._sink.write(text)
                self._sink.flush()
            except (BrokenPipeError, KeyboardInterrupt) as error:
                # Otherwise the forecasts, and Python as it exits, would fail or wait on that reader again.
                with open(os.devnull, "wb") as nowhere:
                    os.dup2(nowhere.fileno(), self._sink.fileno())
                self._unheard = True
                if isinstance(error, KeyboardInterrupt):
                    raise
