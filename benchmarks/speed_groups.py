"""LLaMMo against LLaMo-CT: frames of a group per second, from keypoints to the end of the answer.

python benchmarks/speed.py groups [--json]

Both sides have the sizes of configs/llammo, and share one backbone, Human Encoder, decoding loop and answer
length. Keypoints are random, and only the backbone's weights are trained ones. Its LoRA adapters are left out,
as they are once merged.
"""

import argparse
import json
import time

import numpy as np
import torch
import yaml
from lightning.pytorch.utilities import move_data_to_device
from reporting import hardware

from kinelm.data.groups.batches import group_batch, view_of
from kinelm.data.groups.naming import Cast
from kinelm.encoders import CrossTalker, GroupEncoder, HumanEncoder
from kinelm.language import CausalLM
from kinelm.metrics.groups import answers
from kinelm.models import MotionLM
from kinelm.records.group import Group
from kinelm.records.keypoints import LAYOUTS
from kinelm.training.recipe import CONFIGS

QUESTION, FPS = "What is the group doing?", 30


def parse(arguments):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--json", action="store_true", help="end with one JSON object")
    parser.add_argument("--people", type=int, default=22)
    parser.add_argument("--seconds", type=float, default=10, help=f"of each clip, at {FPS} fps")
    parser.add_argument("--clips", type=int, default=4, help="answered in one batch")
    parser.add_argument("--tokens", type=int, default=8, help="in each answer")
    parser.add_argument("--rounds", type=int, default=1, help="turns per side; the best one counts")
    parser.add_argument("--backbone", help="default: that of configs/llammo")
    return parser.parse_args(arguments)


def models(options):
    config = yaml.safe_load((CONFIGS / "llammo" / "stage1.yaml").read_bytes())["model"]["init_args"]
    language_model = CausalLM(options.backbone or config["language_model"]["init_args"]["pretrained"])
    sizes = config["encoders"]["group"]["init_args"]
    sizes["human"] = HumanEncoder(**sizes["human"]["init_args"])
    config["tasks"]["question"]["answer"][0]["max_tokens"] = options.tokens
    for side, encoder in (("ours", GroupEncoder), ("baseline", CrossTalker)):
        model = MotionLM(
            language_model, None, {"group": encoder(language_model.width, **sizes)}, config["tasks"]
        )
        # Neither side may end its answer early.
        field = model.tasks[0].fields[0]
        no_end = field.legal(0)
        field.legal = lambda step, legal=no_end: legal
        yield side, model.to("cuda" if torch.cuda.is_available() else "cpu").eval()


def crowd(people, seconds):
    time = np.arange(round(seconds * FPS)) / FPS
    keypoints = np.random.default_rng(0).normal(size=(people, len(time), len(LAYOUTS["smpl24"]), 3))
    return Group(time, keypoints, LAYOUTS["smpl24"], tuple(f"P{number}" for number in range(people)))


def batch_of(model, groups):
    casts = [Cast(group.names, QUESTION) for group in groups]
    return move_data_to_device(
        group_batch(groups, casts, [QUESTION] * len(groups), view_of(model)), model.device
    )


def prompt_length(model, group):
    return len(model.prompts(batch_of(model, [group])).row(model.tasks[0], 0))


@torch.inference_mode()
def measure(sides, options):
    group, seconds = crowd(options.people, options.seconds), {side: [] for side in sides}
    # One thread's processor time is its elapsed time on an idle machine, and other programs do not add to it.
    alone = torch.get_num_threads() == 1 and not torch.cuda.is_available()
    clock = time.process_time if alone else time.perf_counter
    for model in sides.values():
        answers(model, batch_of(model, [crowd(1, 1)]))
    for _ in range(options.rounds):
        for side, model in sides.items():
            began = clock()
            answers(model, batch_of(model, [group] * options.clips))
            seconds[side].append(clock() - began)
    summary = {"case": "groups", "ratio": round(min(seconds["baseline"]) / min(seconds["ours"]), 2)}
    for side, model in sides.items():
        summary[f"{side}_fps"] = round(options.clips * len(group.time) / min(seconds[side]), 1)
        summary[f"{side}_seconds"] = round(min(seconds[side]), 3)
        summary[f"{side}_prompt_positions"] = {
            people: prompt_length(model, crowd(people, options.seconds)) for people in (2, 8, options.people)
        }
    return summary | {
        "people": options.people,
        "frames": len(group.time),
        "clips": options.clips,
        "answer_tokens": options.tokens,
        "clock": clock.__name__,
        "precision": "float32",
        "hardware": hardware(),
        "backbone": sides["ours"].language_model.backbone.name_or_path,
    }


def main(arguments):
    options = parse(arguments)
    summary = measure(dict(models(options)), options)
    print(json.dumps(summary) if options.json else f"groups: {summary['ratio']}x")
