"""What the benchmarks share."""

import json
import os
import platform
import re
from pathlib import Path


def hardware():
    import torch

    if torch.cuda.is_available():
        return f"{torch.cuda.get_device_name()}, torch {torch.__version__}"
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    vectors = torch.backends.cpu.get_cpu_capability()
    threads = f"{torch.get_num_threads()} of {os.cpu_count()} cores"
    return f"{name[1] if name else platform.machine()} ({vectors}), {threads}, torch {torch.__version__}"


def finish(result, out=None):
    """Print a result as JSON, and write it to `out` too if that is given."""
    text = json.dumps(
        json.loads(json.dumps(result), parse_float=lambda value: round(float(value), 4)), indent=1
    )
    if out:
        Path(out).write_text(text + "\n")
    print(text)
