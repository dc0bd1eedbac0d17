"""`assay serve`."""

from pathlib import Path

import click

from assay.cli import options


@click.command()
@click.option("--host", metavar="ADDRESS", default="127.0.0.1", help="Where to listen. Default: 127.0.0.1.")
@click.option("--port", metavar="N", type=click.IntRange(0, 65535), default=8470, help="Default: 8470.")
@options.file("--tls-cert", "The certificate, followed by its chain (PEM).")
@options.file("--tls-key", "The certificate's private key (PEM).")
@click.option(
    "--proxy", metavar="ADDRESS", multiple=True, help="A proxy that provides TLS, or its network. Repeatable."
)
@click.option("--workers", metavar="N", type=click.IntRange(0, 256), default=2, help="Runs at a time. Default: 2.")
@options.run_limits
def serve(
    host: str,
    port: int,
    tls_cert: Path | None,
    tls_key: Path | None,
    proxy: tuple[str, ...],
    workers: int,
    memory: str | None,
    time_limit: int | None,
    engine: str | None,
    spark_url: str | None,
) -> None:
    """Serve the workspace over HTTP, carry out its runs and fire its schedules, until stopped."""
    from assay.server.endpoint import Endpoint

    endpoint = Endpoint(host, port, tls_cert, tls_key, proxy)
    tls = endpoint.tls()
    with endpoint.listen() as listener:
        from assay.server.lifetime import run
        from assay.workspace.runs.orders import Limits

        run(endpoint, listener, tls, workers, Limits(memory, time_limit, engine, spark_url))
