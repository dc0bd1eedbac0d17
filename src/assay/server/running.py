"""The server's life: its log, its worker, and an orderly end."""

import logging
import signal
import socket
import ssl
import sys
import time

import uvicorn

from assay.server.app import create_app
from assay.server.gate import log
from assay.server.listening import Endpoint
from assay.workspace.database import open_database
from assay.workspace.model import Caller
from assay.workspace.orders import Limits
from assay.workspace.service import Service
from assay.workspace.worker import Worker

_GRACE_SECONDS = 5


def run(endpoint: Endpoint, listener: socket.socket, tls: ssl.SSLContext | None, slots: int, limits: Limits) -> None:
    logging.Formatter.converter = time.gmtime
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%SZ")
    logging.getLogger("assay").setLevel(logging.INFO)
    # An idle client does not answer the close of its TLS connection, and uvicorn then logs that it cancels 0 tasks.
    logging.getLogger("uvicorn.error").addFilter(lambda record: record.args != (0,))
    database = open_database()
    worker = Worker(database, slots, limits)
    config = uvicorn.Config(
        create_app(database, worker.wake),
        ssl_context_factory=(lambda *_: tls) if tls else None,
        proxy_headers=bool(endpoint.proxies),
        forwarded_allow_ips=list(endpoint.proxies),
        timeout_graceful_shutdown=_GRACE_SECONDS,
        log_config=None,
        access_log=False,
        server_header=False,
        lifespan="off",
        ws="none",
    )
    for stop in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises the signal again once its requests have ended
        signal.signal(stop, lambda *_: sys.exit(0))
    try:
        worker.start()
        url = endpoint.url(listener.getsockname()[1])
        log.info("Serving at %s. The API is described at %s/api/docs", url, url)
        if not Service(database, Caller("server", "admin")).list_users(limit=1):
            log.warning(
                "Nobody can sign in yet. On this machine, with ASSAY_HOME=%s and no ASSAY_URL, make the first user:\n"
                "  assay user add NAME --role admin",
                database.home,
            )
        uvicorn.Server(config).run([listener])
    finally:
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.SIG_IGN)
        worker.stop()
        database.close()
        log.info("Stopped.")
