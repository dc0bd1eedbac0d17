"""The three kinds of sample. Each keeps the rows in their order."""

import math
import random
import re
from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np
import pyarrow as pa

from assay.engine import Engine, Table
from assay.errors import AssayError
from assay.sources.model import Sample
from assay.values.buffers import Ints


def parse_sample(text: str, seed: int | None = None) -> Sample:
    """Parses `--sample`. A random sample always gets a seed, so that its result can say how to draw it again."""
    method, *parts = (part.strip() for part in text.lower().replace("every-nth", "every_nth").split(","))
    percent = None
    if method == "random" and parts and re.fullmatch(r"\d*\.?\d+%", parts[-1]) and 0 < float(parts[-1][:-1]) <= 100:
        percent = float(parts.pop()[:-1])
    numbers = [int(part) for part in parts if part.isdecimal() and 0 < int(part) < 2**31]
    if seed is not None and seed < 0:
        raise AssayError("--seed takes a whole number from 0 up.")
    match method, numbers if len(numbers) == len(parts) else None:
        case "sequential", [size]:
            return Sample("sequential", size)
        case "every_nth", [size, step]:
            return Sample("every_nth", size, step=step)
        case "random", [size]:
            return Sample("random", size, seed=random.randrange(10**6) if seed is None else seed, percent=percent)
    raise AssayError(f"--sample takes sequential,SIZE or every_nth,SIZE,N or random,SIZE[,PERCENT%], not {text!r}.")


def leading_rows(batches: Iterable[pa.RecordBatch], sample: Sample) -> Iterator[pa.RecordBatch]:
    """Yields rows N, 2N and so on, where N is the sample's step, and reads no further than it needs."""
    step = sample.step or 1
    wanted = sample.size
    seen = 0
    for batch in batches:
        positions = np.arange((step - 1 - seen) % step, batch.num_rows, step)[:wanted]
        yield batch.take(positions)
        wanted -= len(positions)
        seen += batch.num_rows
        if not wanted:
            return


def random_positions(rows: int, sample: Sample) -> Ints:
    """Picks the same rows for the same seed, whatever the source's format. Positions count from 0."""
    generator = np.random.default_rng(sample.seed)
    size = min(sample.size, math.ceil(rows * Fraction(str(sample.percent or 100)) / 100))
    return np.sort(generator.choice(rows, size, replace=False, shuffle=False))


def rows_at(engine: Engine, table: Table, positions: Ints) -> Table:
    rows = pa.record_batch({"row": positions + 1})
    return engine.rows_at(table, engine.store(rows.schema, [rows]))
