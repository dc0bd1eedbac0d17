"""Where the server listens, and how its traffic is protected."""

import errno
import ipaddress
import socket
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from assay.errors import AssayError
from assay.workspace.protocol import is_loopback


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int
    certificate: Path | None = None
    key: Path | None = None
    proxies: tuple[str, ...] = ()
    """Addresses or networks of the proxies that provide TLS. Only their forwarded headers count."""

    def __post_init__(self) -> None:
        if bool(self.certificate) != bool(self.key):
            raise AssayError("--tls-cert and --tls-key go together. Give both, even if they name the same file.")
        if not (is_loopback(self.host) or self.certificate or self.proxies):
            raise AssayError(
                f"On {self.host or 'all addresses'}, passwords would cross the network in the clear. Give --tls-cert"
                " and --tls-key, or --proxy with the address of the proxy that provides TLS."
            )
        for proxy in self.proxies:
            try:
                ipaddress.ip_network(proxy)
            except ValueError:
                raise AssayError(f"--proxy takes an IP address, or a network as 10.0.0.0/24; not {proxy!r}.") from None

    def url(self, port: int) -> str:
        """Returns a URL that a browser can open, so the machine's name stands in for `0.0.0.0`."""
        host = socket.gethostname() if self.host in ("", "0.0.0.0", "::") else self.host
        scheme = "https" if self.certificate else "http"
        return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"

    def tls(self) -> ssl.SSLContext | None:
        if not (self.certificate and self.key):
            return None
        for path in (self.certificate, self.key):
            try:
                path.open("rb").close()
            except OSError as error:
                raise AssayError(f"Cannot read {path}: {error.strerror}.") from None
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(self.certificate, self.key, password=self._refuse_passphrase)
        except ssl.SSLError as error:
            if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
                raise AssayError(f"{self.key} is not the key of the certificate {self.certificate}.") from None
            cause = f": {error.reason.lower().replace('_', ' ')}" if error.reason else ""
            raise AssayError(
                f"Cannot use the certificate {self.certificate} with the key {self.key}{cause}. Both must be PEM files."
            ) from None
        return context

    def _refuse_passphrase(self) -> NoReturn:
        raise AssayError(f"{self.key} needs a passphrase. Make a copy without: openssl pkey -in {self.key} -out NEW")

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listener = socket.create_server((self.host, self.port), family=family)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise AssayError(f"Port {self.port} is in use. Stop what uses it, or give another --port.") from None
            cause = str(error.strerror).partition(" (while")[0]
            raise AssayError(f"Cannot listen on {self.host}, port {self.port}: {cause}.") from None
        # Connections inherit this. Without it, each reply's body would wait 40 ms behind its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
