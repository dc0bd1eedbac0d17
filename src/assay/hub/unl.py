"""UNL files, which hold members and what is derived from them, for a later bulk load. The layouts are Assay's own."""

import io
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

HEADS = "mpi_memhead.unl"
ATTRIBUTES = "mpi_memattr.unl"
COMPARED = "mpi_memcmpd.unl"
BUCKETS = "mpi_membktd.unl"
FILES = (HEADS, ATTRIBUTES, COMPARED, BUCKETS)
_STYLE = CsvStyle(delimiter="|", quote="", escape="\\", header=False)
_READING = ReadOptions(delimiter="|", quote="", escape="\\", encoding="utf-8", exact_layout=True)
_HEADS = pa.schema([("system", pa.string()), ("id", pa.string())])
_BUCKETS = pa.schema([("member", pa.int64()), ("kind", pa.int64()), ("hash", pa.uint64())])
_HEAD_FIELDS = ["number", "system", "id", "after the last bar"]
_NUMBER = "#memRecno"


def write(loaded: Loaded, system: str, hub: Path, context: ReadContext, aside: Callable[[str], Path]) -> None:
    """Writes each file to `aside(name)`. It fits a model, unless the hub has one that knows these columns."""
    engine = context.engine
    table = loaded.table
    id_column = _id_column(table.names)
    if not table.rows:
        raise AssayError(f"{loaded.name} has no records to derive anything from.")
    prepared = prepare([loaded], context, _model_of(hub, table.names), [id_column])
    scorer = prepared.scorer
    records = prepared.records

    def heads(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        return pa.record_batch([pa.repeat(system, len(batch)), ids_of(batch[id_column])], _HEADS)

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
    """Returns the members and their system's code. The hub derives the rest again, since its model may have changed."""
    heads = _read(folder / HEADS, context, header_row=0)
    loaded = _read(folder / ATTRIBUTES, context, header_row=1)
    names = loaded.table.names[1:-1]  # The first is the record's number, and the last is empty.
    if len(heads.table.names) != len(_HEAD_FIELDS) or ID_FIELD.casefold() not in map(str.casefold, names):
        raise _damaged(folder, "their fields are not those that mpxdata writes")
    table = loaded.table.select(names)
    if heads.table.rows != table.rows:
        raise _damaged(folder, f"{HEADS} has {heads.table.rows:,} members, and {ATTRIBUTES} {table.rows:,}")

    def systems(batch: pa.RecordBatch) -> set[str | None]:
        """Returns the rows' systems, with None for a row whose id differs between the two files."""
        is_same = pc.equal(batch["id"], ids_of(batch["attribute id"]))
        return set(pc.if_else(is_same, batch["system"], None).unique().to_pylist())

    attribute_ids = table.select([_id_column(names)]).rename(["attribute id"])
    both = context.engine.beside([heads.table.rename(_HEAD_FIELDS), attribute_ids])
    code, *others = set().union(*context.engine.gather(both, systems))
    if code is None or others:
        raise _damaged(folder, f"{HEADS} and {ATTRIBUTES} are not about the same members of one system")
    return replace(loaded, name=ATTRIBUTES, table=table), code


def discard(folder: Path, members: Sequence[str]) -> None:
    """Deletes the files, if they hold one of these members. `mpxdata` can write them again."""
    if not (folder / HEADS).is_file():
        return
    wanted = set(map(_as_head, members))
    with io.TextIOWrapper(reach.open_file(folder / HEADS), encoding="utf-8", errors="replace", newline="\n") as heads:
        lines = (line.removesuffix("\n").partition("|") for line in heads)
        if wanted.isdisjoint(after_number.casefold() for _, _, after_number in lines):
            return
    for name in reversed(FILES):  # The heads go last, so that a second try still finds the member.
        (folder / name).unlink(missing_ok=True)


def _as_head(member: str) -> str:
    """Turns a name such as `crm:17` into `crm|17|`, as its line of the heads has it, up to any line break in the id."""
    escaped = re.sub(r"([|\\\r\n])", r"\\\1", member)
    first_line, _, _ = f"{escaped.replace(':', '|', 1)}|".partition("\n")
    return first_line.casefold()


def _model_of(hub: Path, columns: Sequence[str]) -> Model | None:
    if not hub.exists():
        return None
    with store.reading(hub) as opened:
        model = Model.model_validate(opened.state.model)
        known = set(map(str.casefold, opened.state.columns))
    is_known = known.issuperset(name.casefold() for name in columns if name != _id_column(columns))
    return model if is_known and any(column_for(field, columns) for field in model.fields) else None


def _id_column(names: Sequence[str]) -> str:
    return next(name for name in names if name.casefold() == ID_FIELD.casefold())


def _places(count: int) -> list[str]:
    return list(map(str, range(count)))


def _write(path: Path, table: Table, engine: Engine, header: Sequence[str] = ()) -> None:
    """Writes one file. It adds an empty last column, so that every field ends with a bar."""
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
    if context.engine.cluster:
        return replace(loaded, table=context.engine.load(loaded.table.schema, loaded.table.batches()))
    return loaded


def _damaged(folder: Path, cause: str) -> AssayError:
    return AssayError(f"The UNL files in {folder} cannot be loaded: {cause}. Run mpxdata again.")
