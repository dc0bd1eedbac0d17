"""A target on S3, or on any store that has its conditional writes."""

import contextlib
import json
import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assay.errors import AssayError, import_extra
from assay.sources.s3_client import RangedObject, refusal

if TYPE_CHECKING:
    import pyarrow as pa

LEASE_SECONDS = 60
_CONDITION_FAILED = ("PreconditionFailed", "NoSuchKey")
_CONFLICT_PAUSES = (0.1, 0.3, 1, 3)
"""Seconds before each new try of a conditional write that met another request, which S3 asks clients to repeat."""


class Bucket:
    def __init__(self, target: str) -> None:
        self._target = target
        self._bucket, _, prefix = target.removeprefix("s3://").partition("/")
        self._prefix = prefix.strip("/") and prefix.strip("/") + "/"
        self._session = import_extra("boto3", "s3", "A target on S3").Session(region_name=os.environ.get("AWS_REGION"))
        self._errors = import_extra("botocore.exceptions", "s3", "A target on S3")
        with self.explained():
            self._client = self._session.client("s3")
        self._client.meta.events.register("response-received.s3", self._note_region)
        self._in_region = self._client
        """A client for the bucket's own region, which may not be the configured one."""
        self._choosing_region = threading.Lock()
        self._tags: dict[str, str | None] = {}

    @contextlib.contextmanager
    def try_lock(self, path: str) -> Iterator[bool]:
        """A lease. A run that has lost it cannot commit, since the next holder starts by replacing the state."""
        held = self._get(path)
        tag = None if held and _is_alive(held) else self._put_if(path, _lease(), held and held["ETag"])
        if not tag:
            yield False
            return
        has_ended = threading.Event()

        def renew(tag: str | None) -> None:
            while tag and not has_ended.wait(LEASE_SECONDS / 6):
                with contextlib.suppress(self._errors.BotoCoreError, self._errors.ClientError):
                    tag = self._put_if(path, _lease(), tag)
            with contextlib.suppress(self._errors.BotoCoreError, self._errors.ClientError):
                if tag:
                    self._put_if(path, b"{}", tag)

        (renewer := threading.Thread(target=renew, args=[tag], daemon=True)).start()
        try:
            yield True
        finally:
            has_ended.set()
            renewer.join()

    def read(self, path: str) -> bytes | None:
        found = self._get(path)
        return bytes(found["Body"].read()) if found else None

    def read_guarded(self, path: str) -> bytes | None:
        found = self._get(path)
        self._tags[path] = found["ETag"] if found else None
        return bytes(found["Body"].read()) if found else None

    def replace_guarded(self, path: str, content: bytes) -> None:
        if not (tag := self._put_if(path, content, self._tags[path])):
            raise AssayError(f"Another run has taken over {self._target}, so this one stops. Nothing is lost.")
        self._tags[path] = tag

    def write(self, path: str, content: "bytes | pa.Buffer") -> None:
        self._client.put_object(**self._at(path), Body=bytes(content))

    def create(self, path: str, content: bytes) -> bool:
        return self._put_if(path, content, None) is not None

    def open(self, path: str, size: int) -> "pa.NativeFile":
        import pyarrow as pa

        return pa.PythonFile(RangedObject(self._client, self._at(path), size), "r")

    def names(self, folder: str) -> list[str]:
        prefix = f"{self._prefix}{folder}/"
        pages = self._client.get_paginator("list_objects_v2").paginate(
            Bucket=self._bucket, Prefix=prefix, Delimiter="/"
        )
        return [entry["Key"].removeprefix(prefix) for page in pages for entry in page.get("Contents", ())]

    def delete(self, path: str) -> None:
        self._client.delete_object(**self._at(path))

    def delta_options(self) -> dict[str, str]:
        """The same place and identity, so that deltalake seeks none of its own."""
        credentials, meta = self._session.get_credentials().get_frozen_credentials(), self._in_region.meta
        options = {
            "AWS_ACCESS_KEY_ID": credentials.access_key,
            "AWS_SECRET_ACCESS_KEY": credentials.secret_key,
            "AWS_SESSION_TOKEN": credentials.token,
            "AWS_REGION": "us-east-1" if meta.region_name == "aws-global" else meta.region_name,
            "AWS_ENDPOINT_URL": meta.endpoint_url,
            "AWS_ALLOW_HTTP": str(meta.endpoint_url.startswith("http:")).lower(),
        }
        return {name: value for name, value in options.items() if value}

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (self._errors.BotoCoreError, self._errors.ClientError, OSError) as error:
            raise refusal(f"use {self._target}", error) from None

    def _note_region(self, response_dict: dict[str, Any] | None, **_: object) -> None:
        """boto3 follows S3's redirection to another region by itself. deltalake has to be told."""
        if response_dict and response_dict["status_code"] in (301, 307, 400):
            region = response_dict["headers"].get("x-amz-bucket-region")
            with self._choosing_region:  # a session is not for several threads
                if region and region != self._in_region.meta.region_name:
                    self._in_region = self._session.client("s3", region_name=region)

    def _at(self, path: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + path}

    def _get(self, path: str) -> Any:
        try:
            return self._client.get_object(**self._at(path))
        except self._client.exceptions.NoSuchKey:
            return None

    def _put_if(self, path: str, content: bytes, tag: str | None) -> str | None:
        """The new tag; or None if the object's tag is not `tag`, which is None for no object."""
        condition = {"IfMatch": tag} if tag else {"IfNoneMatch": "*"}
        for pause in (*_CONFLICT_PAUSES, None):
            try:
                return str(self._client.put_object(**self._at(path), Body=content, **condition)["ETag"])
            except self._errors.ClientError as error:
                if (code := error.response["Error"]["Code"]) in _CONDITION_FAILED:
                    break
                if code != "ConditionalRequestConflict" or pause is None:
                    raise
            time.sleep(pause)
        found = self._get(path)  # the client may have sent it again, after an answer was lost
        return str(found["ETag"]) if found and found["Body"].read() == content else None


def _machine() -> str:
    """Equal for processes that see each other's ids. Containers may share a host name."""
    try:
        return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return socket.gethostname()


def _lease() -> bytes:
    return json.dumps({"machine": _machine(), "process": os.getpid(), "renewal": secrets.token_hex(8)}).encode()


def _is_alive(held: Any) -> bool:
    """By the store's own clock."""
    holder = json.loads(held["Body"].read())
    now = parsedate_to_datetime(held["ResponseMetadata"]["HTTPHeaders"]["date"])
    if not holder or (now - held["LastModified"]).total_seconds() > LEASE_SECONDS:
        return False
    if holder["machine"] == _machine():
        try:
            os.kill(holder["process"], 0)
        except OSError as error:
            return isinstance(error, PermissionError)
    return True
