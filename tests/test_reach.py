"""Users' files are opened in one way, which applies a run's limits."""

import ast
import sqlite3
from contextlib import closing
from pathlib import Path

import deltalake
import duckdb
import pyarrow as pa
import pytest

import assay
from assay import documents, reach
from assay.engine import open_engine
from assay.errors import AssayError
from assay.progress import silent
from assay.sources import ReadContext, ReadOptions, formats, load
from assay.sources.model import Stream
from assay.sources.writers import write_rows

MAY_OPEN = {
    "assay.reach": "It is the opener.",
    "assay.sources.paths": "It hands Arrow a file that the opener gave, and opens objects on S3.",
    # These give a path to a library that opens files by name. They admit it first.
    "assay.sources.databases.sqlite": "Its connector admits the file.",
    "assay.sources.parquet.delta": "It admits the table, with every file that its log names.",
    "assay.workspace.places.delta_files": "It reads a log for that check, each file once it is found to be in reach.",
    # These read only what Assay wrote or came with.
    "assay.api.outputs": "It reads back its own output.",
    "assay.cli.streams": "It opens the null device.",
    "assay.engine": "It reads its spill files, and the DuckDB files that a connector has admitted.",
    "assay.hub.store": "It keeps the hubs, in the workspace's home.",
    "assay.ingest.bucket": "It reads the machine's id.",
    "assay.ingest.datafiles": "It reads a group's target, which a run admits as a whole.",
    "assay.ingest.delta_log": "It reads a group's target.",
    "assay.ingest.storage": "It reads a group's target.",
    "assay.leftovers": "It keeps the journals of temporary files.",
    "assay.memory": "It reads the system's limits.",
    "assay.server.console.assets": "It reads the console's own files.",
    "assay.server.endpoint": "It reads the certificate that whoever starts the server names.",
    "assay.values.classes": "It reads the word lists that come with Assay.",
    "assay.values.word_lists": "It reads the word lists that come with wordfreq.",
    "assay.workspace.runs.sheets": "It reads back its own output.",
    "assay.workspace.store": "It opens the workspace's database and key.",
    "assay.workspace.tables.workbook_view": "It reads back its own output.",
    "assay.workspace.worker.worker": "It keeps the worker's lock files.",
}
"""The modules and packages that open files or connections by themselves, and why each may."""

READING_CALLS = {"read_bytes", "read_text", "copyfile", "copytree", "urlopen", "from_path", "DeltaTable"}
READING_CALLS |= {"OSFile", "memory_map", "input_stream"}
CONNECTING_CALLS = {"sqlite3.connect", "duckdb.connect", "open", "os.open", "io.open", "gzip.open", "lzma.open"}
CALLS_ON_PATH_OR_FILE = {"ZipFile", "OleFileIO", "ParquetFile", "read_table", "read_csv", "read_json", "read_schema"}


def opens_for_reading(call):
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
    if name not in {"open", "connect", *CALLS_ON_PATH_OR_FILE}:
        return name in READING_CALLS
    first = ast.unparse(call.args[0]) if call.args else ""
    if name == "ZipFile" and [ast.unparse(mode) for mode in call.args[1:2]] == ["'w'"]:
        return False
    if name in CALLS_ON_PATH_OR_FILE:
        return first != "file" and not first.startswith("pa.BufferReader(")
    is_opened_to_read = name == "open" and (not first or first.startswith("'r"))
    return is_opened_to_read or ast.unparse(call.func) in CONNECTING_CALLS


def lines_that_open(source):
    calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
    return sorted(call.lineno for call in calls if opens_for_reading(call))


def test_the_search_tells_reading_from_writing():
    reading = ["path.open('rb')", "path.open()", "open(path)", "path.read_text()", "zipfile.ZipFile(path)"]
    others = ["path.open('wb')", "reach.open_file(path)", "zipfile.ZipFile(file)", "archive.open(entry)"]
    assert lines_that_open("\n".join(reading + others)) == [1, 2, 3, 4, 5]


def test_no_other_code_opens_a_file_by_itself():
    """Use `reach.open_file` for a user's file. For one of Assay's own, add the module to `MAY_OPEN`."""
    root = Path(assay.__file__).parent
    found = {}
    for path in root.rglob("*.py"):
        module = ".".join(path.relative_to(root.parent).with_suffix("").parts)
        is_excused = any(f"{module}.".startswith(f"{name}.") for name in MAY_OPEN)
        if not is_excused and (lines := lines_that_open(path.read_text())):
            found[module] = lines
    assert found == {}


class Within(reach.Reach):
    is_confined = True

    def __init__(self, folder):
        self.folder = folder.resolve()

    def admit(self, source):
        if not Path(source).resolve().is_relative_to(self.folder):
            raise AssayError("Out of reach.")


def example(format, folder, engine):
    rows = pa.table({"city": ["Oslo"]})
    path = folder / f"towns{format.suffixes[0] if format.suffixes else ''}"
    if format.writer:
        write_rows(path, Stream(rows.schema, iter(rows.to_batches())), engine)
    elif format is formats.WEB_PAGE:
        path.write_text("<table><tr><th>city<tr><td>Oslo</table>")
    elif format is formats.DELTA:
        deltalake.write_deltalake(path, rows)
    else:
        with closing({"sqlite": sqlite3, "duckdb": duckdb}[format.name].connect(path)) as database:
            database.execute("create table towns as select 'Oslo' as city")
    return path


FILE_FORMATS = [each for each in formats.ALL if each.suffixes or each in (formats.WEB_PAGE, formats.DELTA)]


@pytest.mark.parametrize("format", FILE_FORMATS, ids=lambda format: format.name)
def test_a_reader_that_is_called_directly_keeps_to_the_limits(format, tmp_path, monkeypatch):
    with open_engine() as engine:
        context = ReadContext(engine, ReadOptions(), silent)
        path = example(format, tmp_path, engine)
        monkeypatch.setattr(reach, "current", Within(tmp_path))
        assert load(format.find(path, context)[0], context).table.to_arrow().to_pydict() == {"city": ["Oslo"]}
        monkeypatch.setattr(reach, "current", Within(tmp_path / "other"))
        with pytest.raises(AssayError, match=r"^Out of reach"):
            load(format.find(path, context)[0], context)


@pytest.fixture
def inside(tmp_path):
    for name in ("inside", "outside"):
        (tmp_path / name / "rules").mkdir(parents=True)
        (tmp_path / name / "rules" / "a.yaml").write_text(f"place: {name}")
    return tmp_path / "inside"


def test_links_are_followed_only_within_reach(inside, monkeypatch):
    (inside / "near.yaml").symlink_to("rules/a.yaml")
    (inside / "far.yaml").symlink_to("../outside/rules/a.yaml")
    monkeypatch.setattr(reach, "current", Within(inside))
    assert documents.read_document(inside / "near.yaml").root == {"place": "inside"}
    with pytest.raises(AssayError, match="Out of reach"):
        documents.read_document(inside / "far.yaml")
    with pytest.raises(AssayError, match=r"Cannot read .*gone.yaml: No such file"):
        documents.read_document(inside / "gone.yaml")


@pytest.mark.parametrize("swapped", ["rules", "rules/a.yaml"])
@pytest.mark.parametrize("after_checks", [1, 2])
def test_a_link_that_appears_after_the_check_is_not_followed(inside, swapped, after_checks, monkeypatch):
    checks = []

    class Overtaken(Within):
        def admit(self, source):
            super().admit(source)
            checks.append(source)
            if len(checks) == after_checks:
                (inside / swapped).rename(inside / "aside")
                (inside / swapped).symlink_to(inside.parent / "outside" / swapped)

    monkeypatch.setattr(reach, "current", Overtaken(inside))
    with pytest.raises(AssayError):
        documents.read_document(inside / "rules" / "a.yaml")
    assert (inside / "rules" / "a.yaml").read_text() == "place: outside"
