"""People's keypoints from video alone: detect them, follow them from frame to frame, and estimate each pose."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import torch
from PIL import Image
from scipy.optimize import linear_sum_assignment
from tqdm.auto import tqdm

from kinelm.data.image_features import video_features
from kinelm.data.pretrained import load_pretrained
from kinelm.errors import KineLMError
from kinelm.io.keypoints import MAX_PEOPLE
from kinelm.records import Stream, Video
from kinelm.records.group import MAX_KEYPOINTS, Group
from kinelm.records.keypoints import LAYOUTS

DETECTOR, POSE_MODEL = "facebook/detr-resnet-50", "usyd-community/vitpose-base-simple"
#: Any function from a video and the frames per second to read, to its people, can take the default's place.
PoseEstimator = Callable[[Video, float], Group]
_LAYOUT = LAYOUTS["coco17"]


@dataclass
class Tracker:
    """Gives each box the number of the person whose path leads to it, or a new number.

    Attributes:
        patience: Seconds for which someone who is not seen keeps their number.
        reach: How far from the expected place a box may be, in its own diagonals.
    """

    patience: float = 1.0
    reach: float = 0.75
    count: int = field(default=0, init=False)
    _last: dict[int, tuple[float, np.ndarray, np.ndarray]] = field(default_factory=dict, init=False)

    def __call__(self, time: float, boxes: np.ndarray) -> list[int]:
        """Numbers for (n, 4) boxes of left, top, right and bottom. New people are numbered from the left."""
        self._last = {number: seen for number, seen in self._last.items() if time - seen[0] <= self.patience}
        known, numbers = list(self._last), [-1] * len(boxes)
        expected = np.reshape(
            [box + pace * (time - then) for then, box, pace in self._last.values()], (-1, 4)
        )
        diagonals = np.linalg.norm(boxes[:, 2:] - boxes[:, :2], axis=1).clip(1)
        cost = np.linalg.norm(expected[:, None] - boxes, axis=-1) / (np.sqrt(2) * diagonals)
        for row, column in zip(*linear_sum_assignment(np.minimum(cost, self.reach)), strict=True):
            if cost[row, column] < self.reach:
                then, box, _ = self._last[known[row]]
                numbers[column] = known[row]
                self._last[known[row]] = time, boxes[column], (boxes[column] - box) / max(time - then, 1e-6)
        for column in np.argsort(boxes[:, 0]):
            if numbers[column] < 0:
                numbers[column], self._last[self.count] = self.count, (time, boxes[column], np.zeros(4))
                self.count += 1
        return numbers


class TopDownEstimator:
    """A transformers object detector, `Tracker`, and ViTPose. It gives 2D keypoints in the layout coco17.

    Args:
        detector: Hub id or folder of a detector that has the label "person".
        pose_model: Hub id or folder of a ViTPose model.
        person_threshold: The least score of a detection.
        keypoint_threshold: The least score of a keypoint.
    """

    def __init__(
        self,
        detector: str = DETECTOR,
        pose_model: str = POSE_MODEL,
        person_threshold: float = 0.8,
        keypoint_threshold: float = 0.3,
    ) -> None:
        self.person_threshold, self.keypoint_threshold = person_threshold, keypoint_threshold
        self.pose_processor, self.pose_model = load_pretrained(pose_model, "VitPoseForPoseEstimation")
        self.processor, self.detector = load_pretrained(detector, "AutoModelForObjectDetection")
        self.person = [
            int(key) for key, name in self.detector.config.id2label.items() if name.lower() == "person"
        ]
        if not self.person or self.pose_model.config.num_labels != len(_LAYOUT):
            raise KineLMError(
                f"{detector} must have the label 'person', and {pose_model} COCO's 17 keypoints."
            )

    @torch.inference_mode()
    def __call__(self, video: Video, rate: float) -> Group:
        tracker, times, poses = Tracker(max(1.0, 1.5 / rate)), [], []
        for time, pixels in tqdm(video.frames(rate), "Poses", leave=False, unit="frame", delay=2):
            boxes = self.boxes(image := Image.fromarray(pixels))
            poses.append((tracker(time, boxes), self.poses(image, boxes)))
            times.append(time)
            if tracker.count > MAX_PEOPLE or tracker.count * len(times) * len(_LAYOUT) > MAX_KEYPOINTS:
                raise KineLMError(
                    f"{video.name} has shown {tracker.count} people by {time:.0f} s. Cut it shorter."
                )
        keypoints = np.full((tracker.count, len(times), len(_LAYOUT), 2), np.nan)
        for frame, (numbers, found) in enumerate(poses):
            keypoints[numbers, frame] = found
        keypoints = keypoints[np.isfinite(keypoints).any((1, 2, 3))]
        if not len(keypoints):
            raise KineLMError(f"{video.name}: nobody was found in it.")
        names = tuple(f"P{number + 1}" for number in range(len(keypoints)))
        return Group(np.array(times), keypoints, _LAYOUT, names, source=video.name)

    def boxes(self, image: Image.Image) -> np.ndarray:
        """(n, 4) left, top, right and bottom of each person, in pixels."""
        given = self.processor(images=image, return_tensors="pt").to(
            self.detector.device, self.detector.dtype
        )
        found = self.processor.post_process_object_detection(
            self.detector(**given), threshold=self.person_threshold, target_sizes=[image.size[::-1]]
        )[0]
        return found["boxes"].double().cpu().numpy()[np.isin(found["labels"].cpu(), self.person)]

    def poses(self, image: Image.Image, boxes: np.ndarray) -> np.ndarray:
        """(n, 17, 2) pixels of the person in each box, with NaN for doubtful keypoints."""
        if not len(boxes):
            return np.empty((0, len(_LAYOUT), 2))
        model, sized = self.pose_model, [np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).tolist()]
        given = self.pose_processor(image, boxes=sized, return_tensors="pt").to(model.device, model.dtype)
        # ViTPose++ has an expert for each data set, and COCO's is the first.
        output = model(**given, dataset_index=torch.zeros(len(boxes), dtype=torch.long, device=model.device))
        output.heatmaps = output.heatmaps.float()
        found = self.pose_processor.post_process_pose_estimation(output, boxes=sized)[0]
        points, scores = (np.stack([pose[key] for pose in found]) for key in ("keypoints", "scores"))
        return np.where(scores[..., None] >= self.keypoint_threshold, points, np.nan)


@cache
def default_estimator() -> PoseEstimator:
    return TopDownEstimator()


def with_video(group: Group, video: Video, image_model: str) -> Group:
    """The group with the features of a video that starts with it."""
    features = video_features(video, image_model)
    return replace(
        group, video=Stream(features.time + group.time[0], features.values), image_model=image_model
    )
