"""One background thread that drops stale work instead of falling behind."""

import threading
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


class Worker:
    """Runs jobs in the order given. Of each kind only the newest few may wait.

    Attributes:
        counts: Jobs by kind and outcome: "done", "dropped" or "failed".
    """

    def __init__(self, most_waiting: dict[str, int]) -> None:
        self.counts = {kind: Counter(done=0, dropped=0, failed=0) for kind in most_waiting}
        self._most = most_waiting
        self._jobs: list[tuple[str, Callable[[], None]]] = []
        self._busy, self._idle = False, threading.Condition()
        self._thread = ThreadPoolExecutor(1, "kinelm-stream")

    def submit(self, kind: str, job: Callable[[], None]) -> None:
        with self._idle:
            waiting = [place for place, (other, _) in enumerate(self._jobs) if other == kind]
            if len(waiting) >= self._most[kind]:
                del self._jobs[waiting[0]]
                self.counts[kind]["dropped"] += 1
            self._jobs.append((kind, job))
            if not self._busy:
                self._thread.submit(self._drain)
                self._busy = True

    def wait(self) -> None:
        """Return once nothing runs or waits."""
        with self._idle:
            self._idle.wait_for(lambda: not self._busy)

    def close(self, finish: bool) -> None:
        """End the thread after the job that is running and, if asked, those that wait."""
        with self._idle:
            while self._jobs and not finish:
                self.counts[self._jobs.pop()[0]]["dropped"] += 1
        self._thread.shutdown()

    def _drain(self) -> None:
        while task := self._next():
            kind, job = task
            try:
                job()
                self.counts[kind]["done"] += 1
            except Exception as error:  # Whatever went wrong here, tracking must go on.
                self.counts[kind]["failed"] += 1
                # Unlike `warn`, this cannot be made to raise, which would end the thread.
                message = f"A {kind} failed ({type(error).__name__}: {error}). Tracking goes on."
                warnings.showwarning(message, RuntimeWarning, __file__, 0)

    def _next(self) -> tuple[str, Callable[[], None]] | None:
        with self._idle:
            self._busy = bool(self._jobs)
            self._idle.notify_all()
            return self._jobs.pop(0) if self._jobs else None
