"""How much of users' data one view holds."""

PAGE_ROWS = 50
PREVIEW_ROWS = 100
LONGEST_CELL = 200
"""On a page. A download has whole cells."""
MOST_DOWNLOAD_BYTES = 64 << 20
_WINDOW_CELLS, _WINDOW_PAGES = 20_000, 20
_DOWNLOAD_CELLS = 2_000_000


def window_rows(columns: int) -> int:
    """Whole pages, which then turn without a run."""
    return PAGE_ROWS * min(max(_WINDOW_CELLS // (PAGE_ROWS * max(columns, 1)), 1), _WINDOW_PAGES)


def download_rows(columns: int) -> int:
    """A round number."""
    return _DOWNLOAD_CELLS // max(columns, 1) // 100 * 100
