"""Measure a model on labelled texts."""

from elman.analysis.evaluation.evaluator import EvaluationOptions, Evaluator, evaluate
from elman.analysis.evaluation.result import Evaluation

__all__ = ["Evaluation", "EvaluationOptions", "Evaluator", "evaluate"]
