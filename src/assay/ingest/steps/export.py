"""The step export, which writes published tables to files and databases. None appears until all are written."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

from assay import reach
from assay.errors import AssayError
from assay.files import check_distinct, check_output, replacing
from assay.ingest.columns import arrow_schema
from assay.ingest.group import Export, TableSpec, column_named
from assay.ingest.state import Content
from assay.ingest.work import GroupWork
from assay.phrases import counted
from assay.sources.columns import plain_stream, stored_forms
from assay.sources.databases.destinations import Destination, publish
from assay.sources.databases.writer import Write
from assay.sources.model import Stream
from assay.sources.writers import FORMATS, write_rows


def export(work: GroupWork, specs: Sequence[TableSpec]) -> None:
    paths: list[Path] = []
    writes: dict[Destination, list[Write]] = {}
    with contextlib.ExitStack() as finished:
        for done, spec in enumerate(specs):
            if not spec.export or not (published := work.table(spec).published):
                continue
            work.progress("Exporting", done, len(specs))
            with _blaming(spec):
                rows = _rows(work, spec.export, published.data)
                to = work.copy.locate(spec.export.to)
                if spec.export.table:
                    write = _write(work, spec, spec.export, plain_stream(rows))
                    writes.setdefault(_destination(work, to, spec.export.table), []).append(write)
                else:
                    paths.append(_file(work, to))
                    check_distinct(paths)
                    aside = finished.enter_context(replacing(paths[-1]))
                    for note in write_rows(aside, plain_stream(rows), work.engine, stored=stored_forms(rows.schema)):
                        work.note(spec, note)
            work.counts(spec).exported = published.data.rows
        if writes:
            publish(writes, work.engine)
        reach.supervisor.before_publishing()
    for spec in specs:
        if spec.export:
            work.note(spec, f"Exported {counted(work.counts(spec).exported, 'row')} to {spec.export.to}.")


def _rows(work: GroupWork, wanted: Export, content: Content) -> Stream:
    names = [column_named(name, content.columns) for name in wanted.columns] or list(content.columns)
    schema = arrow_schema({name: content.columns[name] for name in names})
    return Stream(schema, work.files.stream(content.files, schema))


def _write(work: GroupWork, spec: TableSpec, wanted: Export, rows: Stream) -> Write:
    key = [column_named(name, rows.schema.names) for name in spec.key] if wanted.mode == "upsert" else []
    table = work.engine.store(rows.schema, rows.batches)
    blaming = functools.partial(_blaming, spec)
    return Write(None, str(wanted.table), wanted.mode, key, table, points_may_group=False, blaming=blaming)


def _file(work: GroupWork, to: str | Path) -> Path:
    if "://" in str(to):
        raise AssayError("A database needs a `table`.")
    path, source = Path(to), work.copy.source
    check_output(path, FORMATS, [source])
    for folder in (source, work.copy.target):
        if "://" not in str(folder) and folder and path.resolve().is_relative_to(Path(folder).resolve()):
            raise AssayError(f"{path} lies in the group's own source or target. Export to another folder.")
    return path


def _destination(work: GroupWork, to: str | Path, table: str) -> Destination:
    """Refuses a table that the group itself reads. Schemas are not compared, since either name may leave its out."""
    destination = Destination.at(to)
    own_names = {_without_schema(spec.name) for spec in work.copy.group.tables}
    if _without_schema(table) in own_names and _is_the_source(work, destination):
        raise AssayError(f"The table {table!r} is one that this group reads, and would be lost. Choose another name.")
    return destination


def _without_schema(table: str) -> str:
    return table.casefold().rpartition(".")[2]


def _is_the_source(work: GroupWork, destination: Destination) -> bool:
    try:
        source = Destination.at(work.copy.source)
    except AssayError:  # the source is no database
        return False
    return source.connector.is_same_database(destination.connector)


class _ExportError(AssayError):
    """An error that already names the table whose export failed."""


@contextlib.contextmanager
def _blaming(spec: TableSpec) -> Iterator[None]:
    try:
        yield
    except _ExportError:
        raise
    except AssayError as error:
        raise _ExportError(f"{spec.name} cannot be exported. {error}") from None
