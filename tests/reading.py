"""Reads a source as a command does, and gives plain Python values."""

from dataclasses import dataclass

import pyarrow as pa

from assay.engine import open_engine
from assay.progress import silent
from assay.sources import ReadContext, ReadOptions, find_all, load
from assay.sources.model import ReadLog


@dataclass
class Read:
    table: pa.Table
    log: ReadLog

    @property
    def columns(self):
        return self.table.to_pydict()


def read_all(source, **options):
    with open_engine() as engine:
        context = ReadContext(engine, ReadOptions(**options), silent)
        loaded = [load(found, context) for found in find_all([source], context)]
        tables = {each.name: Read(each.table.to_arrow(), each.log) for each in loaded}
    for each in tables.values():
        each.table.validate(full=True)
    return tables


def read_one(source, **options):
    (only,) = read_all(source, **options).values()
    return only
