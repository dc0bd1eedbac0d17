"""How large a Parquet file's rows are once they are decoded. A few bytes of it can stand for gigabytes."""

from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from assay.engine import BATCH_ROWS
from assay.sources import limits

_CELLS_PER_BATCH = 4_000_000
_BYTES_PER_BATCH = 128 << 20
_BYTES_PER_VALUE = 8
_ROWS_SIZED_TOGETHER = 8 * BATCH_ROWS
_SIMILAR_SIZE = 1.1
"""Reading each dictionary twice would be slow, so one no larger than an earlier one is taken to be like it."""
_ADVICE = "If you trust it, write it again without compression or dictionaries."


def check_footer(name: str, size: int, footer: pq.FileMetaData) -> None:
    """Refuses a file that declares too much for its size. Pages and lists are held whole, so their limit is lower."""
    groups = [footer.row_group(at) for at in range(footer.num_row_groups)]
    lists = [at for at in range(footer.num_columns) if footer.schema.column(at).max_repetition_level]
    elements = sum(group.column(at).num_values - group.num_rows for group in groups for at in lists)
    unpacked = max(sum(group.total_byte_size for group in groups), _BYTES_PER_VALUE * elements)
    limits.check_unpacked(name, packed=size, unpacked=unpacked, advice=_ADVICE)
    check_decoded(name, size, _BYTES_PER_VALUE * footer.num_rows * footer.num_columns)


def check_decoded(name: str, size: int, decoded: int) -> None:
    limits.check_unpacked(name, packed=size, unpacked=decoded, ratio=limits.MAX_DECODED_RATIO, advice=_ADVICE)


class BatchSizes:
    """Chooses how many rows to decode at a time. A dictionary holds a long text once, and a batch once for each row."""

    def __init__(self, footer: pq.FileMetaData) -> None:
        self._footer = footer
        self._measured: dict[int, tuple[int, int]] = {}
        """For each leaf, the size of the largest dictionary that was read, and the longest text in any."""

    def runs(
        self, groups: Sequence[int], leaves: Sequence[int], coded: Callable[[], pq.ParquetFile]
    ) -> Iterator[tuple[list[int], int]]:
        """Yields runs of neighbouring row groups, each with the number of rows to put in a batch.

        `coded` opens the file so that it gives these leaves as dictionaries.
        """
        run, rows, widest = [], 0, 1
        variable = [at for at in leaves if self._footer.schema.column(at).physical_type.endswith("BYTE_ARRAY")]
        for group in groups:
            run.append(group)
            rows += self._footer.row_group(group).num_rows
            widest = max(widest, sum(self._bytes_per_row(group, leaf, coded) for leaf in variable))
            if rows >= _ROWS_SIZED_TOGETHER or group == groups[-1]:
                yield run, max(1, min(BATCH_ROWS, _CELLS_PER_BATCH // max(len(leaves), 1), _BYTES_PER_BATCH // widest))
                run, rows, widest = [], 0, 1

    def _bytes_per_row(self, group: int, leaf: int, coded: Callable[[], pq.ParquetFile]) -> int:
        """Returns the most that a row of a text column may take, as far as its dictionary or fixed length tells."""
        row_group = self._footer.row_group(group)
        chunk = row_group.column(leaf)
        longest: int = self._footer.schema.column(leaf).length or 0
        if chunk.physical_type == "BYTE_ARRAY" and any("DICTIONARY" in each for each in chunk.encodings):
            longest = _most_dictionary_bytes(chunk)
            if longest * min(row_group.num_rows, BATCH_ROWS) > _BYTES_PER_BATCH // self._footer.num_columns:
                longest = self._longest_text(group, leaf, longest, coded)
        return int(max(longest, 0) * chunk.num_values // max(row_group.num_rows, 1))

    def _longest_text(self, group: int, leaf: int, dictionary_bytes: int, coded: Callable[[], pq.ParquetFile]) -> int:
        """Reads the dictionary, for when the bound from its size alone would make batches needlessly small."""
        measured_bytes, longest = self._measured.get(leaf, (0, 0))
        if dictionary_bytes > _SIMILAR_SIZE * measured_bytes:
            first = next(coded().reader.iter_batches(1, [group], [leaf], use_threads=False))
            longest = max(longest, _longest_entry(first.column(0)))
            self._measured[leaf] = dictionary_bytes, longest
        return longest


def _most_dictionary_bytes(chunk: pq.ColumnChunkMetaData) -> int:
    """A dictionary takes at most what the other pages leave of its chunk, and no text in it is longer than that."""
    packed = chunk.data_page_offset - (chunk.dictionary_page_offset or chunk.data_page_offset)
    other_pages = chunk.total_compressed_size - packed if packed else 0
    return int(chunk.total_uncompressed_size - other_pages)


def _longest_entry(values: pa.Array) -> int:
    """Returns the length of the longest text in the dictionary of a column that has one leaf."""
    if isinstance(values, pa.ExtensionArray):
        return _longest_entry(values.storage)
    if pa.types.is_dictionary(values.type):
        return int(pc.max(pc.binary_length(values.dictionary)).as_py() or 0)
    if pa.types.is_struct(values.type):
        return _longest_entry(values.field(0))
    return _longest_entry(values.values) if pa.types.is_nested(values.type) else 0
