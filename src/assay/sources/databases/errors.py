"""The errors of connecting and reading. Each reader words their causes, without secrets or cells."""

from assay.errors import AssayError


class ReadError(AssayError):
    """A query failed, and the connection may be lost."""

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause
        """The reason alone, as the end of a sentence, for a caller that words its own message."""


class RefusedError(ReadError):
    """One query failed, but the connection can still serve other tables."""

    def __init__(self, message: str, cause: str = "", sqlstate: str | None = None) -> None:
        super().__init__(message, cause)
        self.sqlstate = sqlstate


def cannot_connect(location: str, cause: str) -> AssayError:
    return AssayError(f"Cannot connect to {location}: {cause}. Check the host, port, database, user and password.")


def cannot_read(subject: str, location: str, cause: str) -> AssayError:
    return AssayError(f"{subject} in {location} cannot be read: {cause}. Mend that, or pick other tables with --table.")
