import json
import struct
import zlib
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from reading import read_one

from assay.errors import AssayError


def test_the_latest_version_is_read(tmp_path):
    path = tmp_path / "my table"
    write_deltalake(path, pa.table({"Row Id": [1, 2, 3], "zip": ["007", "007", None]}), partition_by=["zip"])
    DeltaTable(path).delete('"Row Id" = 2')
    assert read_one(path).table.sort_by("Row Id").to_pydict() == {"Row Id": [1, 3], "zip": ["007", None]}


def test_a_missing_data_file_is_named(tmp_path):
    write_deltalake(tmp_path, pa.table({"a": [1]}))
    next(tmp_path.glob("*.parquet")).unlink()
    with pytest.raises(AssayError, match="cannot be read"):
        read_one(tmp_path)


def by_hand(folder, features, types, files):
    """A table with features that deltalake does not write."""
    fields = [{"name": name, "type": kind, "nullable": True, "metadata": {}} for name, kind in types.items()]
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features, "writerFeatures": features}
    metadata = {"id": "1", "format": {"provider": "parquet", "options": {}}, "partitionColumns": []}
    metadata |= {"configuration": {}, "schemaString": json.dumps({"type": "struct", "fields": fields})}
    actions = [{"protocol": protocol}, {"metaData": metadata}]
    (folder / "_delta_log").mkdir()
    (folder / "more").mkdir()
    for name, columns in files.items():
        pq.write_table(pa.table(columns), folder / name)
        size = (folder / name).stat().st_size
        actions.append(
            {"add": {"path": name, "partitionValues": {}, "size": size, "modificationTime": 0, "dataChange": True}}
        )
    (folder / "_delta_log" / f"{0:020}.json").write_text("\n".join(map(json.dumps, actions)))
    return folder


@pytest.mark.parametrize("feature", ["typeWidening", "typeWidening-preview"])
def test_older_files_are_widened_to_the_types_of_the_table(tmp_path, feature):
    types = {"n": "long", "d": "decimal(20,4)", "l": {"type": "array", "elementType": "long", "containsNull": True}}
    old = {"n": pa.array([1], pa.int8()), "d": [Decimal("1.25")], "l": pa.array([[1]], pa.list_(pa.int32()))}
    new = {"n": [2**40], "d": pa.array([Decimal("1.2555")], pa.decimal128(20, 4)), "l": [[2**40]]}
    by_hand(tmp_path, [feature], types, {"old.parquet": old, "more/new.parquet": new})
    before = sorted(tmp_path.rglob("*"))
    assert read_one(tmp_path).table.sort_by("n").to_pydict() == {
        "n": [1, 2**40],
        "d": [Decimal("1.25"), Decimal("1.2555")],
        "l": ["[1]", "[1099511627776]"],
    }
    assert sorted(tmp_path.rglob("*")) == before


def test_variants_are_their_values_at_any_depth(tmp_path):
    stored = pa.struct([pa.field(name, pa.binary(), nullable=False) for name in ("value", "metadata")])
    text, number = ({"value": value, "metadata": b"\1\0\0"} for value in (b"\x09hi", b"\x0c\x2a"))
    columns = {
        "v": pa.array([text, number, None], stored),
        "m": pa.array([[("a", text), ("b", None)], None, [("c", number)]], pa.map_(pa.string(), stored)),
    }
    types = {
        "v": "variant",
        "m": {"type": "map", "keyType": "string", "valueType": "variant", "valueContainsNull": True},
    }
    by_hand(tmp_path, ["variantType"], types, {"data.parquet": columns})
    assert read_one(tmp_path).columns == {"v": ["hi", "42", None], "m": ['{"a":"hi","b":null}', None, '{"c":42}']}


def test_a_feature_that_cannot_be_read_is_named(tmp_path):
    by_hand(tmp_path, ["ofTheFuture"], {"n": "long"}, {"data.parquet": {"n": [1]}})
    with pytest.raises(AssayError, match=r"uses a feature that Assay cannot read \(ofTheFuture\)"):
        read_one(tmp_path)


def test_deletion_vectors_and_column_mapping(tmp_path):
    """The table is written by hand from the protocol, since deltalake does not write these."""
    stored = pa.schema([pa.field("col-1", pa.int64(), metadata={"PARQUET:field_id": "1"})])
    pq.write_table(pa.table([[10, 11, 12]], schema=stored), data := tmp_path / "data.parquet")
    row_one = struct.pack("<IQI", 1681511377, 1, 0) + struct.pack("<IIHHIH", 12346, 1, 0, 0, 16, 1)
    vectors = tmp_path / "deleted.bin"
    vectors.write_bytes(b"\1" + struct.pack(">I", len(row_one)) + row_one + struct.pack(">I", zlib.crc32(row_one)))
    mapping = {"delta.columnMapping.id": 1, "delta.columnMapping.physicalName": "col-1"}
    schema = {"type": "struct", "fields": [{"name": "n", "type": "long", "nullable": True, "metadata": mapping}]}
    features = ["deletionVectors", "columnMapping"]
    actions = {
        "protocol": dict(minReaderVersion=3, minWriterVersion=7, readerFeatures=features, writerFeatures=features),  # noqa: C408
        "metaData": {
            "id": "1",
            "format": {"provider": "parquet", "options": {}},
            "schemaString": json.dumps(schema),
            "partitionColumns": [],
            "configuration": {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "1"},
        },
        "add": {
            "path": data.name,
            "partitionValues": {},
            "size": data.stat().st_size,
            "modificationTime": 0,
            "dataChange": True,
            "stats": '{"numRecords": 3}',
            "deletionVector": {
                "storageType": "p",
                "pathOrInlineDv": vectors.as_uri(),
                "offset": 1,
                "sizeInBytes": len(row_one),
                "cardinality": 1,
            },
        },
    }
    (tmp_path / "_delta_log").mkdir()
    (tmp_path / "_delta_log" / f"{0:020}.json").write_text("\n".join(json.dumps({k: v}) for k, v in actions.items()))
    assert read_one(tmp_path).columns == {"n": [10, 12]}
