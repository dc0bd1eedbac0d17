"""UNL files: members and what is derived from them, for a later bulk load. The layouts are Assay's own."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay import reach
from assay.engine import Engine, Table
from assay.errors import AssayError
from assay.hub import store
from assay.hub.ids import ids_of
from assay.hub.model import ID_FIELD
from assay.matching.model import Model
from assay.matching.records import ROW, column_for
from assay.matching.run import prepare
from assay.sources import Loaded, ReadContext, ReadOptions, load
from assay.sources.csv import reader
from assay.sources.model import Stream
from assay.sources.writers import CsvStyle, write_rows
from assay.values.buffers import as_numpy, from_numpy
from assay.values.counted import as_text

HEADS, ATTRIBUTES, COMPARED, BUCKETS = FILES = tuple(f"mpi_mem{part}.unl" for part in ("head", "attr", "cmpd", "bktd"))
_STYLE = CsvStyle(delimiter="|", quote="", escape="\\", header=False)
_READING = ReadOptions(delimiter="|", quote="", escape="\\", encoding="utf-8", exact_layout=True)
_HEADS = pa.schema([("system", pa.string()), ("id", pa.string())])
_BUCKETS = pa.schema([("member", pa.int64()), ("kind", pa.int64()), ("hash", pa.uint64())])
_NUMBER = "#memRecno"


def write(loaded: Loaded, system: str, hub: Path, context: ReadContext, aside: Callable[[str], Path]) -> None:
    """With the hub's model, if there is a hub and that reads these columns. `aside` says where to write each file."""
    engine, table, id_column = context.engine, loaded.table, _id_column(loaded.table.names)
    if not table.rows:
        raise AssayError(f"{loaded.name} has no records to derive anything from.")
    prepared = prepare([loaded], context, _model_of(hub, table.names), [id_column])
    scorer, records = prepared.scorer, prepared.records

    def heads(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        return pa.record_batch([pa.repeat(system, len(batch)), ids_of(batch[0])], _HEADS)

    def buckets(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        keys = np.array(scorer.keys(batch), np.uint64).reshape(-1, len(batch)).T
        places, kinds = np.nonzero(keys)
        columns = as_numpy(batch[ROW])[places], kinds + 1, keys[places, kinds]
        return pa.record_batch(list(map(from_numpy, columns)), _BUCKETS)

    fields = [field.name for field in scorer.model.fields]
    context.progress("Writing", 0, 1)
    _write(aside(HEADS), table.select([id_column]).derive(_HEADS, heads).numbered(), engine)
    _write(aside(ATTRIBUTES), table.rename(_places(len(table.names))).numbered(), engine, table.names)
    _write(aside(COMPARED), records.select([ROW, *fields]), engine, fields)
    _write(aside(BUCKETS), engine.transform(records, _BUCKETS, buckets), engine)


def read(folder: Path, context: ReadContext) -> tuple[Loaded, str]:
    """The members, and their system. The hub derives the rest again, since its model may have changed meanwhile."""
    heads, loaded = (_read(folder / name, context, header) for name, header in ((HEADS, 0), (ATTRIBUTES, 1)))
    names = loaded.table.names[1:-1]
    if len(heads.table.names) != 4 or ID_FIELD.casefold() not in map(str.casefold, names):
        raise _damaged(folder, "their fields are not those that mpxdata writes")
    table = loaded.table.select(names)
    if heads.table.rows != table.rows:
        raise _damaged(folder, f"{HEADS} has {heads.table.rows:,} members, and {ATTRIBUTES} {table.rows:,}")

    def systems(batch: pa.RecordBatch) -> set[str | None]:
        return set(pc.if_else(pc.equal(batch["2"], ids_of(batch["id"])), batch["1"], None).unique().to_pylist())

    both = context.engine.beside([heads.table.rename(_places(4)), table.select([_id_column(names)]).rename(["id"])])
    code, *others = set().union(*context.engine.gather(both, systems))
    if code is None or others:
        raise _damaged(folder, f"{HEADS} and {ATTRIBUTES} are not about the same members of one system")
    return replace(loaded, name=ATTRIBUTES, table=table), code


def discard(folder: Path, members: Sequence[str]) -> None:
    """Deletes the files, if they hold one of these members. `mpxdata` can write them again."""
    if not (folder / HEADS).is_file():
        return
    lines = (re.sub(r"([|\\\r\n])", r"\\\1", name).replace(":", "|", 1) + "|" for name in members)
    wanted = {line.partition("\n")[0].casefold() for line in lines}
    with (folder / HEADS).open(encoding="utf-8", errors="replace", newline="\n") as heads:
        if wanted.isdisjoint(line.removesuffix("\n").partition("|")[2].casefold() for line in heads):
            return
    for name in reversed(FILES):
        (folder / name).unlink(missing_ok=True)


def _model_of(hub: Path, columns: Sequence[str]) -> Model | None:
    if not hub.exists():
        return None
    with store.reading(hub) as opened:
        model, known = Model.model_validate(opened.state.model), set(map(str.casefold, opened.state.columns))
    is_known = known.issuperset(name.casefold() for name in columns if name != _id_column(columns))
    return model if is_known and any(column_for(field, columns) for field in model.fields) else None


def _id_column(names: Sequence[str]) -> str:
    return next(name for name in names if name.casefold() == ID_FIELD.casefold())


def _places(count: int) -> list[str]:
    return list(map(str, range(count)))


def _write(path: Path, table: Table, engine: Engine, header: Sequence[str] = ()) -> None:
    """An empty last column ends each field with a bar."""
    schema = pa.schema((place, pa.string()) for place in _places(len(table.names) + 1))
    first = [pa.record_batch([[name] for name in (_NUMBER, *header, "")], schema)] if header else []
    rows = (
        pa.record_batch([*map(as_text, batch.columns), pa.repeat("", len(batch))], schema) for batch in table.stream()
    )
    write_rows(path, Stream(schema, itertools.chain(first, rows)), engine, _STYLE)


def _read(path: Path, context: ReadContext, header_row: int) -> Loaded:
    reach.current.admit(path)
    if not path.is_file():
        raise AssayError(f"There is no {path.name} in {path.parent}. `mpxdata -ixnCode MEMCOMPUTE` writes it.")
    here = ReadContext(context.engine.local, replace(_READING, header_row=header_row), context.progress)
    loaded = load(reader.find(path, here)[0], here)
    if lines := loaded.log.malformed.lines:
        raise _damaged(path.parent, f"line {lines[0]:,} of {path.name} has the wrong number of fields")
    table = loaded.table
    return (
        replace(loaded, table=context.engine.load(table.schema, table.batches())) if context.engine.cluster else loaded
    )


def _damaged(folder: Path, cause: str) -> AssayError:
    return AssayError(f"The UNL files in {folder} cannot be loaded: {cause}. Run mpxdata again.")
