"""Opens one Parquet file, and decodes its rows."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from assay.engine import BATCH_ROWS
from assay.engine.cluster.scans import not_the_same
from assay.errors import AssayError, first_line
from assay.sources.columns import plain_batch
from assay.sources.model import ReadLog
from assay.sources.parquet.sizes import BatchSizes, check_decoded, check_footer
from assay.sources.paths import AnyPath, open_native
from assay.values.buffers import Ints, as_numpy, text_buffers

_LAST_MICROSECOND = 2**63 // 1000
"""The last microsecond that 64 bits of nanoseconds can hold."""
_DISK_BUFFER_BYTES = 256 << 10
_S3_BUFFER_BYTES = 4 << 20


class OpenFile:
    def __init__(self, path: AnyPath, source: pa.NativeFile, footer: pq.FileMetaData | None, int96_unit: str) -> None:
        self._path, self._size = path, source.size()
        self._open = functools.partial(
            pq.ParquetFile,
            source,
            buffer_size=_DISK_BUFFER_BYTES if isinstance(path, Path) else _S3_BUFFER_BYTES,
            pre_buffer=False,
            coerce_int96_timestamp_unit=int96_unit,
            page_checksum_verification=True,
        )
        self._file = self._open(metadata=footer)
        self.footer: pq.FileMetaData = self._file.metadata
        self.schema: pa.Schema = self._file.schema_arrow

    @property
    def is_flat(self) -> bool:
        """Whether no column is nested. Then each column is one leaf of the file's schema, and can be read alone."""
        return not any(pa.types.is_nested(getattr(kind, "storage_type", kind)) for kind in self.schema.types)

    def check_size(self) -> None:
        check_footer(str(self._path), self._size, self.footer)

    def batches(
        self, leaves: list[int], groups: Sequence[int], schema: pa.Schema, sizes: BatchSizes
    ) -> Iterator[pa.RecordBatch]:
        """Decodes these row groups. Leaves go by position, since Arrow takes a dot in a name for a path."""
        rows = decoded = 0
        coded = functools.cache(lambda: self._open(metadata=self.footer, read_dictionary=leaves))
        for run, size in sizes.runs(groups, leaves, coded):
            for batch in self._file.reader.iter_batches(size, run, leaves, use_threads=False):
                for values in batch.columns:
                    _validate(values)
                plain = plain_batch(batch, schema)
                rows += len(plain)
                decoded += plain.get_total_buffer_size()
                check_decoded(str(self._path), self._size, decoded)
                yield plain
        is_whole = len(groups) == self.footer.num_row_groups
        declared = self.footer.num_rows if is_whole else sum(self.footer.row_group(at).num_rows for at in groups)
        if rows != declared:
            raise pa.ArrowInvalid(f"it holds {rows:,} rows, but declares {declared:,}")

    @functools.cached_property
    def int96_leaves(self) -> list[int]:
        return [at for at in range(self.footer.num_columns) if self.footer.schema.column(at).physical_type == "INT96"]

    def int96_ticks(self, unit: str) -> Iterator[Ints]:
        """Yields the timestamps that are stored as INT96, a batch at a time."""
        if leaves := self.int96_leaves:
            reader = self._open(metadata=self.footer, coerce_int96_timestamp_unit=unit).reader
            for batch in reader.iter_batches(BATCH_ROWS, range(self.footer.num_row_groups), leaves, use_threads=False):
                yield np.concatenate([ticks for values in batch.columns for ticks in _ticks(values)])


def _ticks(values: pa.Array) -> Iterator[Ints]:
    if pa.types.is_timestamp(values.type):
        yield as_numpy(values.drop_null().view(pa.int64()))
    elif pa.types.is_struct(values.type):
        yield from (ticks for field in values.flatten() for ticks in _ticks(field))
    elif pa.types.is_nested(values.type):
        yield from _ticks(values.values)


def _validate(values: pa.Array) -> None:
    """Arrow's reader takes the file's word that text is UTF-8."""
    if not pa.types.is_string(values.type) or text_buffers(values)[1].max(initial=0) >= 128:
        values.validate(full=not pa.types.is_primitive(values.type) and not pa.types.is_decimal(values.type))


@contextlib.contextmanager
def opened(path: AnyPath, footer: pq.FileMetaData | None = None, int96_unit: str = "us") -> Iterator[OpenFile]:
    """Opens the file, and explains whatever goes wrong while it is read. Giving its `footer` saves parsing that."""
    try:
        with open_native(path) as source:
            yield OpenFile(path, source, footer, int96_unit)
    except FileNotFoundError:
        raise not_the_same(path) from None
    except PermissionError:
        raise AssayError(f"You may not read {path}. Check its permissions.") from None
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        cause = first_line(error)
        raise AssayError(f"{path} is damaged or is no Parquet file ({cause}). Copy or export it again.") from None


def int96_unit_of(parts: Sequence[AnyPath], first: OpenFile, log: ReadLog) -> str:
    """Chooses the unit in which to read INT96 timestamps.

    They hold the nanoseconds of any year, but Arrow's nanoseconds wrap around outside the years 1677 to 2262.
    """
    if not first.int96_leaves or not any(map(_has_nanoseconds, parts)):
        return "us"
    if any(map(_has_far_years, parts)):
        log.notes.append("Timestamps were cut to the microsecond, since some lie outside the years 1677 to 2262.")
        return "us"
    return "ns"


def _has_nanoseconds(part: AnyPath) -> bool:
    """Hive and Impala write them. Spark does not, so its files need no search."""
    with opened(part) as file:
        if any(key.startswith(b"org.apache.spark.") for key in file.footer.metadata or ()):
            return False
        if not any((ns % 1000).any() for ns in file.int96_ticks("ns")):
            return False
        both = zip(file.int96_ticks("ns"), file.int96_ticks("us"), strict=True)  # those that wrapped do not count
        return any((ns[np.abs(us) < _LAST_MICROSECOND] % 1000).any() for ns, us in both)


def _has_far_years(part: AnyPath) -> bool:
    with opened(part) as file:
        return any((np.abs(us) >= _LAST_MICROSECOND).any() for us in file.int96_ticks("us"))
