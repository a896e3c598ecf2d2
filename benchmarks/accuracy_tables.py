"""From the scores of accuracy.py to its JSON result, and from that to Markdown."""

import re

from accuracy_elsewhere import SHOWN
from accuracy_rows import DESCRIPTION, FIGURES, FINDINGS, FORECAST, LONG, NARRATION, ROWS, TRACKING
from accuracy_scoring import MODES

from kinelm.errors import KineLMError
from kinelm.metrics.intervals import Estimate, difference, estimate
from kinelm.metrics.pose import PROTOCOLS

_HEADLINES = (TRACKING, FORECAST, LONG, NARRATION, DESCRIPTION)
#: What a method that has learned should beat, by column.
_FLOORS = {
    "Tracking JPE against mean pose": (TRACKING, "mean-pose"),
    "Forecast JPE against constant velocity": (FORECAST, "constant-velocity"),
    "Against three velocities": (FORECAST, "three-velocities"),
}
_OURS = [f"best of {modes}" for modes in (MODES, SHOWN)]


def _columns(prefix, names):
    return {name: f"{prefix}/{name}" for name in names.split()}


def _text(part):
    return _columns(f"text/{part}", "BLEU-1 BLEU-4 ROUGE-L SBERT") | _columns(
        f"alignment/{part}", "R@3_of_32 d_pg d_pp"
    )


#: By the name of its marker in the page: the columns of a table with every row.
_TABLES = {
    **{f"tracking-{p}": _columns(f"{p}/tracking", "JPE APE Upper Lower JointAngle Root") for p in PROTOCOLS},
    **{
        f"forecast-{p}": _columns(f"{p}/forecast", "JPE APE ADE ADE_2s FDE FDE_2s")
        | {"JPE, first mode": f"{p}/forecast/JPE_likeliest"}
        for p in PROTOCOLS
    },
    "realism": _columns("embedding/future", "FID Diversity")
    | _columns("physics/future", "skating collision"),
    "narration": _text("past"),
    "description": _text("future"),
    "long": _columns("long/world/forecast", "JPE APE ADE FDE")
    | {"JPE, aligned": "long/segment-aligned/forecast/JPE"},
}
_HDM05 = _columns("world/tracking", "JPE JPE_common Upper Lower") | _columns("text/past", "ROUGE-L SBERT")
_NYMERIA = {
    "Tracking APE": "segment-aligned/tracking/APE",
    **_columns("segment-aligned/forecast", "JPE APE ADE_2s FDE"),
    "JPE, world": FORECAST,
}
_SHOWN = {key for table in (*_TABLES.values(), _HDM05, _NYMERIA) for key in table.values()}


def figures(scores):
    """Each figure of the tables as [value, low, high, trials], or alone where it has no interval; and the counts."""
    kept = {
        key: value for key, value in scores["values"].items() if key in _SHOWN or key.endswith("/windows")
    }
    return {key: estimate(key, scores["totals"]) or value for key, value in kept.items()}


def differences(scores):
    """Every paired difference that the tables need, by "first - second" and figure."""
    wanted = {(better, worse, key) for _, better, worse, key in FINDINGS}
    for name, row in ROWS.items():
        wanted |= {(name, row.parent, key) if row.parent else ("ours", name, key) for key in _HEADLINES}
        wanted |= {(name, floor, key) for key, floor in _FLOORS.values() if not row.parent}
    found = {}
    for first, second, key in sorted(wanted):
        if first != second and {first, second} <= scores.keys():
            apart = difference(key, scores[first]["totals"], scores[second]["totals"])
            found.setdefault(f"{first} - {second}", {}).update({key: apart} if apart else {})
    return found


def nymeria_figures(by_method):
    key = _NYMERIA["JPE"]
    return {
        name: figures(scores)
        | {"ours_less_this": [difference(key, by_method[ours]["totals"], scores["totals"]) for ours in _OURS]}
        for name, scores in by_method.items()
    }


def rewritten(page, result):
    """The page with the text between each pair of markers made anew."""
    for name, text in _blocks(result).items():
        pattern = re.compile(rf"(<!-- {name} -->\n).*?(<!-- /{name} -->)", re.DOTALL)
        page, count = pattern.subn(lambda match, text=text: f"{match[1]}{text}\n{match[2]}", page)
        if count != 1:
            raise KineLMError(f"The page needs one pair of markers <!-- {name} --> and <!-- /{name} -->.")
    return page


def _blocks(result):
    methods = [name for name, row in ROWS.items() if not row.parent]
    blocks = {name: _by_row(result, columns, name == "long") for name, columns in _TABLES.items()}
    names = [
        FIGURES[key][0].capitalize().replace("jpe", "JPE").replace("rouge-l", "ROUGE-L") for key in _HEADLINES
    ]
    blocks["budgets"] = _budgets(result)
    blocks["ours"] = _table(
        ["KineLM against", *names],
        [
            [ROWS[n].title, *(_versus(result, "ours", n, key) for key in _HEADLINES)]
            for n in methods
            if n != "ours"
        ],
    )
    blocks["ablations"] = _table(
        ["Ablation", "Against", *names],
        [
            [
                row.title,
                ROWS[row.parent].title,
                *(_versus(result, name, row.parent, key) for key in _HEADLINES),
            ]
            for name, row in ROWS.items()
            if row.parent
        ],
    )
    learners = [name for name in methods if ROWS[name].stages[0] not in ("mean-pose", "zero-shot")]
    blocks["learned"] = _table(
        ["Method", *_FLOORS],
        [
            [ROWS[name].title, *(_versus(result, name, floor, key) for key, floor in _FLOORS.values())]
            for name in learners
            if name == "recurrent" or "recurrent" not in ROWS[name].stages
        ],
    )
    said = ("**shows**", "noise", "**reversed**")
    blocks["findings"] = _table(
        ["Table", "In the paper", "In", "Here"],
        [
            [
                table,
                f"{ROWS[a].title} beats: {ROWS[b].title}",
                FIGURES[key][0],
                _versus(result, a, b, key, said),
            ]
            for table, a, b, key in FINDINGS
        ],
    )
    blocks["hdm05"] = _table(
        ["Method", *_HDM05],
        [
            [ROWS[name].title if name in ROWS else "Bundled model", *_cells(found, _HDM05)]
            for name, found in result["hdm05"].items()
        ],
    )
    blocks["nymeria"] = _table(
        ["Method", "Clips", *_NYMERIA, *(f"JPE of our {ours} against it" for ours in _OURS)],
        [
            [
                f"Bundled model, {name}" if name in _OURS else f"The authors' {name}",
                f"{found['world/forecast/windows']:.0f}",
                *_cells(found, _NYMERIA),
                *("" if name in _OURS else _verdict(FORECAST, apart) for apart in found["ours_less_this"]),
            ]
            for name, found in result["nymeria"].items()
        ],
    )
    return blocks


def _budgets(result):
    lines = []
    for name, row in ROWS.items():
        if found := result["rows"].get(name):
            stages = found["stages"].values()
            budget = "/".join(f"{minutes:g}" for minutes in sorted({stage["budget"] for stage in stages}))
            used, steps = (
                sum(stage["minutes_used"] for stage in stages),
                [str(stage["steps"]) for stage in stages],
            )
            cells = [", ".join(found["inputs"]), budget, f"{used:.2f}", " + ".join(steps)]
        else:
            cells = [_why_not(result, name), "", "", ""]
        lines.append([row.title, f"`{name}`", *cells])
    table = _table(["Method", "`--only`", "Reads", "Budget, minutes", "Used", "Steps"], lines)
    data, stages = (
        result["settings"]["data"],
        [s for row in result["rows"].values() for s in row["stages"].values()],
    )
    about = (
        f"The {result['split']} split has {sum(data['clips'].values())} trials and {data['minutes']} minutes."
    )
    trials = {
        FIGURES[key][0]: row["figures"][key][-1]
        for key in _HEADLINES
        for row in result["rows"].values()
        if key in row["figures"]
    }
    counts = ", ".join(f"{count} for {name}" for name, count in trials.items())
    about += f" Those that count are {counts}." * bool(trials)
    about += f" Generated, not recorded: {', '.join(data['generated'])}." * bool(data["generated"])
    about += f" Trained on {'; '.join(sorted({stage['hardware'] for stage in stages}))}." * bool(stages)
    return f"{table}\n\n{about}"


def _by_row(result, columns, long):
    """Rows that have none of the figures are named below the table."""
    lines, without, waiting = [], [], []
    for name, row in ROWS.items():
        found = result["rows"].get(name)
        if found and any(key in found["figures"] for key in columns.values()):
            lines.append([row.title, *_cells(found["figures"], columns)])
        elif found and (not long or found["long_scored"]):
            without.append(row.title)
        elif not row.absent and name not in result["absent"]:
            waiting.append(row.title)
    notes = [
        f"{what}: {'; '.join(names)}."
        for what, names in (("No such output", without), ("Not run", waiting))
        if names
    ]
    return "\n\n".join([_table(["Method", *columns], lines), *notes]) if lines else "Not run."


def _cells(found, columns):
    return [_cell(key, found.get(key)) for key in columns.values()]


def _cell(key, found):
    if found is None:
        return "-"
    value, low, high, _ = found if isinstance(found, list) else (found, None, None, 0)
    return _number(key, value) + ("" if low is None else f" ± {_number(key, (high - low) / 2)}")


def _number(key, value, sign=""):
    in_mm = "/forecast/" in key or "/tracking/" in key or key.endswith("skating")
    return f"{value:{sign}z.{1 if key.endswith(('Root', 'Angle')) else 0 if in_mm else 3}f}"


def _why_not(result, name):
    reason = ROWS[name].absent or result["absent"].get(name)
    return f"does not apply: {reason}" if reason else "not run"


def _versus(result, first, second, key, said=("**better**", "noise", "**worse**")):
    rows = [result["rows"].get(name) for name in (first, second)]
    if any(ROWS[name].absent or name in result["absent"] for name in (first, second)):
        return "-"
    if not all(rows) or (key == LONG and not all(row["long_scored"] for row in rows)):
        return "not run"
    if not (apart := result["differences"].get(f"{first} - {second}", {}).get(key)):
        return "-"
    budgets = {s["budget"] for row in rows for name, s in row["stages"].items() if name != "mean-pose"}
    return _verdict(key, apart, said) + ", unequal budgets" * (len(budgets) > 1)


def _verdict(key, apart, said=("**better**", "noise", "**worse**")):
    apart = Estimate(*apart)
    word = said[1 - apart.sign if FIGURES[key][1] else 1 + apart.sign]
    spread = "" if apart.low is None else f" ({_number(key, apart.low)} to {_number(key, apart.high)})"
    return f"{word}: {_number(key, apart.value, '+')}{spread}"


def _table(header, lines):
    if not lines:
        return "Not run."
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, ["---"] * len(header), *lines))
