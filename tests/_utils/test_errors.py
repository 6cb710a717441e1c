import copy
import json
import pickle

import pytest

from surrogates._utils.errors import Argument, ArgumentTypeError, InputError, Message


def format_as_tag(argument):
    return f"<{argument.name}>"


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        (Argument("X"), "X"),
        (Argument("header", None), "header=None"),
        (Argument("decimal", ","), "decimal=','"),
        (Argument("skip_rows", [4]), "skip_rows=[4]"),
    ],
)
def test_argument_is_formatted_as_python(argument, expected):
    assert str(argument) == expected


def test_message_is_string_with_renderable_arguments():
    message = Message(t"Pass {Argument('header', 3)}.")
    assert message == "Pass header=3."
    assert json.dumps(message) == '"Pass header=3."'
    assert message.render(format_as_tag) == "Pass <header>."


def test_message_applies_conversions_and_format_specifications():
    assert Message(t"{'a'!r} has {12345:,} rows, {0.5:.2f}") == "'a' has 12,345 rows, 0.50"


def test_nested_messages_and_templates_keep_arguments():
    inner_message, inner_template = Message(t"{Argument('pad', True)}"), t"or {Argument('sheet')}"
    message = Message(t"Pass {inner_message} {inner_template}", " and ", Argument("X"))
    assert message.render(format_as_tag) == "Pass <pad> or <sheet> and <X>"


def test_render_ignores_text_that_resembles_argument():
    column_name = "header=3"
    assert Message(t"Column {column_name}").render(format_as_tag) == "Column header=3"


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_copying_and_pickling_keep_parts(clone):
    error = InputError(t"{Argument('X')} is invalid.", t"Pass {Argument('skip_rows', [4])}.")
    assert clone(error.message).parts == error.message.parts
    assert clone(error).problem.parts == error.problem.parts
    assert clone(error).advice.parts == error.advice.parts


def test_input_error_joins_problem_and_advice():
    error = InputError(t"{Argument('X')} is invalid.", t"Pass {Argument('pad', True)}.")
    assert isinstance(error, ValueError)
    assert str(error) == "X is invalid. Pass pad=True."
    assert error.message.render(format_as_tag) == "<X> is invalid. Pass <pad>."
    assert str(InputError("It is empty.")) == "It is empty."


@pytest.mark.parametrize("base_class", [ValueError, TypeError])
def test_argument_type_error_has_both_base_classes(base_class):
    assert issubclass(ArgumentTypeError, base_class)
