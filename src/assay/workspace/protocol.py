"""What the server and its client agree on, beyond the operations."""

import ipaddress

from assay.errors import AssayError
from assay.workspace.model import ConflictError, NotAllowedError, NotFoundError, UnavailableError

PREFIX = "/api"
MOST_REQUEST_BYTES = 16 << 20
STATUSES: dict[type[AssayError], int] = {
    NotAllowedError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    UnavailableError: 503,
}
"""Any other `AssayError` is a 400."""


def is_loopback(host: str) -> bool:
    """Says whether traffic to this host stays on the machine, and so may go without TLS."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
