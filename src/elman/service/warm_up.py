"""Compile the kernels once, in the server, so that workers load them from Numba's cache."""

import io
import logging
import threading

from elman.errors import ElmanError
from elman.inference.scoring import Scorer
from elman.service.http_errors import format_redacted_traceback
from elman.service.schemas import AnnotateQuery, SharesQuery
from elman.service.share_tasks import run_shares_task
from elman.service.table_tasks import run_annotate_task
from elman.service.text_tasks import run_explain_task
from elman.service.worker import TaskContext

_TEXT_BODY = b'{"text": "Anna M. Rossi"}'
_TABLE_BODY = b"name,year\n" + "Anna Rossi,2020\nWójcik,2021\nLi Wei; Jo Kim,2021\n".encode() * 30

_log = logging.getLogger("elman.service")


class WarmUp:
    """Runs one small request of each kind in a background thread."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._thread = threading.Thread(target=self._run, name="elman-warm-up", daemon=True)
        self.done = threading.Event()

    def start(self) -> None:
        """Start the thread unless it has been started. Call it from the event loop only."""
        if self._thread.ident is None:
            self._thread.start()

    def _run(self) -> None:
        def create_context(body: bytes) -> TaskContext:
            return TaskContext(self._scorer, io.BytesIO(body), io.BytesIO())

        shares_query = SharesQuery.model_validate({"column": "name", "by": ["year"]})
        details = self._scorer.predictor.reads_full_names
        annotate_query = AnnotateQuery.model_validate({"column": "name", "details": details})
        try:
            run_explain_task(create_context(_TEXT_BODY))
            run_annotate_task(annotate_query, create_context(_TABLE_BODY))
            run_shares_task(shares_query, create_context(_TABLE_BODY))
        except ElmanError:
            pass  # the model knows none of these characters
        except Exception as error:
            _log.error("Compiling the kernels failed with %s", format_redacted_traceback(error))
        finally:
            self.done.set()
