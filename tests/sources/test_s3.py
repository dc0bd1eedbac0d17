"""Against moto's S3 server on loopback."""

import gzip
import io
import os
import re

import boto3
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from botocore.response import StreamingBody
from deltalake import write_deltalake
from engines import parts_engine
from moto.server import ThreadedMotoServer
from reading import read_all, read_one
from servers import free_port

from assay import AssayError
from assay.engine import Engine
from assay.sources.s3 import S3Path
from assay.sources.s3_client import S3Client

TABLE = pa.table({"id": ["1", "2", "3"], "city": ["Oslo", "Bern\nSüd", "Rome"]})
CSV = 'id,city\n1,Oslo\n2,"Bern\nSüd"\n3,Rome\n'.encode()


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    folder = tmp_path_factory.mktemp("lake")
    (folder / "files").mkdir()
    (folder / "files/plain.csv").write_bytes(CSV)
    (folder / "files/packed.csv.gz").write_bytes(gzip.compress(CSV))
    (folder / "files/lines.jsonl").write_text('{"id": "1"}\n{"id": "2"}\n')
    pq.write_table(TABLE, folder / "files/one.parquet")
    pq.write_to_dataset(TABLE, folder / "parts", partition_cols=["id"])
    write_deltalake(folder / "delta", TABLE)
    book = openpyxl.Workbook()
    for row in [TABLE.column_names, *zip(*TABLE.to_pydict().values(), strict=True)]:
        book.active.append(row)
    book.save(folder / "files/book.xlsx")
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("AWS_ENDPOINT_URL_S3", raising=False)
        for name, value in settings.items():
            patch.setenv(name, value)
        client = boto3.Session().client("s3")
        client.create_bucket(Bucket="lake")
        for file in filter(lambda path: path.is_file(), folder.rglob("*")):
            client.put_object(Bucket="lake", Key=str(file.relative_to(folder)), Body=file.read_bytes())
        yield "s3://lake"
    server.stop()


@pytest.mark.parametrize("make", [Engine, parts_engine])
@pytest.mark.parametrize(
    "key", ["files/plain.csv", "files/packed.csv.gz", "files/one.parquet", "files/book.xlsx", "parts/", "delta"]
)
def test_each_format(bucket, monkeypatch, make, key):
    monkeypatch.setattr("assay.engine.factory._by_default", make)
    assert read_one(f"{bucket}/{key}").columns == TABLE.to_pydict()


def test_folders_and_patterns(bucket):
    assert sorted(read_all(f"{bucket}/files")) == ["book", "lines", "one", "packed", "plain"]
    assert sorted(read_all(f"{bucket}/**/p*.csv*")) == ["packed", "plain"]


def test_credentials_come_from_a_profile_and_a_public_bucket_needs_none(bucket, monkeypatch, tmp_path):
    client = boto3.Session().client("s3")
    client.create_bucket(Bucket="open", ACL="public-read")
    client.put_object(Bucket="open", Key="t.csv", Body=CSV, ACL="public-read")
    (tmp_path / "credentials").write_text("[team]\naws_access_key_id = ana\naws_secret_access_key = test\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "none"))
    for name in [name for name in os.environ if re.match("AWS_(ACCESS|SECRET|PROFILE|CONTAINER|WEB)", name)]:
        monkeypatch.delenv(name)
    monkeypatch.setattr("assay.sources.s3._client_for", S3Client)  # no client is kept from an earlier test
    assert read_one("s3://open/t.csv").columns == TABLE.to_pydict()
    with pytest.raises(AssayError, match="AWS_ACCESS_KEY_ID"):
        read_one(f"{bucket}/files/plain.csv")
    monkeypatch.setenv("AWS_PROFILE", "team")
    assert read_one(f"{bucket}/files/plain.csv").columns == TABLE.to_pydict()


def test_a_key_is_taken_letter_for_letter(bucket):
    (client := boto3.Session().client("s3")).create_bucket(Bucket="odd")
    keys = ["a/x.csv", "a//x.csv", "/y.csv", "a///deep/z.csv"]
    for key in keys:
        client.put_object(Bucket="odd", Key=key, Body=f"key,n\n{key},1\n".encode())
    pq.write_table(TABLE, sink := pa.BufferOutputStream())
    client.put_object(Bucket="odd", Key="b//t.parquet", Body=sink.getvalue().to_pybytes())

    assert [read_one(f"s3://odd/{key}").columns["key"] for key in keys] == [[key] for key in keys]
    assert read_one("s3://odd/b//t.parquet").columns == TABLE.to_pydict()
    assert read_one("s3://odd/a").columns["key"] == ["a/x.csv"]
    assert read_one("s3://odd/a//").columns["key"] == ["a//x.csv"]
    assert sorted(read_all("s3://odd/**/[yz].csv")) == ["y", "z"]
    with pytest.raises(AssayError, match="There is no file or folder s3://odd/a//x"):
        read_one("s3://odd/a//x")


@pytest.mark.parametrize("is_listed", [False, True])
def test_two_versions_of_an_object_are_never_mixed(bucket, is_listed):
    (client := boto3.Session().client("s3")).create_bucket(Bucket="busy")
    client.put_object(Bucket="busy", Key="t.csv", Body=CSV)
    [path] = S3Path.of("s3://busy").iterdir() if is_listed else [S3Path.of("s3://busy/t.csv")]
    with path.open_native() as file:
        assert file.read(2) == b"id"
        client.put_object(Bucket="busy", Key="t.csv", Body=CSV.upper())
        with pytest.raises(AssayError, match=r"s3://busy/t\.csv changed while it was being read"):
            file.read(5)


def test_a_download_that_breaks_off_is_repeated(bucket, monkeypatch):
    client, breaks = S3Client(), []

    def break_off(parsed, **_):
        if breaks:
            parsed["Body"] = StreamingBody(io.BytesIO(parsed["Body"].read()[: breaks.pop()]), parsed["ContentLength"])

    client.api.meta.events.register("after-call.s3.GetObject", break_off)
    monkeypatch.setattr("assay.sources.s3._client_for", lambda *_: client)
    breaks += [3, 9]
    assert read_one(f"{bucket}/files/plain.csv").columns == TABLE.to_pydict()
    breaks += [3, 9, 4]
    with pytest.raises(AssayError, match="Cannot read s3://lake/files/plain"):
        read_one(f"{bucket}/files/plain.csv")


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("s3://lake/files/none.csv", "There is no file or folder s3://lake/files/none.csv."),
        ("s3://lake/files/*.txt", "No file matches"),
        ("s3://other/a.csv", "s3://other/a.csv"),
        ("s3://key:hunter2@lake/a.csv", "give credentials in the AWS variables"),
    ],
)
def test_mistakes_are_named(bucket, url, message):
    with pytest.raises(AssayError, match=message) as raised:
        read_one(url)
    assert "hunter2" not in str(raised.value)
