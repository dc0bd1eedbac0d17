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
from typing import Any

import pyarrow as pa

from assay.errors import AssayError
from assay.sources.s3_client import S3_ERRORS, ObjectVersion, RangedObject, S3Client, explained

LEASE_SECONDS = 60
_RENEWALS_PER_LEASE = 6
_CONDITION_FAILED = ("PreconditionFailed", "NoSuchKey")
_CONFLICT_PAUSES = (0.1, 0.3, 1, 3)
"""Seconds before each new try of a conditional write that met another request, which S3 asks clients to repeat."""


class Bucket:
    """The `Storage` for `s3://BUCKET/PREFIX`."""

    def __init__(self, target: str) -> None:
        self._target = target
        self._bucket, _, prefix = target.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")
        with self.explained():
            self._client = S3Client()
        self._api = self._client.api
        self._tags: dict[str, str | None] = {}
        """The ETag that each guarded object had when this run last saw it."""

    @contextlib.contextmanager
    def try_lock(self, path: str) -> Iterator[bool]:
        """The lock is a lease. A run that has lost it cannot commit: the next holder first replaces the state."""
        held = self._get(path)
        tag = None if held and _is_alive(held) else self._put_if(path, _lease(), held and held["ETag"])
        if not tag:
            yield False
            return
        has_ended = threading.Event()

        def renew(tag: str | None) -> None:
            while tag and not has_ended.wait(LEASE_SECONDS / _RENEWALS_PER_LEASE):
                with contextlib.suppress(*S3_ERRORS):
                    tag = self._put_if(path, _lease(), tag)
            with contextlib.suppress(*S3_ERRORS):
                if tag:
                    self._put_if(path, b"{}", tag)

        renewer = threading.Thread(target=renew, args=[tag], daemon=True)
        renewer.start()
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

    def write(self, path: str, content: bytes | pa.Buffer) -> None:
        self._api.put_object(**self._at(path), Body=bytes(content))

    def create(self, path: str, content: bytes) -> bool:
        return self._put_if(path, content, None) is not None

    def open(self, path: str, size: int) -> pa.NativeFile:
        return pa.PythonFile(RangedObject(self._client, self._bucket, self._prefix + path, ObjectVersion(size)), "r")

    def names(self, folder: str) -> list[str]:
        listing = self._client.listing(self._bucket, f"{self._prefix}{folder}/")
        return [name for name, version in listing if version]

    def delete(self, path: str) -> None:
        self._api.delete_object(**self._at(path))

    def delta_options(self) -> dict[str, str]:
        return self._client.delta_options(self._bucket)

    def explained(self) -> contextlib.AbstractContextManager[None]:
        return explained(f"use {self._target}")

    def _at(self, path: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + path}

    def _get(self, path: str) -> Any:
        try:
            return self._api.get_object(**self._at(path))
        except self._api.exceptions.NoSuchKey:
            return None

    def _put_if(self, path: str, content: bytes, tag: str | None) -> str | None:
        """Writes if the object has the ETag `tag`, or for None if it is missing. Returns the new ETag, or else None."""
        condition = {"IfMatch": tag} if tag else {"IfNoneMatch": "*"}
        for pause in (*_CONFLICT_PAUSES, None):
            try:
                return str(self._api.put_object(**self._at(path), Body=content, **condition)["ETag"])
            except self._api.exceptions.ClientError as error:
                if (code := error.response["Error"]["Code"]) in _CONDITION_FAILED:
                    break
                if code != "ConditionalRequestConflict" or pause is None:
                    raise
            time.sleep(pause)
        found = self._get(path)  # the client may have sent it again, after an answer was lost
        return str(found["ETag"]) if found and found["Body"].read() == content else None


def _machine() -> str:
    """Returns a text that is equal for processes that see each other's ids. Containers may share a host name."""
    try:
        return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return socket.gethostname()


def _lease() -> bytes:
    return json.dumps({"machine": _machine(), "process": os.getpid(), "renewal": secrets.token_hex(8)}).encode()


def _is_alive(held: Any) -> bool:
    """Whether a lease still holds, by the store's own clock and, on this machine, by its process."""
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
