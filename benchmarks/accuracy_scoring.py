"""Scores a model of accuracy.py on a corpus: its windows, and forecasts of ten seconds."""

from dataclasses import astuple, replace
from functools import cached_property

import numpy as np
import torch
from accuracy_training import config
from lightning.pytorch.utilities import move_data_to_device

import kinelm
from kinelm.data import WindowData
from kinelm.data.corpus import RATE, Corpus, summarise
from kinelm.data.scenes import SceneView
from kinelm.geometry.timing import FPS, PADDED_SPAN
from kinelm.metrics import ForecastError, Report
from kinelm.metrics.intervals import totals_by_trial
from kinelm.metrics.pose import PROTOCOLS
from kinelm.metrics.recordings import truth_of
from kinelm.records.windows import Outputs
from kinelm.training.evaluation import fingerprint

MODES = 3
#: Seconds of a long forecast, which are also those between two of them, and the most that are scored.
HORIZON, MOST_LONG = 10, 24


class Scoring:
    """Keeps the judge, the sentence model and the windows from one row to the next."""

    def __init__(self, options):
        self.options, self._batches = options, {}
        self.judge = kinelm.load(options.shared / "judge" / "last.ckpt")
        self.clips = Corpus(options.corpus).clips(options.split)
        #: Scores that were made under other settings do not compare, and are made again.
        self.settings = {
            "data": summarise(self.clips),
            "judge": fingerprint(self.judge),
            "sentence_model": options.sentence_model,
            "seed": options.seed,
        }

    @cached_property
    def report(self):
        return Report(self.judge, self.options.sentence_model or None).to(self.options.device)

    @torch.no_grad()
    def windows(self, model, corpus=None, split=None, without=()):
        """Every figure of `kinelm validate`, and the totals by trial."""
        batches, trial_of = self._windows(model, corpus or self.options.corpus, split or self.options.split)
        self.report.reset()
        read = {*model.input_names} - {*without}
        for batch in batches:
            inputs = {name: given for name, given in batch.inputs.items() if name in read}
            batch = move_data_to_device(replace(batch, inputs=inputs), model.device)
            self.report.update(model.outputs(batch, MODES, self.options.seed), batch.truth)
        inputs = (
            ["the true past"] if getattr(model, "past", None) == "recorded" else sorted(read, reverse=True)
        )
        return prefixed("", self.report.metrics, trial_of) | {"inputs": inputs}

    def long(self, model, without=()):
        """Forecast errors over the long horizon, at evenly spread moments that have so much future."""
        metrics, trial_of = [ForecastError(protocol) for protocol in PROTOCOLS], []
        read = {*model.input_names} - {*without}
        past = (PADDED_SPAN - 1) * RATE // FPS
        moments = [
            (clip, now)
            for clip in self.clips
            for now in range(past, clip.frame_count - HORIZON * RATE, HORIZON * RATE)
        ]
        for index in np.linspace(0, len(moments) - 1, min(len(moments), MOST_LONG)).round().astype(int):
            stored, now = moments[index]
            clip, recent = stored.read(), slice(now - past, now + 1)
            names = ("time", "positions", "rotations")
            tracking = replace(
                clip.tracking, **{name: getattr(clip.tracking, name)[recent] for name in names}
            )
            futures = model.predict(
                tracking,
                clip.scenes[0] if clip.scenes and "scene" in read else None,
                streams={name: stream for name, stream in clip.streams.items() if name in read},
                modes=MODES,
                seed=self.options.seed << 32 | int(index),
                horizon=HORIZON,
                exact_spatial=False,
            ).futures
            joints = [future.frame.from_library(future.joints) for future in futures]
            truth = truth_of(future=torch.from_numpy(clip.motion.sample(futures[0].time).joints)[None])
            truth.ids += len(trial_of)
            trial_of.append(_trial(stored))
            for metric in metrics:
                metric.update(Outputs(future_joints=torch.from_numpy(np.stack(joints))[None]), truth)
        return prefixed("long/", metrics if trial_of else [], trial_of)

    def _windows(self, model, corpus, split):
        """A method without a scene is not shown it, but its collisions are still counted."""
        data = WindowData(str(corpus), batch_size=48)
        usual = config("small/stage1", self.options)["model"]["init_args"]["scene_view"]
        data.scene_view = model.scene_view if "scene" in model.input_names else SceneView(**usual)
        data.streams = sorted({*model.input_names} - {"tracking", "scene"})
        if "frames" in data.streams:
            data.eval_batch_size = 2
        key = (str(corpus), split, astuple(data.scene_view), *data.streams)
        if key not in self._batches:
            spaced = data.batches(split)
            # A large split's windows are cut again for each row, so that memory stays small.
            kept = list(spaced) if len(spaced.windows) <= 2000 and not data.streams else spaced
            self._batches[key] = kept, [_trial(spaced.clips[clip]) for clip, _ in spaced.windows]
        return self._batches[key]


def prefixed(prefix, metrics, trial_of):
    """Some metrics' figures and totals, under keys that start with `prefix`."""
    values = {key: value for metric in metrics for key, value in metric.compute().items()}
    found = {"values": values, "totals": totals_by_trial(metrics, trial_of)}
    return {part: {prefix + key: value for key, value in figures.items()} for part, figures in found.items()}


def _trial(clip):
    return f"{clip.source}/{clip.name}"
