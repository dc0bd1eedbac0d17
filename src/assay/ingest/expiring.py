"""The step expire: removes old rows from what is published and from what waits, and publishes nothing else."""

import dataclasses
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from assay.ingest import switching
from assay.ingest.capture.base import DELETED
from assay.ingest.columns import arrow_schema
from assay.ingest.cutoffs import cutoff_for, instants, is_expired
from assay.ingest.group import TableError, TableSpec
from assay.ingest.state import Batch, Content, Cutoff, DataFile, TableState, Version
from assay.ingest.work import Work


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
        work.log(f"{spec.name}: {work.counts(spec).expired:,} rows expired.")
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
        cutoff = cutoff_for(self._spec, table.published.data.columns)
        assert cutoff
        earlier = table.published.position.cutoff
        is_later = earlier and earlier.column == cutoff.column and earlier.before > cutoff.before
        self._cutoff: Cutoff = earlier if earlier and is_later else cutoff
        self._refuse_other_text(table.published.data)
        return dataclasses.replace(
            table,
            published=self._version(table.published),
            merged=table.merged and self._version(table.merged),
            batches=list(map(self._batch, table.batches)),
        )

    def _refuse_other_text(self, content: Content) -> None:
        name = self._cutoff.column
        if content.columns[name] == "string" and content.files:
            parts = self._work.files.stream(content.files, arrow_schema({name: "string"}))
            if all(instants(self._work.engine, part[0]).null_count == len(part) for part in parts):
                raise TableError(
                    f"No value of {name!r} is a date such as 2024-01-31. Let rows expire by another column."
                )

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
        files, engine, cutoff = self._work.files, self._work.engine, self._cutoff
        expired = is_expired(engine, files.read(file, pa.schema([schema.field(cutoff.column)])), cutoff)
        if not expired.true_count:
            return [file]
        rows = files.read(file, schema)
        if DELETED in schema.names:  # the row that this one replaces must still go
            rows = rows.set_column(len(schema) - 1, DELETED, pc.or_(rows[DELETED], expired))
        else:
            rows = rows.filter(pc.invert(expired))
        return files.write(file.path.partition("/")[0], [rows], origin=file.origin)
