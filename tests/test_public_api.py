"""The documented names, parameters and command-line options of released versions still exist.

In tests/data/public_api.json, the parameters after `*` are keyword-only.
"""

import inspect
import json
import re
from pkgutil import resolve_name

import pytest

from elman.analysis.evaluation.evaluator import EvaluationOptions
from elman.analysis.shares.collector import ShareOptions
from elman.cli.main import run
from elman.inference.postprocessing import PredictionOptions
from tests.processes import ROOT

OPTION_TYPES = EvaluationOptions, PredictionOptions, ShareOptions
PUBLIC_API = json.loads((ROOT / "tests" / "data" / "public_api.json").read_text())


@pytest.mark.parametrize("name", PUBLIC_API["python"])
def test_python_name_accepts_documented_parameters(name):
    value = resolve_name(name)
    if not PUBLIC_API["python"][name]:
        return  # a property or an exception, which only has to resolve
    positional, _, keywords = map(str.split, PUBLIC_API["python"][name].partition("*"))
    signature = inspect.signature(value)
    accepted = list(signature.parameters)
    for parameter in signature.parameters.values():
        if parameter.kind == parameter.VAR_KEYWORD:
            (options,) = [kind for kind in OPTION_TYPES if kind.__name__ in str(parameter)]
            accepted += options.__annotations__
    assert accepted[: len(positional)] == positional
    assert set(keywords) <= set(accepted)
    signature.bind(*positional, **dict.fromkeys(keywords))  # no new required parameter


@pytest.mark.parametrize("command", PUBLIC_API["commands"])
def test_command_lists_documented_options(command, capsys):
    assert run([command, "--help"]) == 0
    listed = re.findall(r"--?[a-z][a-z-]*", capsys.readouterr().out)
    assert set(PUBLIC_API["commands"][command].split()) <= set(listed)
