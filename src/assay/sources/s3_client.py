"""S3 through boto3, for what Arrow's client cannot do: conditional writes, and keys such as `a//b.csv`."""

import io
import os
from typing import Any

from assay.errors import AssayError

WAY_OUT = (
    "Check the bucket, and the variables AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL."
)


def refusal(doing: str, error: Exception) -> AssayError:
    cause = (getattr(error, "response", None) or {}).get("Error", {}).get("Message")
    return AssayError(f"Cannot {doing}: {str(cause or error).rstrip('.')}. {WAY_OUT}")


class RangedObject(io.RawIOBase):
    """Fetches only the ranges that are read."""

    def __init__(self, client: Any, place: dict[str, str], size: int) -> None:
        self._client, self._place, self._size, self._at = client, place, size, 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def read(self, size: int = -1) -> bytes:
        start, self._at = self._at, self._size if size < 0 else min(self._at + size, self._size)
        if start >= self._at:
            return b""
        return bytes(self._client.get_object(**self._place, Range=f"bytes={start}-{self._at - 1}")["Body"].read())
