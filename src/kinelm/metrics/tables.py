"""A report's figures as the paper's tables, in plain text."""

from collections.abc import Mapping

from kinelm.metrics.pose import PROTOCOLS
from kinelm.metrics.segments import PARTS
from kinelm.metrics.spatial import QUESTIONS

_COUNTS = ("windows", "modes", "pool", "unanswered")


def _rows(pattern: str, labels: tuple[str, ...]) -> dict[str, str]:
    return {label: pattern.format(label) for label in labels}


# Title, key prefix by row, columns, and decimals.
_TABLES = (
    (
        "Motion prediction, best mode by JPE (mm)",
        _rows("{}/forecast", PROTOCOLS),
        "APE JPE ADE ADE_2s FDE FDE_2s JPE_5s modes windows windows_2s windows_5s",
        1,
    ),
    (
        "Motion tracking (mm; JointAngle and Root in degrees)",
        _rows("{}/tracking", PROTOCOLS),
        "APE Upper Lower JointAngle Root JPE JPE_common windows",
        1,
    ),
    ("Motion realism, all modes", _rows("embedding/{}", PARTS), "FID Diversity Diversity_truth windows", 4),
    ("Description, likeliest mode", _rows("text/{}", PARTS), "BLEU-1 BLEU-4 ROUGE-L SBERT windows", 4),
    (
        "Motion-text alignment, likeliest mode",
        _rows("alignment/{}", PARTS),
        "R@1 R@2 R@3 R@3_truth pool d_gp d_pg d_pp windows",
        4,
    ),
    (
        "Spatial answers",
        _rows("spatial/{}", QUESTIONS) | {"mean": "spatial"},
        "accuracy commonest balanced commonest_balanced windows unanswered",
        3,
    ),
    (
        "Scene collision, world frame, all modes (share of frames)",
        _rows("physics/{}", PARTS),
        "collision collision_truth windows_scene",
        3,
    ),
    (
        "Plausibility, world frame, all modes (skating mm/s, penetration mm, jitter m/s^3)",
        _rows("physics/{}", PARTS),
        "skating skating_truth penetration penetration_truth jitter jitter_truth windows",
        1,
    ),
    ("Malformed answers", {"all modes": "malformed"}, "share windows", 3),
)


def format_tables(values: Mapping[str, float]) -> str:
    """Tables of what `Report.compute` returned. Empty rows, columns and tables are left out."""
    tables = (_table(values, *table) for table in _TABLES)
    return "\n\n".join(filter(None, tables))


def _table(values: Mapping[str, float], title: str, rows: dict[str, str], columns: str, decimals: int) -> str:
    names = [name for name in columns.split() if any(f"{row}/{name}" in values for row in rows.values())]
    lines = [["", *names]]
    for label, row in rows.items():
        cells = [
            _cell(values.get(f"{row}/{name}"), 0 if name.startswith(_COUNTS) else decimals) for name in names
        ]
        if set(cells) - {"-"}:
            lines.append([label, *cells])
    if not names:
        return ""
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    body = ("  ".join([label.ljust(first), *map(str.rjust, cells, widths)]) for label, *cells in lines)
    return "\n".join([title, *body])


def _cell(value: float | None, decimals: int) -> str:
    return "-" if value is None else f"{value:.{decimals}f}"
