"""Questions about a scene."""

import re
from typing import TYPE_CHECKING

import numpy as np
import torch
from lightning.pytorch.utilities import move_data_to_device

from kinelm.data import inputs
from kinelm.data.image_features import video_features
from kinelm.data.scenes import scene_window, spatial_sentence
from kinelm.errors import KineLMError
from kinelm.inference.checks import check_input
from kinelm.language.decoding import Sampling, decode
from kinelm.records import Scene, Video
from kinelm.records.windows import Batch

if TYPE_CHECKING:
    from kinelm.models.composite import MotionLM

_ABOUT_FREE_SPACE = re.compile(
    r"\b(obstacles?|blocked|clearance|free space|in (my|the) way|(much|enough|more|most) (room|space)"
    r"|(way|path|front|left|right|ahead) (is )?(clear|free)|(best|optimal|clearest) (direction|way)"
    r"|(can|should) i (go|walk|move|step|turn)|(direction|way) to (go|walk|move))\b",
    re.IGNORECASE,
)


@torch.inference_mode()
def ask(
    model: "MotionLM",
    scene: Scene,
    head: np.ndarray,
    heading: float = 0.0,
    question: str | None = None,
    video: Video | None = None,
    exact_spatial: bool = True,
) -> str:
    """Answer a question about a scene in the library's frame, for a head at (3,) metres facing `heading` radians.

    No question, or one about obstacles or free space, gets the spatial answer: Algorithm 1's own or, without
    `exact_spatial`, the model's. Any other needs a model that was trained on semantic questions.
    """
    window = scene_window(scene, model.scene_view, head, heading, np.inf, np.random.default_rng(0))
    spatial = not question or bool(_ABOUT_FREE_SPACE.search(question))
    for name in ["scene"] * (not spatial or not exact_spatial) + ["video"] * (video is not None):
        check_input(model, name)
    if spatial and exact_spatial:
        return spatial_sentence(window.spatial)

    wanted = set(inputs.SPATIAL_FIELDS) if spatial else {"answer"}
    task = next((task for task in model.tasks if wanted <= task.names), None)
    if task is None:
        raise KineLMError(
            f"The model ({model.source}) was not trained on such questions. Ask about obstacles or free space, "
            "or give a --model from `kinelm recipe video` or `paper` to ask about objects."
        )
    batch = Batch({"scene": inputs.scene_input([window])}, {"question": [question]})
    if video is not None:
        stream = video_features(video, model.image_model)
        batch.inputs["video"] = inputs.stream_input(
            [inputs.recent(stream, stream.time[-1])], stream.values.shape[1]
        )
    prompts = model.prompts(move_data_to_device(batch, model.device))
    values = decode(prompts, task, [0], Sampling(), skip=task.names - wanted).values
    answer = inputs.spatial_of(values, 0)
    if spatial and answer is None:
        raise KineLMError(
            f"{scene.name} has nothing within {model.scene_view.radius} m of the head to answer from."
        )
    return values["answer"][0] if answer is None else spatial_sentence(answer)
