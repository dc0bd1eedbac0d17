"""The step expire: removes old rows from what is published and from what waits, and publishes nothing else."""

import dataclasses
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from assay.ingest.capture.base import DELETED
from assay.ingest.columns import arrow_schema
from assay.ingest.cutoffs import cutoff_for, day_first_in, is_expired, undated
from assay.ingest.datafiles import FileRows
from assay.ingest.group import TableError, TableSpec
from assay.ingest.state import Batch, Content, CopiedTable, Cutoff, DataFile, TableVersion
from assay.ingest.steps.switch import passes_gate, publish
from assay.ingest.work import GroupWork
from assay.phrases import counted


def expire(work: GroupWork, specs: Sequence[TableSpec]) -> None:
    def expire_one(spec: TableSpec) -> CopiedTable:
        try:
            return _Expiry(work, spec).applied()
        except TableError as error:
            work.counts(spec).error = str(error)
            return work.table(spec)

    specs = [spec for spec in specs if spec.expire and work.table(spec).published]
    tables = work.each("Expiring", expire_one, specs)
    changed = {}
    for spec, table in zip(specs, tables, strict=True):
        old, new = work.table(spec).published, table.published
        if old and new and (new.data != old.data or new.history != old.history):
            changed[spec.folder] = new
    if changed and not passes_gate(work, changed):
        return
    for spec, table in zip(specs, tables, strict=True):
        old, new = work.table(spec).published, table.published
        work.counts(spec).expired = old.data.rows - new.data.rows if old and new else 0
        work.log(f"{spec.name}: {counted(work.counts(spec).expired, 'row')} expired.")
        if spec.folder in changed:
            table.published = old  # `publish` replaces it, and needs it to retire its files.
        work.state.tables[spec.folder] = table
    if changed:
        publish(work, changed, "expire")
    else:
        work.commit()


class _Expiry:
    """Makes a new state for one table, without the expired rows. It writes data files, and commits nothing."""

    def __init__(self, work: GroupWork, spec: TableSpec) -> None:
        self._work = work
        self._spec = spec
        self._replacements: dict[str, list[DataFile]] = {}
        """What each file has become, by path. The published and the merged version share most of their files."""

    def applied(self) -> CopiedTable:
        table = self._work.table(self._spec)
        assert table.published  # `expire` picks only such tables.
        self._cutoff = self._cutoff_for(table.published)
        return dataclasses.replace(
            table,
            published=self._version(table.published),
            merged=table.merged and self._version(table.merged),
            batches=list(map(self._batch, table.batches)),
        )

    def _cutoff_for(self, published: TableVersion) -> Cutoff:
        """Returns the new cutoff. It is never earlier than the last one, whose rows are gone."""
        data = published.data
        earlier = published.position.cutoff
        wanted = self._spec.expire
        cutoff = cutoff_for(self._spec, data.columns, earlier)
        assert cutoff
        assert wanted
        if earlier and earlier.column == cutoff.column:
            cutoff = dataclasses.replace(cutoff, before=max(earlier.before, cutoff.before))
        if data.columns[cutoff.column] != "string" or not data.files:
            return cutoff
        texts = FileRows(self._work.files, data.files, arrow_schema({cutoff.column: "string"}))
        order = day_first_in(self._work.engine, texts, cutoff, is_given=wanted.day_first is not None)
        if count := sum(undated(rows[cutoff.column], order) for rows in texts.batches()):
            self._work.note(self._spec, f"{counted(count, 'row')} cannot expire, since {cutoff.column!r} is no date.")
        return dataclasses.replace(cutoff, day_first=order)

    def _version(self, version: TableVersion) -> TableVersion:
        position = dataclasses.replace(version.position, cutoff=self._cutoff)
        history = version.history and self._content(version.history)
        return dataclasses.replace(version, data=self._content(version.data), position=position, history=history)

    def _batch(self, batch: Batch) -> Batch:
        position = dataclasses.replace(batch.position, cutoff=self._cutoff)
        data = self._content(batch.data, has_marks=batch.kind == "changed")
        return dataclasses.replace(batch, data=data, position=position)

    def _content(self, content: Content, *, has_marks: bool = False) -> Content:
        if self._cutoff.column not in content.columns:
            return content
        schema = arrow_schema(content.columns | ({DELETED: "boolean"} if has_marks else {}))
        for file in content.files:
            if file.path not in self._replacements:
                self._replacements[file.path] = self._file(file, schema)
        return Content(content.columns, [own for file in content.files for own in self._replacements[file.path]])

    def _file(self, file: DataFile, schema: pa.Schema) -> list[DataFile]:
        files = self._work.files
        cutoff = self._cutoff
        expired = is_expired(files.read(file, pa.schema([schema.field(cutoff.column)])), cutoff)
        if not expired.true_count:
            return [file]
        rows = files.read(file, schema)
        if DELETED in schema.names:  # An expired change becomes a deletion, since the row that it replaces must go.
            rows = rows.set_column(schema.get_field_index(DELETED), DELETED, pc.or_(rows[DELETED], expired))
        else:
            rows = rows.filter(pc.invert(expired))
        folder, _, _ = file.path.partition("/")
        return files.write(folder, [rows], origin=file.origin)
