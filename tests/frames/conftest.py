import os
import signal
import sys

import pytest


@pytest.fixture(scope="session")
def texts(sample):
    """Enough rows to reach the cache, with repeats and every status."""
    odd = ["Singh", "Singh", None, "", "  ", "12345", "x" * 1001, "NA", "García López", "O’Brien"]
    return odd + sample[0][::5] + odd


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    if os.environ.get("ELMAN_SPARK") != "1":
        pytest.skip("ELMAN_SPARK is not 1")
    from pyspark.sql import SparkSession

    interrupt_handler = signal.getsignal(signal.SIGINT)
    settings = {
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.sql.execution.arrow.maxRecordsPerBatch": "50",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
            signal.signal(signal.SIGINT, interrupt_handler)  # Spark replaced it
            yield session
