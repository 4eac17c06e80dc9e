"""The `Task`s for requests with a JSON body."""

import gzip
from collections import Counter
from typing import cast

from pydantic_core import to_json

from elman.analysis.annotator import create_auto_prior_job
from elman.analysis.explanation import explain_text
from elman.errors import ElmanError, Parameter
from elman.inference.input_warnings import get_status_warnings
from elman.inference.postprocessing import PredictionOptions
from elman.inference.scoring import Scorer
from elman.runtime.batching import split_batches
from elman.service.schemas import ExplainBody, PredictBody
from elman.service.worker import TaskContext, TaskResult

_LABELS_PER_BATCH = 20_000  # serializing this many holds the GIL for some milliseconds
_GZIP = b"\x1f\x8b"


def run_predict_task(context: TaskContext) -> TaskResult:
    request = PredictBody.parse_json(_read_body(context))
    texts, given = request.texts, request.given
    if given is not None and len(given) != len(texts):
        problem = f" has {len(given):,} items but there are {len(texts):,} texts."
        raise ElmanError(Parameter("given"), problem, " Use null where there is no given name.")
    columns = [texts] if given is None else [texts, given]
    values = request.model_dump(exclude={"texts", "given"}, exclude_defaults=True)
    options = cast(PredictionOptions, values)
    if request.prior == "auto":
        job = create_auto_prior_job(context.scorer, [columns], options, has_given=given is not None)
    else:
        job = context.scorer.create_job(**options)

    batch_size = max(_LABELS_PER_BATCH // _count_labels_per_text(context.scorer, request), 1)
    context.output.write(b'{"predictions":[')
    status_counts: Counter[str] = Counter()
    for rows in split_batches(max(len(texts), 1), batch_size):
        result = job.predict(*(column[rows] for column in columns))
        status_counts.update(result.status_counts())
        records = list(result.to_records(texts[rows], ranked=True))
        context.output.write((b"," if rows.start else b"") + to_json(records)[1:-1])
    warnings = result.warnings
    if len(texts) > batch_size:  # the last batch's warnings count only its own rows
        warnings = [*job.warnings, *get_status_warnings(status_counts)]
    context.output.write(b'],"notes":' + to_json(context.render_notes(warnings)) + b"}")
    return TaskResult()


def run_explain_task(context: TaskContext) -> TaskResult:
    request = ExplainBody.parse_json(_read_body(context))
    result = explain_text(context.scorer, request.text, **request.model_dump(exclude={"text"}))
    warnings = context.render_notes(result.warnings)
    context.output.write(to_json(result.to_dict() | {"warnings": warnings}))
    return TaskResult()


def is_inline_explanation(body: bytes) -> bool:
    return not body.startswith(_GZIP)


def is_inline_prediction(scorer: Scorer, body: bytes) -> bool:
    """Return whether the response to a small `body` is small too."""
    if body.startswith(_GZIP):
        return False
    request = PredictBody.parse_json(body)
    return len(request.texts) * _count_labels_per_text(scorer, request) <= _LABELS_PER_BATCH


def _read_body(context: TaskContext) -> bytes:
    """Return the decompressed body. `check_content` has bounded the size of a gzipped one."""
    body = context.body.read()
    return gzip.decompress(body) if body.startswith(_GZIP) else body


def _count_labels_per_text(scorer: Scorer, request: PredictBody) -> int:
    class_count = len(scorer.predictor.classes)
    return 1 + min(request.top, class_count) + (class_count if request.coverage is not None else 0)
