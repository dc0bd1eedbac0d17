"""Parts of terminal reports. They take plain text and never read it as markup."""

import math
from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from assay.report.oddities import Level

MAX_WIDTH = 100
# Each level has a sign of its own, for terminals and readers without colour.
LEVEL_SIGNS: dict[Level, str] = {"error": "×", "warning": "!", "info": "·"}
LEVEL_STYLES: dict[Level, str] = {"error": "red", "warning": "yellow", "info": "blue"}
# A full block would touch the line above.
_BLOCKS = "▁▂▃▄▅▆▇"


def cut(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, max(width - 1, 0)) + "…"


def fit(text: str, width: int) -> str:
    """Exactly `width` cells. A long name keeps its end too, since like columns often differ only there."""
    if cell_len(text) > width:
        tail = set_cell_size(text[::-1], width // 3)[::-1]
        text = set_cell_size(text, width - 1 - width // 3) + "…" + tail
    return set_cell_size(text, width)


def sparkline(counts: Sequence[int], width: int) -> str:
    """Exactly `width` cells. Each shows the mean of its bins, and only those with no values are blank."""
    cells = min(len(counts), width)
    groups = [counts[at * len(counts) // cells : (at + 1) * len(counts) // cells] for at in range(cells)]
    means = [sum(group) / len(group) for group in groups]
    peak = max(means)
    return "".join(_BLOCKS[math.ceil(mean / peak * len(_BLOCKS)) - 1] if mean else " " for mean in means).ljust(width)
