"""Group estimation limits BLAS to one thread, and restores it."""

import json
import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from threadpoolctl import threadpool_info

from elman.analysis.shares.blas import run_with_serial_blas
from elman.analysis.shares.estimator import ShareEstimator

pytestmark = pytest.mark.filterwarnings("ignore::elman.errors.InputWarning")


def get_blas_thread_counts():
    return [info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"]


def observe_concurrent_calls(model):
    """Return the BLAS thread counts before, during and after concurrent calls of `shares`."""
    observed, estimate = [], ShareEstimator.estimate

    def observe_estimate(self, sample):
        observed.append(min(get_blas_thread_counts()))
        return estimate(self, sample)

    frame = pd.DataFrame({"name": ["Rossi", "Wang", "Smith"], "team": [1, 2, 3]})
    before = get_blas_thread_counts()
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(3) as pool:
        patch.setattr(ShareEstimator, "estimate", observe_estimate)
        list(pool.map(lambda _: model.shares(frame, "name", by="team"), range(6)))
    return before, observed, get_blas_thread_counts()


def test_concurrent_calls_limit_blas_and_restore_it(tiny_model_path):
    code = (
        "import json, runpy, sys, elman\n"
        "observe = runpy.run_path(sys.argv[1])['observe_concurrent_calls']\n"
        "print(json.dumps(observe(elman.load(sys.argv[2], threads=2))))"
    )
    output = subprocess.check_output(
        [sys.executable, "-W", "ignore", "-c", code, __file__, tiny_model_path],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "2"},
    )
    before, during, after = json.loads(output)
    if not before or min(before) == 1:
        pytest.skip("BLAS is single-threaded on this machine")
    assert (during, after[: len(before)]) == ([1] * 18, before)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_shares_works_in_a_child_forked_during_another_call(tiny_model):
    started, finished = threading.Event(), threading.Event()

    def block_until_finished(_):
        started.set()
        finished.wait(60)

    tiny_model.shares(["Rossi"])
    child = multiprocessing.get_context("fork").Process(target=tiny_model.shares, args=[["Wang"]])
    thread = threading.Thread(target=run_with_serial_blas, args=[block_until_finished, [0], 1])
    thread.start()
    assert started.wait(60)
    child.start()
    finished.set()
    thread.join()
    child.join(60)
    child.kill()
    assert child.exitcode == 0
