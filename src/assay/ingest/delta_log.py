"""A table's Delta log, which is what readers see. One commit to it shows them a new version.

deltalake reads the log and makes its checkpoints. The commit is written here, because its `create_write_transaction`
(as of 1.7) cannot change the columns and keep some files: `append` ignores the schema, `overwrite` both removes and
adds each kept file, which the protocol forbids within one commit, and neither raises the protocol for a first
timestamp without a zone.
"""

import contextlib
import json
import re
import time
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from assay.errors import AssayError, first_line, import_extra
from assay.ingest.group import TableError, TableSpec
from assay.ingest.state import Columns, Content, DataFile
from assay.ingest.work import GroupWork

CHECKPOINT_EVERY = 50
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_STORAGE_FAILED = re.compile(
    r"Generic (S3|LocalFileSystem) error|lacked (the necessary privileges|valid authentication)"
)
"""This matches the errors of the library object_store, which deltalake passes on only as text."""
_WITHOUT_ZONE = "timestampNtz"
_FEATURES = [_WITHOUT_ZONE, "appendOnly", "invariants"]
"""Writer version 2 implies the last two, so a table that goes from there to version 7 must name them."""


def refuse_foreign(work: GroupWork, spec: TableSpec) -> None:
    """Raises if a folder that the table has not published to yet already holds a Delta table."""
    published = work.table(spec).published
    unused = []
    if not published:
        unused.append(spec.folder)
    if spec.history and not (published and published.history):
        unused.append(spec.history_folder)
    for folder in unused:
        if has_log(work, folder):
            raise TableError(
                f"{work.copy.target}/{folder} is a Delta table that this group did not make. "
                "Move it away, or choose another target."
            )


def show(work: GroupWork, folder: str, content: Content) -> None:
    """Commits the content to the folder's Delta log as the group's latest switch, unless the log has it already."""
    writer = f"assay-{work.state.id}"
    switch = work.state.switch or 0
    while True:  # It tries again if another writer takes the commit's number first.
        table = _open(work, folder) if has_log(work, folder) else None
        moment = time.time_ns() // 1_000_000
        with _explained(work, folder):
            if not (changes := list(_actions(table, content, moment))):
                return
            number = table.version() + 1 if table else 0
            is_ahead = table and (table.transaction_version(writer) or 0) >= switch
        if is_ahead:
            # Either the state was restored from a backup, or a later run has taken over. In that case, this raises.
            work.commit()
        info = {"timestamp": moment, "operation": "WRITE", "operationParameters": {}, "engineInfo": "assay"}
        actions = [{"commitInfo": info}, {"txn": {"appId": writer, "version": switch, "lastUpdated": moment}}, *changes]
        lines = "".join(f"{json.dumps(action)}\n" for action in actions)
        if work.storage.create(f"{folder}/_delta_log/{number:020}.json", lines.encode()):
            break
    if table and number % CHECKPOINT_EVERY == 0:
        with _explained(work, folder):
            table.update_incremental()
            table.create_checkpoint()
            table.cleanup_metadata()


def has_log(work: GroupWork, folder: str) -> bool:
    log = f"{folder}/_delta_log"
    return any(work.storage.read(f"{log}/{name}") is not None for name in ("_last_checkpoint", f"{0:020}.json"))


def _open(work: GroupWork, folder: str) -> Any:
    deltalake = import_extra("deltalake", "delta", "Ingestion")
    with _explained(work, folder):
        return deltalake.DeltaTable(
            f"{work.copy.target.rstrip('/')}/{folder}", storage_options=work.storage.delta_options()
        )


@contextlib.contextmanager
def _explained(work: GroupWork, folder: str) -> Iterator[None]:
    try:
        yield
    # deltalake raises plain `Exception` too.
    except Exception as error:
        if _STORAGE_FAILED.search(str(error)):
            advice = "The storage failed, not the log. Run the group again once the target can be reached and has room."
        else:
            advice = "If that lasts, remove its folder _delta_log, and run the group again."
        cause = first_line(error)
        raise AssayError(f"The Delta log of {work.copy.target}/{folder} cannot be used ({cause}). {advice}") from None


def _actions(table: Any, content: Content, moment: int) -> Iterator[dict[str, Any]]:
    """Yields the Delta actions that turn the table, which is None if it has no log yet, into this content."""
    features = set(table.protocol().writer_features or ()) if table else set()
    if table and (table.protocol().min_writer_version not in (2, 7) or not features.issubset(_FEATURES)):
        raise AssayError("another program has turned on features that Assay does not write")
    if "timestamp_ntz" in content.columns.values() and _WITHOUT_ZONE not in features:
        named = {"readerFeatures": [_WITHOUT_ZONE], "writerFeatures": _FEATURES}
        yield {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **named}}
    elif not table:
        yield {"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}
    shown = json.loads(table.schema().to_json())["fields"] if table else []
    if [(field["name"], field["type"]) for field in shown] != list(content.columns.items()):
        yield {"metaData": _metadata(table, content.columns, moment)}
    present = {uri.rpartition("/")[2] for uri in table.file_uris()} if table else set()
    wanted = {file.path.rpartition("/")[2]: file for file in content.files}
    for name in sorted(present - wanted.keys()):
        yield {"remove": {"path": name, "deletionTimestamp": moment, "dataChange": True}}
    for name, file in wanted.items():
        if name not in present:
            details = {"partitionValues": {}, "size": file.size, "modificationTime": moment, "dataChange": True}
            yield {"add": {"path": name, **details, "stats": _statistics(file, content.columns)}}


def _metadata(table: Any, columns: Columns, moment: int) -> dict[str, Any]:
    fields = [{"name": name, "type": kind, "nullable": True, "metadata": {}} for name, kind in columns.items()]
    before = table.metadata() if table else None
    return {
        "id": before.id if before else str(uuid.uuid4()),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": fields}),
        "partitionColumns": [],
        "configuration": before.configuration if before else {},
        "createdTime": before.created_time if before else moment,
    }


def _statistics(file: DataFile, columns: Columns) -> str:
    """Returns a file's statistics as Delta's JSON. Readers use them to skip files."""
    least, greatest = {}, {}
    for name, (low, high) in file.ranges.items():
        with contextlib.suppress(OverflowError):  # A year outside 1 to 9999 has no text, so the range is left out.
            bounds = _bound(low, columns[name]), _bound(high, columns[name], round_up=True)
            least[name], greatest[name] = bounds
    nulls = dict.fromkeys(file.ranges, 0) | file.nulls
    return json.dumps({"numRecords": file.rows, "minValues": least, "maxValues": greatest, "nullCount": nulls})


def _bound(value: int, kind: str, *, round_up: bool = False) -> int | str:
    """Returns one end of a range as Delta's statistics write it. They have timestamps only to the millisecond."""
    if kind == "date":
        return (_EPOCH + timedelta(days=value)).date().isoformat()
    if not kind.startswith("timestamp"):
        return value
    microseconds = value + 999 if round_up else value
    text = (_EPOCH + timedelta(microseconds=microseconds)).isoformat(timespec="milliseconds")
    return text.replace("+00:00", "Z" if kind == "timestamp" else "")
