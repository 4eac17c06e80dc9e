"""Host and origin checks, security headers, and the conversion of exceptions to responses."""

import ipaddress
import logging
from collections.abc import Iterable

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from elman.errors import ElmanError
from elman.service.http_errors import HttpError, format_detail, format_redacted_traceback
from elman.service.messages import PARAMETER_FORMAT_KEY, format_query_parameter

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

_log = logging.getLogger("elman.service")


class SecurityMiddleware:
    """Catches every exception, because the server would log a message that may quote a name."""

    def __init__(self, app: ASGIApp, *, allowed_hosts: Iterable[str]) -> None:
        self._app = app
        self._allowed = {_parse_host_name(host) for host in allowed_hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if options := dict(scope["headers"]).get(b"elman-options"):
            # A copy, so that the server's access log does not see them.
            scope = {**scope, "query_string": scope["query_string"] + b"&" + options}
        started = False
        fields: dict[str, object] = {}

        async def send_with_headers(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            self._check_host_and_origin(scope)
            return await self._app(scope, receive, send_with_headers)
        except ClientDisconnect:
            return
        except ElmanError as error:
            status = getattr(error, "status_code", 422)
            fields = getattr(error, "response_fields", {})
            detail = format_detail(error, scope.get(PARAMETER_FORMAT_KEY, format_query_parameter))
        except Exception as error:
            _log.error("A request failed with %s", format_redacted_traceback(error))
            status, detail = 500, "The request failed inside the server, whose log has the cause."
        if not started:
            await JSONResponse({"detail": detail, **fields}, status)(
                scope, receive, send_with_headers
            )

    def _check_host_and_origin(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        # DNS rebinding: any site can resolve to 127.0.0.1, and only the Host header shows it.
        local = is_loopback((scope.get("server") or ("",))[0])
        if local and not (_is_local_host(name := _parse_host_name(host)) or name in self._allowed):
            raise HttpError(
                "This server answers to localhost only. Behind a proxy, start it with "
                "--allow-host and the proxy's host name.",
                status_code=403,
            )
        if "origin" in headers:
            origin = headers["origin"].lower().partition("://")[2]
            if not origin or (origin != host and _parse_host_name(origin) not in self._allowed):
                raise HttpError("Pages from other sites may not use this server.", status_code=403)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return host == "localhost"


def _is_local_host(name: str) -> bool:
    return is_loopback(name) or name in ("0.0.0.0", "::")


def _parse_host_name(host: str) -> str:
    """Return a Host header without its port and brackets."""
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    return name.lower()
