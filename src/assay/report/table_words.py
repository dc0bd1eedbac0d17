"""Phrases about how a table was read, which all reports share."""

from assay.phrases import counted
from assay.report.text import line_list, printable
from assay.sources import formats
from assay.sources.model import Described, Lines, Sample

_DELIMITERS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe", " ": "space"}


def how_read(table: Described, runs_shown: int) -> list[str]:
    reading = table.reading
    file_format = formats.named(reading.format)
    phrases = [file_format.label, reading.compression]
    if reading.encoding:
        phrases.append(reading.encoding.upper().replace("CP125", "Windows-125"))
    if reading.delimiter:
        phrases.append(f"{_DELIMITERS.get(reading.delimiter, f'“{reading.delimiter}”')}-separated")
    if reading.header_line:
        phrases.append(f"header on line {reading.header_line}")
    elif file_format.is_grid:
        phrases.append("no header")
    if table.skipped.count:
        phrases.append(f"skipped {line_list(table.skipped.lines, table.skipped.count, runs_shown)}")
    return [printable(phrase) for phrase in phrases if phrase]


def sampling(sample: Sample) -> str:
    rows = counted(sample.size, "row")
    if sample.method == "sequential":
        return f"the first {rows} at most"
    if sample.method == "every_nth":
        return f"one row in every {sample.step:,}, up to {rows}"
    share = f"{sample.percent:g}% of the rows, " if sample.percent else ""
    return f"{share}up to {rows} at random" + ("" if sample.seed is None else f", seed {sample.seed}")


def may_be_malformed(table: Described) -> bool:
    """Tells whether the table was parsed from lines of text. A database's rows, or Parquet's, always fit."""
    return bool(table.malformed.count or table.reading.encoding or formats.named(table.reading.format).is_grid)


def malformed(lines: Lines) -> str:
    return f"{counted(lines.count, 'row')} left out: {line_list(lines.lines, lines.count, runs_shown=8)}"
