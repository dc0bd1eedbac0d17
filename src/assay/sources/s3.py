"""Objects on S3 as the readers' paths."""

import fnmatch
import functools
import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from types import SimpleNamespace
from typing import BinaryIO, NamedTuple, Self

import pyarrow as pa

from assay import reach
from assay.errors import AssayError
from assay.sources.s3_client import ObjectVersion, RangedObject, S3Client, explained

_BUFFER_BYTES = 128 << 10
_client_for = functools.cache(S3Client)
"""Each machine makes its own client, and finds its own credentials. So none travel with a task."""


class _Status(NamedTuple):
    version: ObjectVersion | None
    """None if there is no such object."""
    is_folder: bool


@dataclass(frozen=True, order=True)
class S3Path:
    """The part of `pathlib.Path` that reading needs. It can be pickled for Spark."""

    parts: tuple[str, ...]
    """The bucket, and what lies between the key's slashes. Unlike in a path, an empty part counts."""
    endpoint: str | None
    region: str | None
    _listed: _Status | None = field(default=None, compare=False)
    """What a listing has told of it, which spares a request."""

    @classmethod
    def of(cls, url: str) -> Self:
        reach.current.admit(url)
        bucket, *key = url.partition("://")[2].removesuffix("/").split("/")
        if not re.fullmatch(r"[\w.-]+", bucket):
            raise AssayError("Write an S3 source as s3://bucket/key, and give credentials in the AWS variables.")
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        return cls((bucket, *key), endpoint, os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"))

    def __str__(self) -> str:
        return f"s3://{'/'.join(self.parts)}"

    def __truediv__(self, name: str) -> Self:
        return replace(self, parts=(*self.parts, *name.split("/")), _listed=None)

    @property
    def name(self) -> str:
        return self.parts[-1]

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def parent(self) -> Self:
        return replace(self, parts=self.parts[:-1], _listed=None)

    def resolve(self) -> Self:
        return self

    def is_dir(self) -> bool:
        return self._status.is_folder

    def is_file(self) -> bool:
        return self._status.version is not None

    def stat(self) -> SimpleNamespace:
        return SimpleNamespace(st_size=self._version.size)

    def iterdir(self) -> list[Self]:
        with explained(f"read {self}"):
            return [
                replace(self, parts=(*self.parts, name), _listed=_Status(version, is_folder=version is None))
                for name, version in self._client.listing(self._bucket, self._prefix)
            ]

    def matches(self) -> list[Self]:
        """Returns what the path names if it is taken as a pattern."""
        for at, part in enumerate(self.parts):
            if re.search(r"[*?[]", part):
                start = replace(self, parts=self.parts[:at], _listed=None)
                return sorted(set(start._below(self.parts[at:])))
        return []

    def _below(self, patterns: tuple[str, ...]) -> Iterator[Self]:
        if not patterns:
            yield self
        elif self.is_dir():
            first, others = patterns[0], patterns[1:]
            if first == "**":
                yield from self._below(others)
            for entry in self.iterdir():
                is_hidden = entry.name.startswith(".") and not first.startswith(".")
                if fnmatch.fnmatchcase(entry.name, first) and not is_hidden:
                    yield from entry._below(patterns if first == "**" else others)

    def open_native(self) -> pa.NativeFile:
        return pa.PythonFile(self._object(), "r")

    def open(self, mode: str) -> BinaryIO:
        return io.BufferedReader(self._object(), _BUFFER_BYTES)

    def delta_options(self) -> dict[str, str]:
        with explained(f"read {self}"):
            return self._client.delta_options(self._bucket)

    def _object(self) -> RangedObject:
        with explained(f"read {self}"):
            return RangedObject(self._client, self._bucket, self._prefix.removesuffix("/"), self._version)

    @property
    def _version(self) -> ObjectVersion:
        if self._status.version is None:
            raise AssayError(f"There is no file or folder {self}.")
        return self._status.version

    @property
    def _client(self) -> S3Client:
        return _client_for(self.endpoint, self.region)

    @property
    def _bucket(self) -> str:
        return self.parts[0]

    @property
    def _prefix(self) -> str:
        """The start of the keys below it."""
        return "".join(f"{part}/" for part in self.parts[1:])

    @functools.cached_property
    def _status(self) -> _Status:
        """An object is asked for before a folder, since that needs no right to list the bucket."""
        if self._listed:
            return self._listed
        with explained(f"read {self}"):
            api = self._client.api
            if self._prefix and self.name:
                try:
                    head = api.head_object(Bucket=self._bucket, Key=self._prefix.removesuffix("/"))
                    return _Status(ObjectVersion(head["ContentLength"], head.get("ETag")), is_folder=False)
                except api.exceptions.ClientError as error:
                    if error.response["Error"]["Code"] != "404":
                        raise
            below = api.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix, MaxKeys=1)
        return _Status(None, is_folder=not self._prefix or "Contents" in below)
