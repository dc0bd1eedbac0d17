"""The step export: published tables to files and databases. Nothing appears until all have taken their rows."""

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
from assay.ingest.work import Work, counted
from assay.sources.columns import plain_stream, stored_forms
from assay.sources.databases.destinations import Database, publish
from assay.sources.databases.session import Write
from assay.sources.model import Stream
from assay.sources.writers import FORMATS, write_rows


def export(work: Work, specs: Sequence[TableSpec]) -> None:
    engine, paths = work.engine, []
    writes: dict[Database, list[Write]] = {}
    with contextlib.ExitStack() as finished:
        for done, spec in enumerate(specs):
            if not spec.export or not (published := work.table(spec).published):
                continue
            work.progress("Exporting", done, len(specs))
            with _blaming(spec):
                rows, to = _rows(work, spec.export, published.data), work.copy.locate(spec.export.to)
                plain = plain_stream(rows)
                if spec.export.table:
                    key = [column_named(name, plain.schema.names) for name in spec.key if spec.export.mode == "upsert"]
                    table, blaming = engine.store(plain.schema, plain.batches), functools.partial(_blaming, spec)
                    write = Write(None, spec.export.table, spec.export.mode, key, table, False, blaming)
                    writes.setdefault(_database(work, to, spec.export.table), []).append(write)
                else:
                    paths.append(path := _file(work, to))
                    check_distinct(paths)
                    aside = finished.enter_context(replacing(path))
                    for note in write_rows(aside, plain, engine, stored=stored_forms(rows.schema)):
                        work.note(spec, note)
            work.counts(spec).exported = published.data.rows
        if writes:
            publish(writes, engine)
        reach.supervisor.before_publishing()
    for spec in specs:
        if spec.export:
            work.note(spec, f"Exported {counted(work.counts(spec).exported, 'row')} to {spec.export.to}.")


def _rows(work: Work, wanted: Export, content: Content) -> Stream:
    names = [column_named(name, content.columns) for name in wanted.columns] or list(content.columns)
    schema = arrow_schema({name: content.columns[name] for name in names})
    return Stream(schema, work.files.stream(content.files, schema))


def _file(work: Work, to: str | Path) -> Path:
    if "://" in str(to):
        raise AssayError("A database needs a `table`.")
    path, source = Path(to), work.copy.source
    check_output(path, FORMATS, [source])
    for folder in (source, work.copy.target):
        if "://" not in str(folder) and folder and path.resolve().is_relative_to(Path(folder).resolve()):
            raise AssayError(f"{path} lies in the group's own source or target. Export to another folder.")
    return path


def _database(work: Work, to: str | Path, table: str) -> Database:
    database = Database.at(to)
    if table.casefold().rpartition(".")[2] in (s.name.casefold().rpartition(".")[2] for s in work.copy.group.tables):
        try:
            is_source = _place(Database.at(work.copy.source)) == _place(database)
        except AssayError:  # the source is no database
            is_source = False
        if is_source:
            raise AssayError(
                f"The table {table!r} is one that this group reads, and would be lost. Choose another name."
            )
    return database


def _place(database: Database) -> object:
    """Whoever the user is."""
    place = database.place
    return place if isinstance(place, Path) else (place.hosts, place.database)


@contextlib.contextmanager
def _blaming(spec: TableSpec) -> Iterator[None]:
    try:
        yield
    except AssayError as error:
        prefix = f"{spec.name} cannot be exported. "
        raise AssayError(error if " cannot be exported. " in str(error) else f"{prefix}{error}") from None
