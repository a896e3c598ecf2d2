"""Point tokens against coordinates as text: one forecast of 12 steps.

python benchmarks/speed.py waypoints [--json]

Both sides share one language model, prompt and decoding loop. The text side writes as many tokens as `x,y;` to
two decimals takes for a gentle curve at walking pace. Neither is trained, which does not change the time.
"""

import argparse
import json
import sys
import time

import torch
import yaml
from reporting import hardware

from kinelm.data.paths.text import write_points
from kinelm.encoders import PointDecoder, PointEncoder
from kinelm.language import CausalLM
from kinelm.language.decoding import Sampling, decode
from kinelm.models import MotionLM
from kinelm.records.windows import Batch
from kinelm.training.recipe import CONFIGS

OBSERVED, STEPS = 8, 12


def build(backbone):
    """A model with a task for each side."""
    if backbone == "recipe":
        stage = yaml.safe_load((CONFIGS / "waypoints" / "stage1.yaml").read_bytes())
        language_model = CausalLM(**stage["model"]["init_args"]["language_model"]["init_args"])
    else:
        language_model = CausalLM(backbone)
    text = write_points([[0.5 * step, -0.01 * step**2] for step in range(1, STEPS + 1)])
    answers = {
        "ours": {"points": "waypoints", "max_points": STEPS},
        "baseline": {"text": "waypoints_text", "max_tokens": len(language_model.tokenize(text))},
    }
    tasks = {side: {"prompt": "<path>{history:points}<next>", "answer": [f]} for side, f in answers.items()}
    return MotionLM(
        language_model, encoders={"points": PointEncoder}, decoders={"waypoints": PointDecoder}, tasks=tasks
    )


@torch.inference_mode()
def main(arguments):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--json", action="store_true", help="end with one JSON object")
    parser.add_argument("--rounds", type=int, default=2, help="turns per side, of which the best counts")
    parser.add_argument(
        "--backbone", default="openai-community/gpt2-medium", help="a hub id, a folder, or `recipe`"
    )
    options = parser.parse_args(arguments)
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = build(options.backbone).eval().to(device)
    history = torch.tensor([[[0.5 * step, 0.0] for step in range(1 - OBSERVED, 1)]], device=device)
    batch = Batch({"history": {"points": history, "mask": history[..., 1] == 0}})

    # On one thread, processor time is the same as the wall's, less what other programs take.
    clock = time.process_time if device == "cpu" and torch.get_num_threads() == 1 else time.perf_counter

    def turn(task):
        began = clock()
        answers = decode(model.prompts(batch), task, [0], Sampling())
        seconds, written = clock() - began, sum(legal is not None for legal in answers.legal)
        if written != task.fields[0].steps:
            sys.exit(f"{task.name} stopped after {written} of {task.fields[0].steps} tokens.")
        print(f"{task.name:9}{seconds:8.3f} s{written:5} tokens", flush=True)
        return seconds

    decode(model.prompts(batch), model.tasks[0], [0], Sampling())
    turns = [[turn(task) for task in model.tasks] for _ in range(options.rounds)]
    ours, baseline = map(min, zip(*turns, strict=True))
    summary = {"case": "waypoints", "ratio": round(baseline / ours, 2)}
    summary |= {"ours_seconds": round(ours, 4), "baseline_seconds": round(baseline, 4)}
    summary |= {f"{task.name}_tokens": task.fields[0].steps for task in model.tasks}
    summary |= {"steps": STEPS, "precision": "float32", "hardware": hardware(), "backbone": options.backbone}
    summary["clock"] = clock.__name__
    print(json.dumps(summary) if options.json else f"waypoints: {summary['ratio']}x")
