"""The signatures in docs/api.md. Run this file, or `make api`, to bring them up to date."""

import inspect
import re
from functools import reduce
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
_HEADING, _ROW = re.compile(r"## `([\w.]+)`"), re.compile(r"\| `([\w.]+)(\(.*?\))?` \|")


def rows(text):
    """Each line with the module that it stands under, and its match if it lists a name."""
    module = None
    for line in text.splitlines(keepends=True):
        module = heading[1] if (heading := _HEADING.match(line)) else module
        yield line, module, _ROW.match(line)


def find(module, name):
    *path, last = name.split(".")
    while path and hasattr(import_module(module), "__path__") and find_spec(f"{module}.{path[0]}"):
        module = f"{module}.{path.pop(0)}"
    return reduce(getattr, [*path, last], import_module(module))


def signature(found):
    """Names and defaults. Types are left to `help`."""
    real = inspect.signature(found.__init__ if inspect.isclass(found) else found)
    kept = [p.replace(annotation=p.empty) for p in real.parameters.values() if p.name != "self"]
    return str(inspect.Signature(kept)).replace("=<factory>", "=...").replace("'", '"')


def rewritten(text):
    lines = []
    for line, module, row in rows(text):
        found = row and find(module, row[1])
        lines.append(f"| `{row[1]}{signature(found)}` |{line[row.end() :]}" if row and row[2] else line)
    return "".join(lines)


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
