"""HTTP errors, and log lines that contain no user text."""

import traceback
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from elman.errors import ElmanError, Parameter, render_message
from elman.limits import MAX_REQUEST_TEXTS


class HttpError(ElmanError):
    """An error with an explicit status code. Other `ElmanError`s get 422."""

    def __init__(self, message: str, *, status_code: int) -> None:
        super().__init__(message)
        self.status_code = status_code


class LimitError(ElmanError):
    """A request exceeds a limit of the service."""

    status_code = 413


class WorkerError(Exception):
    """A worker process raised an exception or was killed. The message holds no user text."""


TEXT_LIMIT_MESSAGE = f"There are over {MAX_REQUEST_TEXTS:,} texts, the limit for a request."
_LIMIT_ADVICE = " Split it into smaller parts, or use the elman command, which takes larger input."


def format_detail(error: ElmanError, format_parameter: Callable[[Parameter], str]) -> str:
    """Return the response's `detail` for `error`, as valid Unicode."""
    advice = _LIMIT_ADVICE if isinstance(error, LimitError) else ""
    return (
        (render_message(error.message, format_parameter) + advice).encode(errors="replace").decode()
    )


def describe_validation_error(problems: Iterable[Mapping[str, Any]]) -> str:
    """Format the first of pydantic's validation errors."""
    problem = next(iter(problems))
    location = ".".join(str(part)[:60] for part in problem["loc"]) or "The body"
    return f"{location}: {problem['msg']}. /openapi.json describes every request."


def format_redacted_traceback(error: BaseException) -> str:
    """Return the exception's type and stack without its message, which may quote a name."""
    if isinstance(error, WorkerError):
        return str(error)
    return f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}"
