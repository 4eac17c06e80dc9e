"""Listen on a port and run the service."""

import errno
import socket
from collections.abc import Callable, Iterable

import uvicorn

from elman.classifier import Classifier
from elman.errors import ElmanError, Parameter
from elman.limits import MAX_CONNECTIONS
from elman.service.app import create_app
from elman.service.protocol import IdleTimeoutProtocol


def serve(
    classifier: Classifier,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    allowed_hosts: Iterable[str] = (),
    on_ready: Callable[[str], object] | None = None,
) -> None:
    """Serve until interrupted. `on_ready` gets the page's address; port 0 picks a free port."""
    with create_listener(host, port) as listener:
        server = create_server(classifier, allowed_hosts=[host, *allowed_hosts])
        if on_ready:
            on_ready(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        server.run([listener])


def create_server(classifier: Classifier, *, allowed_hosts: Iterable[str] = ()) -> uvicorn.Server:
    return uvicorn.Server(
        uvicorn.Config(
            create_app(classifier, allowed_hosts=allowed_hosts),
            access_log=False,  # a client may put a name in a URL by mistake
            log_level="warning",
            server_header=False,
            http=IdleTimeoutProtocol,
            ws="none",
            limit_concurrency=MAX_CONNECTIONS,
            timeout_graceful_shutdown=3,
        )
    )


def create_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=MAX_CONNECTIONS)
    except (OSError, OverflowError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise ElmanError(
                f"Port {port} is in use. Stop the program that has it, or pass another ",
                Parameter("port"),
                ".",
            ) from error
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise ElmanError(
            f"Cannot listen on {host}, port {port}: {cause}. Check ",
            Parameter("host"),
            " and ",
            Parameter("port"),
            ".",
        ) from error
    # Connections inherit this. Nagle's algorithm would delay each response body by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
