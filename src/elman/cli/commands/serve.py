"""`elman serve`"""

import gc
from typing import Annotated

from typer import Option

from elman.cli import options
from elman.cli.console import print_note


def serve(
    model: options.Model = options.WORLD,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen; 0.0.0.0 lets other machines in.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 picks a free port.")] = 8000,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A host name by which a proxy offers it. May be repeated."),
    ] = None,
    threads: options.Threads = None,
) -> None:
    """Run the web page and the HTTP API."""
    from elman import service
    from elman.classifier import load
    from elman.service.middleware import is_loopback

    def print_address(address: str) -> None:
        print_note(f"Serving at {address} (Ctrl-C stops it)")
        if not is_loopback(host):
            print_note("Other machines can reach it, with no password and no encryption.")
        gc.freeze()
        gc.set_threshold(700)  # Python's default: unlike the other verbs, this one makes garbage

    classifier = load(model, threads=threads)
    service.serve(
        classifier, host=host, port=port, allowed_hosts=allow_host or (), on_ready=print_address
    )
