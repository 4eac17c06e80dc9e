"""Close idle connections, which would otherwise count against `MAX_CONNECTIONS` forever."""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol

from elman.limits import MAX_IDLE_SECONDS


class IdleTimeoutProtocol(H11Protocol):
    """Aborts a connection that has had no request in progress for `MAX_IDLE_SECONDS`.

    Uvicorn's keep-alive timer starts only after a response, and any byte cancels it, so it misses
    a client that sends nothing or never completes its headers.
    """

    _idle_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._restart_idle_timer()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._restart_idle_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._cancel_idle_timer()
        super().connection_lost(exc)

    def _cancel_idle_timer(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()

    def _restart_idle_timer(self) -> None:
        self._cancel_idle_timer()
        if self in self.connections:
            unsent_bytes = self.transport.get_write_buffer_size()
            self._idle_timer = self.loop.call_later(
                MAX_IDLE_SECONDS, self._abort_if_idle, unsent_bytes
            )

    def _abort_if_idle(self, previous_unsent_bytes: int) -> None:
        has_request = self.cycle is not None and not self.cycle.response_complete
        is_draining = self.transport.get_write_buffer_size() < previous_unsent_bytes
        if is_draining or (has_request and not self.transport.is_closing()):
            self._restart_idle_timer()
        else:
            self.transport.abort()
