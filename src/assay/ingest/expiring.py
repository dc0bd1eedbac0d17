"""The step expire: removes old rows from what is published and from what waits, and publishes nothing else."""

import dataclasses
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from assay.ingest import switching
from assay.ingest.capture.base import DELETED
from assay.ingest.columns import arrow_schema
from assay.ingest.cutoffs import cutoff_for, is_expired, order_in, undated
from assay.ingest.datafiles import FileRows
from assay.ingest.group import TableError, TableSpec
from assay.ingest.state import Batch, Content, Cutoff, DataFile, TableState, Version
from assay.ingest.work import Work, counted


def expire(work: Work, specs: Sequence[TableSpec]) -> None:
    def expire_one(spec: TableSpec) -> TableState:
        try:
            return _Expiry(work, spec).applied()
        except TableError as error:
            work.counts(spec).error = str(error)
            return work.table(spec)

    specs = [spec for spec in specs if spec.expire and work.table(spec).published]
    tables = dict(zip((spec.folder for spec in specs), work.each("Expiring", expire_one, specs), strict=True))
    before = {folder: work.state.tables[folder].published for folder in tables}
    changed = {
        folder: new
        for folder, table in tables.items()
        if (new := table.published) and (old := before[folder]) and (new.data, new.history) != (old.data, old.history)
    }
    if changed and not switching.passes_gate(work, changed):
        return
    for spec in specs:
        old, table = before[spec.folder], tables[spec.folder]
        work.counts(spec).expired = old.data.rows - table.published.data.rows if old and table.published else 0
        work.log(f"{spec.name}: {counted(work.counts(spec).expired, 'row')} expired.")
        work.state.tables[spec.folder] = dataclasses.replace(table, published=old) if spec.folder in changed else table
    if changed:
        switching.publish(work, changed, "expire")
    else:
        work.commit()


class _Expiry:
    def __init__(self, work: Work, spec: TableSpec) -> None:
        self._work, self._spec = work, spec
        self._done: dict[str, list[DataFile]] = {}

    def applied(self) -> TableState:
        table = self._work.table(self._spec)
        assert table.published  # the caller picks such tables
        self._cutoff = self._cutoff_for(table.published)
        return dataclasses.replace(
            table,
            published=self._version(table.published),
            merged=table.merged and self._version(table.merged),
            batches=list(map(self._batch, table.batches)),
        )

    def _cutoff_for(self, published: Version) -> Cutoff:
        """It never moves back."""
        data, earlier, wanted = published.data, published.position.cutoff, self._spec.expire
        cutoff = cutoff_for(self._spec, data.columns, earlier)
        assert cutoff
        assert wanted
        if earlier and earlier.column == cutoff.column:
            cutoff = dataclasses.replace(cutoff, before=max(earlier.before, cutoff.before))
        if data.columns[cutoff.column] != "string" or not data.files:
            return cutoff
        texts = FileRows(self._work.files, data.files, arrow_schema({cutoff.column: "string"}))
        order = order_in(self._work.engine, texts, cutoff, is_given=wanted.day_first is not None)
        if count := sum(undated(rows[0], order) for rows in texts.batches()):
            self._work.note(self._spec, f"{counted(count, 'row')} cannot expire, since {cutoff.column!r} is no date.")
        return dataclasses.replace(cutoff, day_first=order)

    def _version(self, version: Version) -> Version:
        position = dataclasses.replace(version.position, cutoff=self._cutoff)
        history = version.history and self._content(version.history)
        return dataclasses.replace(version, data=self._content(version.data), position=position, history=history)

    def _batch(self, batch: Batch) -> Batch:
        position = dataclasses.replace(batch.position, cutoff=self._cutoff)
        return dataclasses.replace(batch, data=self._content(batch.data, batch.kind == "changed"), position=position)

    def _content(self, content: Content, has_marks: bool = False) -> Content:
        if self._cutoff.column not in content.columns:
            return content
        schema = arrow_schema(content.columns | ({DELETED: "boolean"} if has_marks else {}))
        for file in content.files:
            if file.path not in self._done:
                self._done[file.path] = self._file(file, schema)
        return Content(content.columns, [own for file in content.files for own in self._done[file.path]])

    def _file(self, file: DataFile, schema: pa.Schema) -> list[DataFile]:
        files, cutoff = self._work.files, self._cutoff
        expired = is_expired(files.read(file, pa.schema([schema.field(cutoff.column)])), cutoff)
        if not expired.true_count:
            return [file]
        rows = files.read(file, schema)
        if DELETED in schema.names:  # the row that this one replaces must still go
            rows = rows.set_column(len(schema) - 1, DELETED, pc.or_(rows[DELETED], expired))
        else:
            rows = rows.filter(pc.invert(expired))
        return files.write(file.path.partition("/")[0], [rows], origin=file.origin)
