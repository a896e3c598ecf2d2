"""Trains one stage of accuracy.py within its share of a budget."""

import gc
import json
import statistics
import tempfile
import time
from dataclasses import asdict
from pathlib import Path
from typing import ClassVar

import torch
import yaml
from accuracy_rows import STAGES
from lightning.pytorch import Callback
from reporting import hardware

from kinelm.data.augmentation import Augmentation
from kinelm.data.corpus import Corpus, summarise
from kinelm.errors import KineLMError
from kinelm.files import staged
from kinelm.training.launch import launch
from kinelm.training.recipe import CONFIGS
from kinelm.training.runs import LAST

#: The timing leaves out its first steps, and then lasts this many steps or this share of the stage, if longer.
_WARM, _TIMED, _TIMED_SHARE = 2, 3, 0.04


class StepClock(Callback):
    """Each step's seconds, with its loading. On a CPU they are the process's own, which a pause does not add to.

    Joining clips is left out, and shared among the fits of a process. It is done once for each chain, so it
    would make the timed steps slower than the later ones.
    """

    joiners: ClassVar[dict] = {}

    def __init__(self, stop_after: float | None = None):
        self.stop_after, self.seconds = stop_after, []

    def on_train_start(self, trainer, pl_module):
        self.device = pl_module.device
        batches = trainer.train_dataloader.dataset
        self.joiner = self.joiners.setdefault(tuple(clip.digest for clip in batches.clips), batches.joiner)
        batches.joiner, self.last = self, self._now()

    def chain(self, *which):
        start = self._now()
        chain = self.joiner.chain(*which)
        self.last += self._now() - start
        return chain

    def on_train_batch_end(self, trainer, *_):
        before, self.last = self.last, self._now()
        self.seconds.append(self.last - before)
        timed = self.seconds[_WARM:]
        if self.stop_after is not None and len(timed) >= _TIMED and sum(timed) >= self.stop_after:
            trainer.should_stop = True

    def per_step(self, skip=0):
        """A GPU's clock runs on in a pause, which the median leaves out."""
        return (statistics.fmean if self.device.type == "cpu" else statistics.median)(self.seconds[skip:])

    def state_dict(self):
        return {"seconds": self.seconds}

    def load_state_dict(self, state):
        self.seconds = state["seconds"]

    def _now(self):
        if self.device.type == "cpu":
            return time.process_time()
        torch.accelerator.synchronize()
        return time.perf_counter()


def read(path):
    return json.loads(path.read_bytes()) if path.exists() else None


def write(path, value):
    with staged(path) as scratch:
        scratch.write_text(json.dumps(value), encoding="utf-8")


def config(name, options):
    """A file under configs/, with its paths moved to the folders of this run."""
    homes = {
        "runs/small/corpus": options.corpus,
        "runs/small": options.shared,
        "runs/comparisons": options.work,
    }

    def moved(node):
        if isinstance(node, dict):
            return {key: moved(value) for key, value in node.items()}
        if isinstance(node, list):
            return list(map(moved, node))
        home = next((home for home in homes if isinstance(node, str) and node.startswith(home)), None)
        return node if home is None else str(homes[home]) + node.removeprefix(home)

    return moved(yaml.safe_load((CONFIGS / f"{name}.yaml").read_bytes()))


def finished(name, options):
    """A stage's record, if it has been trained to its end."""
    record = read(options.work / name / "budget.json")
    return record if record and "minutes_used" in record else None


def train(name, options):
    """Train a stage, or carry on with it. Its steps are fixed when it first starts."""
    stage, folder = STAGES[name], options.work / name
    data = summarise(Corpus(options.corpus).clips("train"))["fingerprint"]
    record = read(folder / "budget.json")
    if record and record["data"] != data:
        raise KineLMError(f"{folder} was trained on another corpus. Delete it, or give another --work.")
    if finished(name, options):
        return
    if not (record and (folder / LAST).exists()):
        if options.minutes is None:
            raise KineLMError(f"{name} is not trained. Give --minutes, each method's training budget.")
        seconds, steps = 60 * options.minutes * stage.share, stage.most_steps
        twin = stage.like and finished(stage.like, options)
        if twin and twin["budget"] == options.minutes:
            steps = twin["steps"]
        elif seconds:
            with tempfile.TemporaryDirectory() as scratch:
                pace = _fit(name, Path(scratch), 10**6, options, _TIMED_SHARE * seconds).per_step(_WARM)
            steps = min(max(round(seconds / pace), 1), steps or 10**9)
        record = {"budget": options.minutes, "minutes": seconds / 60, "steps": steps, "data": data}
        write(folder / "budget.json", record)
    print(f"{name}: {record['steps']} steps in {folder}", flush=True)
    clock = _fit(name, folder, record["steps"], options)
    used = {
        "minutes_used": clock.per_step() * record["steps"] / 60,
        "clock": clock.device.type,
        "hardware": hardware(),
    }
    write(folder / "budget.json", record | used)
    print(f"{name}: took {used['minutes_used']:.2f} of {record['minutes']:.2f} minutes", flush=True)


def _fit(name, folder, steps, options, stop_after=None):
    stage, timing = STAGES[name], stop_after is not None
    alike = config("comparisons/data", options)["data"]["init_args"]
    data = {
        "augmentation": asdict(Augmentation(**alike["augmentation"])),
        "length_power": alike["length_power"],
        "earliest": alike["earliest"],
        # The time of a loader process would not be counted.
        "workers": 0,
    }
    last = {
        "seed_everything": options.seed,
        "model": {"init_args": {key: round(share * steps) for key, share in stage.phases.items()}},
        "data": {"init_args": data},
        "evaluation": {"enabled": False},
        "trainer": {
            "default_root_dir": str(folder),
            "max_steps": steps,
            "accelerator": options.device,
            "devices": 1,
            "limit_val_batches": 0,
            "val_check_interval": None,
            "log_every_n_steps": max(steps // 20, 1),
            "enable_progress_bar": False,
            "enable_checkpointing": not timing,
            "logger": not timing,
            "callbacks": [{"class_path": f"{__name__}.StepClock", "init_args": {"stop_after": stop_after}}],
        },
    }
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, f"{index}.yaml") for index in range(len(stage.configs) + 1)]
        for path, content in zip(paths, [*(config(c, options) for c in stage.configs), last], strict=True):
            path.write_text(yaml.safe_dump(content, sort_keys=False), encoding="utf-8")
        resume = [f"--ckpt_path={folder / LAST}"] * (folder / LAST).exists()
        trainer = launch(["fit", *(f"--config={path}" for path in paths), *resume])
    clock = next(callback for callback in trainer.callbacks if isinstance(callback, StepClock))
    del trainer
    gc.collect()
    return clock
