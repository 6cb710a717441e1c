"""Errors and messages that refer to arguments as data, so that the command line can name its own options."""

from collections.abc import Callable
from dataclasses import dataclass
from string.templatelib import Interpolation, Template, convert
from typing import Self

type Text = str | Template


@dataclass(frozen=True)
class Argument:
    """A Python argument that a message names, optionally with a value."""

    name: str
    value: object = ...

    def __str__(self) -> str:
        return self.name if self.value is ... else f"{self.name}={self.value!r}"


class Message(str):
    """A string for Python callers that remembers which of its parts are `Argument` objects.

    Build it from a template string, as in `Message(t"Give {Argument('header', 3)}.")`.
    """

    parts: tuple[str | Argument, ...]

    def __new__(cls, *texts: Text | Argument) -> Self:
        parts = tuple(part for text in texts for part in _split_text(text))
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = parts
        return message

    def __getnewargs__(self) -> tuple:
        return self.parts

    def render(self, format_argument: Callable[[Argument], str]) -> str:
        """Return the text with each argument written by `format_argument`."""
        return "".join(format_argument(part) if isinstance(part, Argument) else part for part in self.parts)


class InputError(ValueError):
    """Invalid data or options from the user.

    Attributes
    ----------
    problem : Message
        What is wrong.
    advice : Message
        A remedy that applies to some callers only, or an empty message.
    """

    def __init__(self, problem: Text, advice: Text = "") -> None:
        self.problem, self.advice = Message(problem), Message(advice)
        super().__init__(self.problem, self.advice)

    @property
    def message(self) -> Message:
        return Message(self.problem, " ", self.advice) if self.advice else self.problem

    def __str__(self) -> str:
        return str(self.message)


class ArgumentTypeError(ValueError, TypeError):
    """An argument of the wrong type. Like scikit-learn's parameter errors, it has both base classes."""


def _split_text(text: Text | Argument | Interpolation) -> tuple[str | Argument, ...]:
    match text:
        case Message():
            return text.parts
        case Template():
            return tuple(part for item in text for part in _split_text(item))
        case Interpolation(Argument() | Message() | Template() as value, conversion=None):
            return _split_text(value)
        case Interpolation(value, _, conversion, format_spec):
            return (format(convert(value, conversion), format_spec),)
    return (text,)
