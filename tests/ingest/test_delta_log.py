"""The commits that Assay writes, replayed by the rules of Delta's protocol and without deltalake."""

import json
import shutil
from pathlib import Path

import duckdb
import pytest
from ingesting import ORDERS, Site, SqliteFile, ordered

from assay.errors import AssayError
from assay.ingest import api

REQUIRED = {
    "add": {"path", "partitionValues", "size", "modificationTime", "dataChange"},
    "remove": {"path", "dataChange"},
    "metaData": {"id", "format", "schemaString", "partitionColumns", "configuration"},
    "protocol": {"minReaderVersion", "minWriterVersion"},
    "txn": {"appId", "version"},
    "commitInfo": set(),
}


@pytest.fixture
def shop(tmp_path):
    site = Site(SqliteFile(tmp_path / "shop.db"), str(tmp_path / "lake")).orders().group(ORDERS)
    site.run()
    return site


def replayed(folder):
    files, latest = {}, {}
    for number, commit in enumerate(sorted((folder / "_delta_log").glob("*.json"))):
        assert commit.name == f"{number:020}.json"
        actions = [pair for line in commit.read_text().splitlines() for pair in json.loads(line).items()]
        subjects = [fields.get("path", kind) for kind, fields in actions]
        assert len(set(subjects)) == len(subjects)  # the order within a commit means nothing
        for kind, fields in actions:
            assert fields.keys() >= REQUIRED[kind]
            if kind == "add":
                files[fields["path"]] = fields
            elif kind == "remove":
                del files[fields["path"]]
            else:
                assert fields.get("id") == latest.get(kind, fields).get("id")
                latest[kind] = fields
    columns = {each["name"]: each["type"] for each in json.loads(latest["metaData"]["schemaString"])["fields"]}
    if "timestamp_ntz" in columns.values():
        protocol = latest["protocol"]
        assert (protocol["minReaderVersion"], protocol["minWriterVersion"]) == (3, 7)
        assert "timestampNtz" in set(protocol["readerFeatures"]) & set(protocol["writerFeatures"])
    rows = []
    for name, added in files.items():
        own = duckdb.read_parquet(str(folder / name)).to_arrow_table().to_pylist()
        assert (added["size"], json.loads(added["stats"])["numRecords"]) == ((folder / name).stat().st_size, len(own))
        rows += [[row.get(column) for column in columns] for row in own]
    return ordered(rows)


def test_each_commit_follows_the_protocol(postgres, tmp_path):
    postgres.run("create table t (id int primary key, n int)", "insert into t values (1, 1), (2, 2)")
    site, seen = Site(postgres, str(tmp_path / "a lake, 100% #1?")).group("{name: t, key: id}"), []
    for change in (
        "select 1",
        "alter table t add at timestamp",
        "insert into t values (3, 3, '2024-01-01 10:00:00.000001')",
        "alter table t alter n type bigint",
        "delete from t",
    ):
        site.sql(change, "select 1")
        site.run()
        seen.append(ordered(site.sql("select * from t")))
        assert replayed(Path(site.target, "t")) == seen[-1]
    api.rollback(site.copy, to=1)
    assert replayed(Path(site.target, "t")) == seen[0]


def test_a_target_that_deltalake_would_misread_is_refused(shop):
    shop.target += "%20"
    with pytest.raises(AssayError, match="another target"):
        shop.run()


def test_a_log_that_is_gone_is_made_anew(shop):
    shutil.rmtree(f"{shop.target}/orders/_delta_log")
    shop.run()
    shop.assert_in_step()


def test_a_log_that_is_ahead_of_a_restored_state_still_gets_the_next_switch(shop):
    saved = (state := Path(shop.target, "_assay/state.json")).read_bytes()
    for day in (2, 3):
        shop.set(1, f"day {day}", day)
        shop.run()
    state.write_bytes(saved)
    shop.set(2, "paid", 4)
    shop.run()
    shop.assert_in_step()


def test_a_table_with_features_that_assay_lacks_is_not_written(shop):
    shop.delta().alter.set_table_properties({"delta.enableChangeDataFeed": "true"})
    shop.set(1, "paid")
    with pytest.raises(AssayError, match=r"another program.*_delta_log"):
        shop.run()
    shutil.rmtree(f"{shop.target}/orders/_delta_log")
    shop.run()
    shop.assert_in_step()
