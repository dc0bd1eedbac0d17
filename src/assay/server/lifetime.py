"""Runs the server with its log and its worker, and stops both in order."""

import contextlib
import logging
import signal
import socket
import ssl
import sys
import threading
import time

import uvicorn

from assay.server.app import create_app
from assay.server.console.entrance import WELCOME_PATH
from assay.server.endpoint import Endpoint
from assay.server.guard import log
from assay.workspace.access import sessions
from assay.workspace.model import UnavailableError
from assay.workspace.runs import views
from assay.workspace.runs.orders import Limits
from assay.workspace.store.database import Database
from assay.workspace.upgrades import open_database
from assay.workspace.worker.worker import Worker

_GRACE_SECONDS = 5
_SWEEP_SECONDS = 15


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
        if key := sessions.invite(database):
            log.warning(
                "Nobody can sign in yet. Open this link to make the first admin. It works once, within a day:\n\n"
                "  %s%s?key=%s\n\n"
                "Or on this machine, with ASSAY_HOME=%s and no ASSAY_URL: assay user add NAME --role admin",
                *(url, WELCOME_PATH, key, database.home),
            )
        threading.Thread(target=_sweep_views, args=[database], daemon=True).start()
        uvicorn.Server(config).run([listener])
    finally:
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.SIG_IGN)
        worker.stop()
        database.close()
        log.info("Stopped.")


def _sweep_views(database: Database) -> None:
    """Removes the views that nobody waits for any more, so that they do not hold a worker."""
    while True:
        time.sleep(_SWEEP_SECONDS)
        with contextlib.suppress(UnavailableError):
            views.sweep(database)
