"""A forecast of waypoints, and its files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinelm.files import staged_files
from kinelm.records.paths import GROUND

TABLE, PLOT = "waypoints.csv", "waypoints.png"


@dataclass(frozen=True, eq=False)
class Forecast:
    """Seconds and metres on the clock and in the frame of the `Paths` that it continues.

    Attributes:
        time: (steps,).
        points: (modes, steps, 2), likeliest first.
        probabilities: (modes,), which add up to 1: the chance that each mode ends nearest to the truth.
        followed: False if a model that writes text did not write the points asked for, and they were mended.
        history, neighbours, goal: What the model was shown: (observed, 2), (people, 3, 2), and (2,) or None.
        up: The upward axis of the source, in whose axes `save` writes.
    """

    time: np.ndarray
    points: np.ndarray
    probabilities: np.ndarray
    followed: bool
    history: np.ndarray
    neighbours: np.ndarray
    goal: np.ndarray | None
    up: str

    def save(self, folder: str | Path) -> None:
        """Write `waypoints.csv` and `waypoints.png`, a view from above."""
        axes, signs = GROUND[self.up]
        lines = [f"mode,probability,step,time,{axes[0]},{axes[1]}"] + [
            f"{mode},{probability:.4f},{step},{time:.3f},{x:z.3f},{y:z.3f}"
            for mode, (path, probability) in enumerate(zip(self.points, self.probabilities, strict=True), 1)
            for step, (time, (x, y)) in enumerate(zip(self.time, path * signs, strict=True), 1)
        ]
        with staged_files(Path(folder)) as scratch:
            (scratch / TABLE).write_text("\n".join(lines) + "\n", encoding="utf-8")
            self._plot(scratch / PLOT)

    def _plot(self, path: Path) -> None:
        from matplotlib.figure import Figure

        (names, signs), figure = GROUND[self.up], Figure(figsize=(7, 6), layout="constrained")
        axes = figure.subplots()
        for number, other in enumerate(self.neighbours * signs):
            axes.plot(*other.T, "o-", color="0.7", markevery=[-1], label=None if number else "others")
        axes.plot(*(self.history * signs).T, ".-", color="black", label="history")
        for mode, (future, probability) in enumerate(zip(self.points, self.probabilities, strict=True)):
            label = f"future {mode + 1} ({probability:.0%})" if len(self.points) > 1 else "future"
            style = {"label": label} if mode < 5 else {"color": "tab:blue", "alpha": 0.2}
            axes.plot(*(np.vstack([self.history[-1], future]) * signs).T, ".-", zorder=1.9, **style)
        if self.goal is not None:
            axes.plot(*self.goal * signs, "*", color="tab:red", markersize=14, label="goal")
        axes.update_datalim(self.history[-1] * signs + np.array([[-1, -1], [1, 1]]))
        axes.set_aspect("equal", adjustable="datalim")
        axes.set(xlabel=f"{names[0]} (m)", ylabel=f"{names[1]} (m)", title="From above")
        axes.yaxis.set_inverted(signs[1] < 0)
        axes.legend()
        figure.savefig(path, dpi=100)
