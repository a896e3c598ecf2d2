"""From a file's paths to one walker's next waypoints."""

from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float
from lightning.pytorch.utilities import move_data_to_device
from torch import Tensor

from kinelm.data.image_features import video_features
from kinelm.data.paths.datamodule import pace_of
from kinelm.data.paths.recent import excerpt, recent_tracks, walker_index
from kinelm.data.paths.text import read_points
from kinelm.data.paths.tracks import LONGEST_GAP
from kinelm.data.paths.windows import PROMPT_VALUES, Windows
from kinelm.errors import KineLMError
from kinelm.inference.forecast import Forecast
from kinelm.language.decoding import Sampling, decode
from kinelm.language.prompts import Prompts
from kinelm.language.template import Task
from kinelm.records import Video
from kinelm.records.paths import Paths
from kinelm.records.windows import Batch

WAYPOINTS, AS_TEXT, DESTINATION = "waypoints", "waypoints_text", "destination"


class Futures(NamedTuple):
    """Metres in each window's frame, likeliest first. `followed` is False where text had to be mended."""

    points: Float[Tensor, "batch modes steps 2"]
    probabilities: Float[Tensor, "batch modes"]
    followed: Bool[Tensor, "batch modes"]


def forecasting_task(model: Any) -> Task | None:
    return next((task for task in getattr(model, "tasks", ()) if task.names & {WAYPOINTS, AS_TEXT}), None)


def most_futures(task: Task) -> int:
    return max((field.decoder.proposals for field in task.point_fields if field.sampled), default=1)


def reads_goal(task: Task) -> bool:
    """Whether the prompt has a goal. A task without one may be given the goal as its destination."""
    return any(slot.name in ("goal", "goal_text") for slot in task.slots)


@torch.no_grad()
def forecast_windows(model: Any, task: Task, batch: Batch, steps: int, modes: int = 1) -> Futures:
    """Futures from the batch's prompts alone. It reads no answer in the batch, and so no rationale."""
    shown = {name: batch.values[name] for name in PROMPT_VALUES if name in batch.values}
    prompts: Prompts = model.prompts(Batch(batch.inputs, shown))
    goal, given = batch.inputs.get("goal"), {}
    if goal and not reads_goal(task) and goal["mask"].all():
        given[DESTINATION] = goal["points"].tolist()
    answers = decode(prompts, task, range(len(batch)), Sampling(modes), given, lengths={WAYPOINTS: steps})
    if WAYPOINTS in task.names:
        points, followed = np.array(answers.values[WAYPOINTS]), [True] * len(answers.source)
    else:
        last = batch.inputs["history"]["points"][answers.source, -2:].diff(dim=1)[:, 0].float().cpu().numpy()
        read = [
            read_points(text, steps, step) for text, step in zip(answers.values[AS_TEXT], last, strict=True)
        ]
        points, followed = np.stack([path for path, _ in read]), [whole for _, whole in read]
    return Futures(
        torch.tensor(points, dtype=torch.float32).view(-1, modes, steps, 2),
        answers.log_probs.sum(1).view(-1, modes).softmax(1).cpu(),
        torch.tensor(followed).view(-1, modes),
    )


def forecast(
    model: Any,
    paths: Paths,
    steps: int,
    goal: Any = None,
    video: Video | None = None,
    modes: int = 1,
    walker: str | None = None,
    at: float | None = None,
) -> Forecast:
    """The next `steps` points of one walker. Everyone else in `paths` is a possible neighbour.

    Args:
        goal: (2,) metres in the frame of `paths`: where the walker will be after the model's `goal_steps`.
        video: The walker's view, from the first sample of `paths` on.
        modes: Futures. One is the best single guess, and several spread out to cover what may happen.
        walker: One of `paths.walkers`, if there are several.
        at: Forecast from this time in seconds, and read nothing later. None is the walker's last sample.
    """
    pace, task = pace_of(model), forecasting_task(model)
    if task is None:
        raise KineLMError(
            f"The model ({model.source}) writes no waypoints. Give that of the recipe's last stage."
        )
    _check_request(task, pace, steps, modes, goal)
    index = walker_index(paths, walker)
    tracks, now = recent_tracks(paths, index, at, pace)
    if video is not None:
        if "video" not in model.encoders or "video" in pace["without"]:
            raise KineLMError(f"The model ({model.source}) was trained without video. Leave --video out.")
        end = now - paths.time.min()
        recent = excerpt(video, end - (pace["observed"] - 1) * pace["interval"] - LONGEST_GAP, end)
        tracks = tracks.with_video(video_features(recent, model.image_model), end, pace["interval"])
        if tracks.frame[-1] < 0:
            raise KineLMError(
                f"{video.name} ends before the forecast starts, {end:.1f} s into {paths.name}. "
                "The two must start together."
            )
    windows = Windows.cut(tracks, np.array([len(tracks) - 1]), pace["observed"])
    history, others = windows.history[0], windows.others[0, windows.has_others[0]]
    _check_reach(paths.name, history, goal, pace)
    if goal is not None:
        windows.goal, windows.has_goal = np.array([goal], float), np.array([True])
    # A model whose prompt names no number writes its whole horizon, and rightly so.
    asked = steps if any(slot.name == "steps" for slot in task.slots) else pace["steps"]
    frames, batch = windows.centre(), windows.prompt([asked])
    batch.inputs = {name: given for name, given in batch.inputs.items() if name not in pace["without"]}
    was_training = model.training
    try:
        found = forecast_windows(model.eval(), task, move_data_to_device(batch, model.device), asked, modes)
    finally:
        model.train(was_training)
    return Forecast(
        time=now + pace["interval"] * np.arange(1, steps + 1),
        points=frames.leave(found.points.double().numpy())[0, :, :steps],
        probabilities=found.probabilities[0].numpy(),
        followed=bool(found.followed.all()),
        history=history,
        neighbours=others,
        goal=None if goal is None else np.array(goal, float),
        up=paths.up,
    )


def _check_request(task: Task, pace: dict[str, Any], steps: int, modes: int, goal: Any) -> None:
    if not 1 <= steps <= pace["steps"]:
        raise KineLMError(
            f"--steps is {steps}, and this model forecasts 1 to {pace['steps']} steps of {pace['interval']} s. "
            "For more, train with a larger data.steps and max_points (see docs/waypoints.md)."
        )
    if not 1 <= modes <= most_futures(task):
        raise KineLMError(f"--modes is {modes}, and this model gives at most {most_futures(task)}.")
    if goal is None:
        return
    if np.shape(goal) != (2,) or not np.isfinite(goal).all():
        raise KineLMError("--goal must be two finite numbers, in metres.")
    if not reads_goal(task) and DESTINATION not in task.names:
        raise KineLMError("This model was trained without goals. Leave --goal out.")
    if not reads_goal(task) and modes > 1:
        raise KineLMError(
            "This model's futures differ by their goal, so with --goal there is one. Leave --modes out."
        )


def _check_reach(name: str, history: np.ndarray, goal: Any, pace: dict[str, Any]) -> None:
    """Far beyond its training the model would still answer, with nonsense."""
    fastest = pace["longest_step"] / pace["interval"]
    if (speed := np.linalg.norm(np.diff(history, axis=0), axis=1).max() / pace["interval"]) > 1.5 * fastest:
        raise KineLMError(
            f"{name}: the walker moves at {speed:.3g} m/s, and the model has seen up to {fastest:.3g}. "
            "Check for a jump, and that the file is in metres and seconds."
        )
    reach = pace["longest_step"] * pace["goal_steps"]
    if goal is not None and (distance := np.hypot(*(goal - history[-1]))) > reach:
        raise KineLMError(
            f"--goal is {distance:.3g} m away. It is where the walker will be in "
            f"{pace['goal_steps'] * pace['interval']:g} s, at most {reach:.3g} m on. Give a point on the way."
        )
