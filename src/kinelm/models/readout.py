"""From a composite's tokens to bodies, futures and texts."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from kinelm.data.inputs import SPATIAL_FIELDS, spatial_of
from kinelm.geometry import pose_features, skeleton, three_point
from kinelm.geometry.placement import Body, hang, place_past
from kinelm.geometry.planting import plant
from kinelm.geometry.reaching import reach
from kinelm.geometry.timing import PADDED_SPAN
from kinelm.inference.decoded import Decoded
from kinelm.inference.modes import select
from kinelm.language.decoding import Answers, Sampling, decode
from kinelm.models.narrating import FUTURE_TEXT, PAST_TEXT, grouped, narrate
from kinelm.records.windows import Batch

if TYPE_CHECKING:
    from kinelm.models.composite import MotionLM

PAST, FUTURE = "past_motion", "future_motion"


@torch.no_grad()
def decode_windows(
    model: "MotionLM",
    batch: Batch,
    seeds: Sequence[int],
    modes: int,
    obstacles: list[Tensor | None] | None,
    on_motion: Callable[[Decoded], None] | None,
) -> Decoded:
    """One past per window, branching into `modes` futures. With no modes, futures are left out."""
    task, tracking = model.tasks[0], batch.inputs.get("tracking", {})
    forecasts = modes > 0 and FUTURE in task.names
    samples = max(modes, model.candidates) if forecasts and PAST in task.names else max(modes * forecasts, 1)
    found = Decoded(planted=model.refiner is not None)

    def place(answers: Answers) -> None:
        if found.past is None and PAST in answers.values:
            found.past = past_of(model, _firsts(answers, PAST, len(seeds)), tracking, refine=True)

    def pick(answers: Answers) -> Tensor:
        place(answers)
        futures = _futures(model, answers.values).unflatten(0, (len(seeds), -1))
        windows = torch.arange(len(seeds), device=futures.device)[:, None]
        if found.past is not None and (model.pathfinder is not None or samples > modes):
            paths = None if model.pathfinder is None else model.pathfinder(tracking["features"])
            rows, found.futures, found.probabilities = select(found.past, futures, modes, paths, obstacles)
        else:
            # Plain samples are equally probable. Their tokens' own probabilities differ by powers of ten.
            rows = answers.log_probs.sum(1).view(-1, modes).argsort(descending=True)
            found.futures, found.probabilities = (
                futures[windows, rows],
                futures.new_full(rows.shape, 1 / modes),
            )
        if on_motion is not None:
            on_motion(found)
        return (rows + samples * windows).flatten()

    sampling = Sampling(samples, model.temperature, model.top_k, brevity=model.brevity)
    chosen = task.names & {PAST_TEXT, FUTURE_TEXT} - batch.values.keys() if model.sentences else set()
    prompts, skip = model.prompts(batch), chosen | (set() if forecasts else {FUTURE, FUTURE_TEXT})
    answers = decode(prompts, task, seeds, sampling, batch.values, skip, {FUTURE: pick})
    place(answers)
    if wanted := chosen if forecasts else chosen - {FUTURE_TEXT}:
        narrate(model, prompts, answers, wanted, found, seeds, tracking.get("mask"))
    return _with_the_rest(model, found, answers, len(seeds))


@torch.no_grad()
def rollouts_of(model: "MotionLM", batch: Batch, answers: Answers) -> Decoded:
    """Each answer as a window of its own. The refiner is left out, since it would hide what the past's codes say."""
    found = Decoded()
    if PAST in answers.values:
        tracking = {name: value[answers.source] for name, value in batch.inputs["tracking"].items()}
        found.past = past_of(model, answers.values[PAST], tracking, refine=False)
    return _with_the_rest(model, found, answers, len(answers.source))


def past_of(model: "MotionLM", codes: list[Any], tracking: dict[str, Tensor], refine: bool) -> Body:
    """The past that each row's codes describe, placed by the measurements."""
    measured = tracking["features"]
    with torch.autocast(measured.device.type, enabled=False):
        offsets = torch.from_numpy(skeleton.OFFSETS).to(measured).expand(len(measured), -1, -1)
        body = place_past(_features(model, codes), measured, offsets)
        if model.refiner is None or not refine:
            return body
        world, offsets = model.refiner(measured, tracking["mask"], body.joints())
        # Frames before the recording began hold its first pose.
        first = three_point.nearest(tracking["mask"])
        rows = torch.arange(len(first), device=first.device)[:, None]
        positions, rotations = three_point.measurements(measured)
        world = reach(world, offsets[:, None], positions, rotations)[rows, first]
        return plant(hang(world, offsets, positions[:, :, 0]))


def _with_the_rest(model: "MotionLM", found: Decoded, answers: Answers, windows: int) -> Decoded:
    values, each = answers.values, len(answers.source) // windows
    if FUTURE in values and found.futures is None:
        found.futures = _futures(model, values).unflatten(0, (windows, each))
    if PAST_TEXT in values:
        found.past_text = [text or "" for text in _firsts(answers, PAST_TEXT, windows)]
    if FUTURE_TEXT in values:
        found.future_text = grouped([text or "" for text in values[FUTURE_TEXT]], each)
    if SPATIAL_FIELDS[0] in values:
        found.spatial = [spatial_of(values, row * each) for row in range(windows)]
    found.broken = answers.source.new_tensor(answers.broken).view(windows, each)
    return found


def _futures(model: "MotionLM", values: dict[str, list[Any]]) -> Tensor:
    """Decoded after their pasts, so that they start smoothly. The past is decoded alone and never sees them."""
    pasts = values.get(PAST) or [None] * len(values[FUTURE])
    joined = [
        future and (past or future[:1] * len(future)) + future
        for past, future in zip(pasts, values[FUTURE], strict=True)
    ]
    return _features(model, joined, 2 * PADDED_SPAN)[:, PADDED_SPAN - 1 :]


def _features(model: "MotionLM", codes: list[Any], frames: int = PADDED_SPAN) -> Tensor:
    """Pose features of each row. A broken row, which is counted as such, stands still in the rest pose."""
    device = model.tokenizer.code_vectors.device
    rest = torch.eye(3, device=device).expand(1, skeleton.JOINTS, 3, 3)
    features = pose_features.encode(torch.zeros(1, 3, device=device), rest).repeat(len(codes), frames, 1)
    if whole := [row for row, value in enumerate(codes) if value]:
        features[whole] = model.tokenizer.decode(torch.tensor([codes[row] for row in whole], device=device))
    return features


def _firsts(answers: Answers, name: str, windows: int) -> list[Any]:
    return answers.values[name][:: len(answers.source) // windows]
