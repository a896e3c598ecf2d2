"""Scores forecasts of waypoints in `validate` and `test`."""

from typing import Any

import torch

from kinelm.data.paths.windows import without_goal
from kinelm.inference.waypoints import (
    DESTINATION,
    forecast_windows,
    forecasting_task,
    most_futures,
    reads_goal,
)
from kinelm.metrics.paths import PathError, constant_velocity, displacement
from kinelm.metrics.scorer import gathering_device
from kinelm.records.windows import Batch


class PathScorer:
    """The errors of one forecast and of the best of all futures, both without a goal, and of one with it."""

    def __init__(self) -> None:
        self.errors = PathError().to(gathering_device())
        self.errors.reset()

    def update(self, model: Any, batch: Batch) -> None:
        if (task := forecasting_task(model)) is None:
            return
        truth, blind = torch.tensor(batch.values["waypoints"]), without_goal(batch)
        steps, modes = truth.shape[1], most_futures(task)
        one = forecast_windows(model, task, blind, steps)
        history = batch.inputs["history"]["points"].float().cpu()
        futures = {"one": one.points, "constant_velocity": constant_velocity(history, steps)}
        if modes > 1:
            futures["best"] = forecast_windows(model, task, blind, steps, modes).points
        if reads_goal(task) or DESTINATION in task.names:
            futures["goal"] = forecast_windows(model, task, batch, steps).points
        values = {"followed": one.followed, "futures": torch.full((len(truth),), modes)}
        for kind, points in futures.items():
            values[f"{kind}_ade"], values[f"{kind}_fde"] = displacement(points, truth)
        self.errors.update(torch.tensor(batch.values["window"]), values)

    def compute(self) -> dict[str, float]:
        return self.errors.compute()
