"""A finished model on data from elsewhere: HDM05, and the Ego3DLM authors' Nymeria clips."""

import json
from collections import defaultdict

import numpy as np
import torch
from accuracy_scoring import MODES, prefixed

import kinelm
from kinelm.data.importers.bvh import prepare_bvh
from kinelm.files import staged
from kinelm.geometry.skeleton import FEET, TRACKED
from kinelm.metrics import ForecastError, TrackingError
from kinelm.metrics.pose import PROTOCOLS
from kinelm.metrics.recordings import truth_of
from kinelm.records import Frame, Tracking
from kinelm.records.windows import Outputs

#: The authors' names for their models, and ours.
AUTHORS = {
    "ours_withGRPO": "Ego3DLM",
    "ours_noGRPO": "Ego3DLM, Stage II",
    "ours_no3d": "Ego3DLM, no scene",
    "uniegomotion": "UniEgoMotion",
    "egolm": "EgoLM",
    "fiction": "FIction",
}
#: The authors show the best of this many samples.
SHOWN = 8
#: Metres from the floor up to the lowest ankle or toe joint.
_SOLE = 0.02


def hdm05(model, scoring):
    """The clips have no split of their own, so the importer files them all under train. None is trained on."""
    corpus = scoring.options.work / "hdm05-corpus"
    if not corpus.exists():
        with staged(corpus) as scratch:
            prepare_bvh(scoring.options.hdm05, scratch)
    return scoring.windows(model, corpus, "train")


def nymeria(model, options):
    """Scores by method. Ours gets the scan and the true body's head and wrist positions, with no rotations."""
    metrics = defaultdict(lambda: [kind(p) for kind in (TrackingError, ForecastError) for p in PROTOCOLS])
    clips = [
        clip
        for clip in json.loads((options.nymeria / "index.json").read_bytes())
        if clip["kind"] == "forecast"
    ]
    for number, clip in enumerate(clips):
        folder = options.nymeria / "clips" / clip["id"]
        arrays = dict(np.load(folder / "motion.npz"))
        past, future = arrays["past"], arrays["future"]
        frame = Frame(floor=float(np.median(past[:, FEET, 2].min(1))) - _SOLE, floor_from="given")
        positions, rotations = frame.to_library(past[:, TRACKED]), np.full((len(past), 3, 4), np.nan)
        tracking = Tracking(np.arange(len(past)) / 10, positions, rotations, frame, clip["id"])
        scene = (
            kinelm.read_scene(folder / "scene.ply", units="m", up="z")
            if "scene" in model.input_names
            else None
        )
        found = {}
        for modes in (MODES, SHOWN):
            ours = model.predict(tracking, scene, modes=modes, seed=options.seed).arrays()
            found[f"best of {modes}"] = ours["joints"], ours["future_joints"]
        for key, name in AUTHORS.items():
            if f"pred_future_{key}" in arrays:
                found[name] = arrays.get(f"pred_past_{key}"), arrays[f"pred_future_{key}"][None]
        truth = truth_of(torch.from_numpy(past)[None], torch.from_numpy(future)[None])
        truth.ids += number
        for name, (before, after) in found.items():
            outputs = Outputs(future_joints=torch.from_numpy(after[None, :, : len(future)]))
            outputs.past_joints = None if before is None else torch.from_numpy(before[None, : len(past)])
            for metric in metrics[name]:
                metric.update(outputs, truth)
    return {name: prefixed("", own, [clip["sequence"] for clip in clips]) for name, own in metrics.items()}
