"""A target on S3, against a server on loopback."""

import contextlib
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

import boto3
import pytest
from ingesting import ORDERS, Site, SqliteFile
from servers import free_port

import assay
from assay.errors import AssayError
from assay.ingest import api, bucket, delta_log


@pytest.fixture(scope="module")
def endpoint():
    """In a process of its own, since deltalake holds Python's lock while it waits."""
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port := free_port())]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture
def shop(endpoint, tmp_path, monkeypatch):
    settings = {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "not-a-secret", "REGION": "us-east-1"}
    for name, value in {**settings, "ENDPOINT_URL": endpoint, "EC2_METADATA_DISABLED": "true"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    boto3.Session().client("s3").create_bucket(Bucket=(name := uuid.uuid4().hex))
    return Site(SqliteFile(tmp_path / "shop.db"), f"s3://{name}/lake/sales").orders().group(ORDERS, keep_switches=2)


def test_cycles_checkpoints_rollback_and_vacuum(shop, monkeypatch):
    monkeypatch.setattr(delta_log, "CHECKPOINT_EVERY", 2)
    for day in range(2, 7):
        shop.set(1, f"s{day}", day)
        shop.run()
    shop.assert_in_step()
    assert len(bucket.Bucket(shop.target).names("orders")) == 2
    assert "_last_checkpoint" in bucket.Bucket(shop.target).names("orders/_delta_log")
    api.rollback(shop.copy)
    assert (shop.rows()[0], shop.status().rows) == ((1, "s5"), 2)


def test_the_lock_dies_with_its_process(shop):
    assert shop.killed(at_write=3)
    shop.run(wait=0)
    shop.assert_in_step()


def test_a_run_that_outlives_its_lease_commits_nothing(shop, postgres, monkeypatch):
    def stall(stage, done, total):
        if stage != "Reading orders":
            return
        with pytest.raises(AssayError, match="Another run is writing"):
            shop.run(wait=0)
        shop.set(1, "newer")
        monkeypatch.setattr(bucket, "LEASE_SECONDS", 0.5)
        time.sleep(1)
        shop.run(wait=10)

    shop.db = postgres
    shop.orders()
    with pytest.raises(AssayError, match="Another run has taken over"):
        shop.run(progress=stall)
    shop.assert_in_step()


def test_a_missing_bucket_is_named_without_the_secret(shop):
    shop.target = "s3://no-such-bucket/lake"
    with pytest.raises(AssayError, match=r"Cannot use s3://no-such-bucket/lake: .*bucket does not exist") as error:
        shop.run()
    assert "not-a-secret" not in str(error.value)


@pytest.fixture
def fussy(shop, endpoint, monkeypatch):
    """The shop's bucket lies in eu-west-1, and every other conditional write meets a conflict."""
    command = [sys.executable, Path(__file__).with_name("fussy_s3.py"), endpoint.removeprefix("http://")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as proxy:
        try:
            monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{int(proxy.stdout.readline())}")
            monkeypatch.setattr(bucket, "_CONFLICT_PAUSES", (0,) * 20)
            yield
        finally:
            proxy.kill()


def test_another_region_and_conflicts_do_not_stop_a_run(shop, fussy, monkeypatch):
    shop.run()
    shop.set(1, "changed")
    shop.run()
    name = bucket.Bucket(shop.target).names("orders")[0]
    assert assay.profile(f"{shop.target}/orders/{name}").tables[0].rows == 2
    monkeypatch.setenv("AWS_REGION", "eu-west-1")  # for the test's own reader
    assert shop.rows()[0] == (1, "changed")


def test_a_store_that_fails_is_not_taken_for_a_damaged_log(shop, fussy, monkeypatch):
    shop.run()
    shop.set(1, "changed")
    options = bucket.Bucket.delta_options
    monkeypatch.setattr(bucket.Bucket, "delta_options", lambda self: options(self) | {"AWS_REGION": "us-east-1"})
    with pytest.raises(AssayError, match="The storage failed") as error:
        shop.run()
    assert "remove" not in str(error.value)
