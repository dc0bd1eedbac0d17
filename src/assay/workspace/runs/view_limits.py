"""How much of users' data one view holds."""

PAGE_ROWS = 50
PREVIEW_ROWS = 100
LONGEST_CELL = 200
"""Longer cells are cut on a page. A download has whole cells."""
MOST_DOWNLOAD_BYTES = 64 << 20
MOST_WORKBOOK_BYTES = 48 << 20
"""In base64 it is as large as any other download."""
_WINDOW_CELLS = 20_000
_WINDOW_PAGES = 20
_DOWNLOAD_CELLS = 2_000_000


def window_rows(columns: int) -> int:
    """Returns how many rows one run fetches. They make whole pages, which then turn without a further run."""
    return PAGE_ROWS * min(max(_WINDOW_CELLS // (PAGE_ROWS * max(columns, 1)), 1), _WINDOW_PAGES)


def download_rows(columns: int) -> int:
    """Returns how many rows a download holds at most, rounded down to hundreds."""
    return _DOWNLOAD_CELLS // max(columns, 1) // 100 * 100
