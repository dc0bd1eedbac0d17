"""The one client for S3, and for storage that speaks its protocol. Sources and ingestion's targets both use it."""

import contextlib
import io
import os
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError, IncompleteReadError

from assay.errors import AssayError

S3_ERRORS = (BotoCoreError, ClientError)
_REDIRECTIONS = (301, 307, 400)
_CONNECT_SECONDS = 10
_DOWNLOAD_TRIES = 3
"""boto3 repeats a request that fails, but not a download that breaks off after its answer has begun."""


class ObjectVersion(NamedTuple):
    size: int
    tag: str | None = None
    """Its ETag. If that is known, a read fails once the object has been replaced, and so never mixes two versions."""


class S3Client:
    """It finds credentials where AWS's own tools do. If there are none, it reads public buckets without signing."""

    def __init__(self, endpoint: str | None = None, region: str | None = None) -> None:
        import boto3
        from botocore import UNSIGNED
        from botocore.config import Config

        self._session = boto3.Session(region_name=region or os.environ.get("AWS_REGION"))
        self._credentials = self._session.get_credentials()
        self._endpoint = endpoint
        config = Config(connect_timeout=_CONNECT_SECONDS, signature_version=None if self._credentials else UNSIGNED)
        self.api = self._session.client("s3", endpoint_url=endpoint, config=config)
        self.api.meta.events.register("response-received.s3", self._note_region)
        self._own_regions: dict[str, Any] = {}
        """The settings of each bucket that lies in another region than the configured one."""
        self._session_lock = threading.Lock()

    def listing(self, bucket: str, prefix: str) -> Iterator[tuple[str, ObjectVersion | None]]:
        """Yields the name and version of what lies directly below a prefix that ends in a slash. A folder has none."""
        for page in self.api.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix, Delimiter="/"):
            for folder in page.get("CommonPrefixes", ()):
                yield folder["Prefix"].removeprefix(prefix).removesuffix("/"), None
            for file in page.get("Contents", ()):
                if file["Key"] != prefix:  # that one only marks the folder
                    yield file["Key"].removeprefix(prefix), ObjectVersion(file["Size"], file.get("ETag"))

    def download(self, **request: str) -> bytes:
        """Returns the content that a GetObject request asks for."""
        for _ in range(_DOWNLOAD_TRIES - 1):
            body = self.api.get_object(**request)["Body"]
            with contextlib.suppress(HTTPClientError, IncompleteReadError):
                return bytes(body.read())
        return bytes(self.api.get_object(**request)["Body"].read())

    def delta_options(self, bucket: str) -> dict[str, str]:
        """Returns the same place and identity for deltalake, so that it seeks none of its own."""
        place = self._own_regions.get(bucket, self.api.meta)
        options = {
            "AWS_REGION": "us-east-1" if place.region_name == "aws-global" else place.region_name,
            "AWS_ENDPOINT_URL": place.endpoint_url,
            "AWS_ALLOW_HTTP": str(place.endpoint_url.startswith("http:")).lower(),
        }
        if not self._credentials:
            return options | {"AWS_SKIP_SIGNATURE": "true"}
        keys = self._credentials.get_frozen_credentials()
        options |= {"AWS_ACCESS_KEY_ID": keys.access_key, "AWS_SECRET_ACCESS_KEY": keys.secret_key}
        return options | {"AWS_SESSION_TOKEN": keys.token} if keys.token else options

    def _note_region(self, response_dict: dict[str, Any] | None, context: dict[str, Any], **_: object) -> None:
        """boto3 follows S3's redirection to another region by itself, but deltalake has to be told."""
        if not response_dict or response_dict["status_code"] not in _REDIRECTIONS:
            return
        if region := response_dict["headers"].get("x-amz-bucket-region"):
            with self._session_lock:
                there = self._session.client("s3", endpoint_url=self._endpoint, region_name=region)
            self._own_regions[context["input_params"]["Bucket"]] = there.meta


@contextlib.contextmanager
def explained(doing: str) -> Iterator[None]:
    """Turns the client's errors into one for users, which begins "Cannot" and goes on with `doing`."""
    try:
        yield
    except (*S3_ERRORS, OSError) as error:
        cause = error.response.get("Error", {}).get("Message") if isinstance(error, ClientError) else None
        raise AssayError(
            f"Cannot {doing}: {str(cause or error).rstrip('.')}. Check the bucket, and the variables "
            "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL."
        ) from None


class RangedObject(io.RawIOBase):
    """An object as a file that can seek. It fetches only the ranges that are read."""

    def __init__(self, client: S3Client, bucket: str, key: str, version: ObjectVersion) -> None:
        self._client = client
        self._url = f"s3://{bucket}/{key}"
        self._request = {"Bucket": bucket, "Key": key}
        if version.tag:
            self._request["IfMatch"] = version.tag
        self._size = version.size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        end = self._size if size < 0 else min(self._position + size, self._size)
        if end <= self._position:
            return b""
        with explained(f"read {self._url}"):
            try:
                data = self._client.download(**self._request, Range=f"bytes={self._position}-{end - 1}")
            except ClientError as error:
                if error.response["Error"]["Code"] == "PreconditionFailed":
                    raise AssayError(f"{self._url} changed while it was being read. Try again.") from None
                raise
        self._position += len(data)
        return data

    def readall(self) -> bytes:
        return self.read()

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
