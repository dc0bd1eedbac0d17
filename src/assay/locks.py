"""Locks on files. The system frees one when its file is closed or its process dies, so a lock shows who is alive."""

from typing import IO, Any

from assay.errors import AssayError


def has_locks() -> bool:
    try:
        import fcntl  # noqa: F401
    except ImportError:  # Windows
        return False
    return True


def require_posix(purpose: str) -> None:
    if not has_locks():
        raise AssayError(f"{purpose} needs Linux or macOS. On Windows, use WSL, or set ASSAY_URL to a server.")


def lock(file: IO[Any]) -> None:
    """Waits until no one else holds the lock, and takes it."""
    import fcntl

    fcntl.flock(file, fcntl.LOCK_EX)


def try_lock(file: IO[Any]) -> bool:
    """Takes the lock, unless someone else holds it."""
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
