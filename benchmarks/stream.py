"""Latency, memory and error of live tracking.

python benchmarks/stream.py latency [--seconds 20] [--model DIR] [--out FILE] [OPTIONS OF kinelm stream]
python benchmarks/stream.py memory [--minutes 60] [--model DIR] [--out FILE] [OPTIONS OF kinelm stream]
python benchmarks/stream.py error CMU_FOLDER [--split val] [--pose-rate HZ] [--model DIR] [--out FILE]

The first two run the real command on a generated walk at 90 Hz, with generated depth frames.
"""

import argparse
import itertools
import json
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import torch
from reporting import finish, hardware
from tracking import millimetres, recordings

import kinelm
from kinelm.data.generated import generate
from kinelm.geometry.cameras import Pinhole
from kinelm.geometry.skeleton import COMMON, TRACKED
from kinelm.inference.live import stream
from kinelm.metrics.functional.physics import foot_skating, jitter
from kinelm.training.evaluation import fingerprint

RATE = 90
LAP = [("stand", 1), ("walk", 6), ("left", 2), ("wave", 2), ("right", 2), ("walk", 6), ("stand", 1)]


def walk(frame_every):
    """For each sample of an endless walk down a corridor, its line and now and then a depth frame's."""
    clock = np.arange(20 * RATE) / RATE
    lap = np.concatenate(generate(LAP)[0].three_points().sample(clock), -1)
    onwards = np.append(lap[-1, 0, :2] - lap[0, 0, :2], np.zeros(5))
    lens = Pinhole.with_view(80, 60, 90)
    across, down = np.moveaxis(lens.rays()[..., :2] / lens.rays()[..., 2:], -1, 0)
    depth = np.minimum(2 / np.abs(across), 1.5 / np.abs(down)).round(2).tolist()
    frame = {"depth": depth, "intrinsics": [lens.fx, lens.fy, lens.cx, lens.cy]}
    for number in itertools.count():
        head, left, right = (lap[number % len(lap)] + number // len(lap) * onwards).round(5).tolist()
        fields = [{"time": 1.7e9 + number / RATE, "head": head, "left": left, "right": right}]
        fields += [frame | {"camera": head}] * (number % round(frame_every * RATE) == 0)
        yield fields[0]["time"], "".join(json.dumps(line) + "\n" for line in fields).encode()


@contextmanager
def command(options, extra):
    """The running command, once it is ready, and a function that ends it and returns its timed output."""
    extra = [*extra, *(["--model", options.model] if options.model else [])]
    with (
        ThreadPoolExecutor(1) as pool,
        psutil.Popen(
            [sys.executable, "-m", "kinelm", "stream", *extra], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as child,
    ):
        assert b'"ready"' in child.stdout.readline()
        # The start of a line says all that is needed.
        output = pool.submit(lambda: [(time.perf_counter(), line[:300]) for line in child.stdout])

        def end():
            child.stdin.close()
            *lines, (_, last) = output.result()
            return lines, {name: value for name, value in json.loads(last).items() if name != "type"}

        yield child, end


def cpu_seconds(child):
    return sum(child.cpu_times()[:2])


def latency(options, extra):
    samples, sent = list(itertools.islice(walk(1), round(options.seconds * RATE))), {}
    with command(options, extra) as (child, end):
        start, before = time.perf_counter(), cpu_seconds(child)
        for number, (now, text) in enumerate(samples):
            # Delays count from when a sample was due, so a full pipe cannot hide them.
            sent[now] = start + number / RATE
            time.sleep(max(0, sent[now] - time.perf_counter()))
            child.stdin.write(text)
            child.stdin.flush()
        cores = (cpu_seconds(child) - before) / options.seconds
        lines, result = end()
    delays = defaultdict(list)
    for arrived, line in lines:
        now = float(line.partition(b'"time":')[2].partition(b",")[0])
        delays[line.split(b'"')[3].decode()].append(1000 * (arrived - sent[now]))
    for kind, values in delays.items():
        figures = np.percentile(values, [50, 95, 99, 100]).round(1).tolist()
        result[f"{kind}_ms"] = dict(zip(("median", "p95", "p99", "max"), figures, strict=True))
    return result | {"cores_used": cores, "options": extra}


def memory(options, extra):
    count, megabytes = round(options.minutes * 60 * RATE), {}
    extra = extra or ["--every", "60", "--pose-rate", "3"]
    with command(options, extra) as (child, end):
        for number, (_, text) in enumerate(itertools.islice(walk(5), count), 1):
            child.stdin.write(text)
            if number % (count // 12) == 0:
                megabytes[f"{number / RATE / 60:g}"] = round(child.memory_info().rss / 2**20, 1)
        seconds, result = cpu_seconds(child), end()[1]
    return result | {"resident_mb_by_minute": megabytes, "cpu_seconds": seconds, "options": extra}


@torch.no_grad()
def error(options, extra):
    """Trials are fed at 90 Hz, interpolated, and scored on their own frames, which no later frame reaches."""
    model, found, trials = kinelm.load(options.model), defaultdict(list), 0
    settings = {"pose_rate": options.pose_rate} if options.pose_rate else {}
    for _, (motion, tracking, joints) in recordings(options.folder, (options.split,)):
        step, trials = round(RATE * tracking.spacing), trials + 1
        clock = np.linspace(*tracking.time[[0, -1]], (len(joints) - 1) * step + 1)
        with stream(model, every=0, floor=0, check=False, **settings) as live:
            bodies = {"live": live.extend(clock, *tracking.sample(clock)).joints[::step]}
        bodies |= {"offline": model.predict(tracking, modes=1).motion.joints, "capture": motion.joints}
        for name, body in bodies.items():
            slow = torch.tensor(body[:: round(0.1 / tracking.spacing)])[None]
            every = torch.ones(slow.shape[:2], dtype=torch.bool)
            found[name, "skating_mm_per_s"] += [1000 * foot_skating(slow, every).item()] * slow.shape[1]
            found[name, "jitter_m_per_s3"] += [jitter(slow, every).item()] * slow.shape[1]
            jerk = np.linalg.norm(np.diff(body, 3, axis=0), axis=-1).mean(1) / tracking.spacing**3
            found[name, "jitter_at_capture_rate_m_per_s3"] += list(jerk)
            if name != "capture":
                errors = millimetres(body[:, COMMON], joints)
                found[name, "tracking_mm"] += list(errors)
                found[name, "tracking_after_first_second_mm"] += list(
                    errors[tracking.time >= tracking.time[0] + 1]
                )
                found[name, "head_and_wrists_mm"] += list(millimetres(body[:, TRACKED], tracking.positions))
    result = {"split": options.split, "protocol": "world", "trials": trials, **settings}
    for (name, figure), values in found.items():
        result.setdefault(name, {})[figure] = float(np.mean(values))
    return result


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    parts = {
        part: commands.add_parser(part.__name__, allow_abbrev=False) for part in (latency, memory, error)
    }
    for part, command_line in parts.items():
        command_line.add_argument("--model")
        command_line.add_argument("--out")
        command_line.set_defaults(part=part)
    parts[latency].add_argument("--seconds", type=float, default=20)
    parts[memory].add_argument("--minutes", type=float, default=60)
    parts[error].add_argument("folder", type=Path)
    parts[error].add_argument("--split", default="val", choices=("val", "test"))
    parts[error].add_argument("--pose-rate", type=float)
    options, extra = parser.parse_known_args()
    if extra and options.part is error:
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    about = {"model": fingerprint(kinelm.load(options.model)), "hardware": hardware()}
    finish(about | options.part(options, extra), options.out)


if __name__ == "__main__":
    main()
