"""The errors that users can cause. Each message names the cause and the next step."""

import importlib.util
from collections.abc import Callable
from typing import NamedTuple, Self


class Parameter(NamedTuple):
    """A parameter that a message refers to, by its Python name, optionally with a value."""

    name: str
    value: object = None


def format_keyword(parameter: Parameter) -> str:
    """Format `parameter` as a Python keyword argument: `encoding='cp1252'` or `encoding=`."""
    return f"{parameter.name}={'' if parameter.value is None else repr(parameter.value)}"


class Message(str):
    """An error or warning text whose parameters each interface formats in its own syntax.

    `Message("Pass ", Parameter("encoding", "cp1252"), ".")` equals the string
    `Pass encoding='cp1252'.`, and the CLI prints it as `Pass --encoding cp1252.`
    A part may itself be a `Message`.
    """

    parts: tuple[str | Parameter, ...]

    def __new__(cls, *parts: str | Parameter) -> Self:
        message = super().__new__(cls, _join_parts(parts, format_keyword))
        message.parts = parts
        return message


def render_message(message: str, format_parameter: Callable[[Parameter], str]) -> str:
    """Return `message` with its parameters formatted by `format_parameter`."""
    return _join_parts(message.parts, format_parameter) if isinstance(message, Message) else message


def _join_parts(
    parts: tuple[str | Parameter, ...], format_parameter: Callable[[Parameter], str]
) -> str:
    return "".join(
        format_parameter(part)
        if isinstance(part, Parameter)
        else render_message(part, format_parameter)
        for part in parts
    )


class ElmanError(ValueError):
    """Invalid input or options. The arguments are the parts of a `Message`."""

    @property
    def message(self) -> Message:
        return Message(*self.args)

    def __str__(self) -> str:
        return str(self.message)


class InputWarning(UserWarning):
    """The input was processed, but may not be what the caller intended."""


class ModelFileError(ElmanError):
    """A model file is missing, damaged, foreign or newer than this release."""


class TableError(ElmanError):
    """A table cannot be read or written as asked."""


class MissingExtraError(ElmanError, ImportError):
    """An optional dependency is not installed."""


def require_extra(extra: str, *modules: str) -> None:
    """Raise with the install command unless all of `modules` can be imported."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            from importlib.metadata import requires

            needs = [line.split(";")[0] for line in requires("elman") or [] if f"'{extra}'" in line]
            raise MissingExtraError(
                f'This needs {module}, which is not installed. Run pip install ".[{extra}]" in a '
                f"clone of elman, or anywhere: pip install {' '.join(map(_quoted, needs))}"
            )


def _quoted(requirement: str) -> str:
    return f'"{requirement.strip()}"'
