"""KineLM against stock transformers, at the paper's sizes.

python benchmarks/speed.py {generate,train,grpo,groups,waypoints} [--json]

`groups` and `waypoints` have baselines and options of their own: add --help after either.
The sides take turns, each in a fresh process: two of them would not fit in memory together.
Each turn loads the model, warms up, and times the work. A side's time is that of its best turn.
"""

import argparse
import ctypes
import gc
import json
import platform
import subprocess
import sys
import threading
import time
from importlib import import_module

import psutil
from reporting import hardware

SIDES = ("ours", "baseline", "authors")
#: Cases that `speed_<case>.main` runs, given the arguments after the case.
OWN_MODULE = ("groups", "waypoints")


def parse():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("case", choices=("generate", "train", "grpo", *OWN_MODULE))
    parser.add_argument("--json", action="store_true", help="end with one JSON object")
    parser.add_argument("--rounds", type=int, default=1, help="turns per side")
    parser.add_argument("--precision", choices=("float32", "bf16"), help="default: bf16 where it is native")
    parser.add_argument("--backbone", default="openai-community/gpt2-medium", help="a GPT-2")
    parser.add_argument("--no-authors", action="store_true", help="skip the authors' settings")
    parser.add_argument("--tiny", action="store_true", help="small encoders, to check this script")
    parser.add_argument("--side", choices=SIDES, help=argparse.SUPPRESS)
    return parser.parse_args()


def turn(options):
    """One side's seconds and peak memory."""
    import torch
    from speed_cases import Work

    from kinelm.precision import has_native_bf16

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    precision = options.precision or ("bf16" if has_native_bf16(device) else "float32")
    precision = "float32" if options.side == "authors" else precision
    work = Work(options.case, options.side, options.backbone, device, precision == "bf16", options.tiny)
    work.run(warm_up=device.type == "cpu")
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        # Memory that was freed while the model was built must not count for either side.
        ctypes.CDLL(None).malloc_trim(0)

    peak, done, process = [0], threading.Event(), psutil.Process()

    def watch():
        while not done.wait(0.02):
            peak[0] = max(peak[0], process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    if device.type == "cuda":
        torch.cuda.synchronize()
        torch.cuda.reset_peak_memory_stats()
    began = time.perf_counter()
    tokens = work.run()
    if device.type == "cuda":
        torch.cuda.synchronize()
    seconds = time.perf_counter() - began
    done.set()
    memory = (
        torch.cuda.max_memory_allocated()
        if device.type == "cuda"
        else max(peak[0], process.memory_info().rss)
    )
    return {
        "seconds": seconds,
        "peak_mb": memory / 2**20,
        "precision": precision,
        "tokens": tokens,
        "hardware": hardware(),
    }


def main():
    if own := next((argument for argument in sys.argv[1:] if argument in OWN_MODULE), None):
        arguments = sys.argv[1:]
        arguments.remove(own)
        import_module(f"speed_{own}").main(arguments)
        return
    options = parse()
    if options.side:
        print(json.dumps(turn(options)))
        return
    turns = {side: [] for side in SIDES[: 2 if options.no_authors else 3]}
    for _ in range(options.rounds):
        for side, results in turns.items():
            command = [sys.executable, *sys.argv, f"--side={side}"]
            output = subprocess.run(command, stdout=subprocess.PIPE, check=True, text=True).stdout
            results.append(last := json.loads(output.splitlines()[-1]))
            print(
                f"{side:9}{last['seconds']:8.2f} s{last['peak_mb']:8.0f} MB  {last['precision']}", flush=True
            )
    if len({tuple(result["tokens"]) for results in turns.values() for result in results}) > 1:
        sys.exit(f"The sides did not do the same work: {turns}")

    seconds = {side: min(result["seconds"] for result in results) for side, results in turns.items()}
    summary = {"case": options.case, "ratio": round(seconds["baseline"] / seconds["ours"], 2)}
    if "authors" in turns:
        summary["ratio_to_authors"] = round(seconds["authors"] / seconds["ours"], 2)
    for side, results in turns.items():
        summary[f"{side}_seconds"] = round(seconds[side], 3)
        summary[f"{side}_peak_mb"] = round(max(result["peak_mb"] for result in results))
    first = turns["ours"][0]
    summary |= dict(zip(("prompt_positions", "answer_tokens"), first["tokens"], strict=True))
    summary |= {"precision": first["precision"], "hardware": first["hardware"], "backbone": options.backbone}
    print(json.dumps(summary) if options.json else f"{options.case}: {summary['ratio']}x")


if __name__ == "__main__":
    main()
