"""Parts of terminal reports. They take plain text and never read it as markup."""

from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from assay.report.oddities import Level

MAX_WIDTH = 100
# Each level has a sign of its own, for terminals and readers without colour.
LEVEL_SIGNS: dict[Level, str] = {"error": "×", "warning": "!", "info": "·"}
LEVEL_STYLES: dict[Level, str] = {"error": "red", "warning": "yellow", "info": "blue"}
_BLOCKS = "▁▂▃▄▅▆▇█"


def cut(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, max(width - 1, 0)) + "…"


def fit(text: str, width: int) -> str:
    """Exactly `width` cells. A long name keeps its end too, since like columns often differ only there."""
    if cell_len(text) > width:
        tail = set_cell_size(text[::-1], width // 3)[::-1]
        text = set_cell_size(text, width - 1 - width // 3) + "…" + tail
    return set_cell_size(text, width)


def sparkline(counts: Sequence[int], width: int) -> str:
    """Exactly `width` cells. Each joins equally many bins, and only those with no values are blank."""
    step = max(-(-len(counts) // width), 1)
    sums = [sum(counts[start : start + step]) for start in range(0, len(counts), step)]
    peak = max(sums, default=0)
    return "".join(_BLOCKS[(total * len(_BLOCKS) - 1) // peak] if total else " " for total in sums).ljust(width)
