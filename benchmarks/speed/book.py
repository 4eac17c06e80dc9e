"""The book's network beside general runtimes, on one thread.

The baselines go from length-sorted batches of ids to logits. Each batch holds one length, so
nothing is padded, and each baseline gets its best batch size. elman is timed from unsorted ids to
probabilities, and again from text to labels, which the baselines cannot do.
"""

from collections.abc import Callable, Iterator

import numpy as np
import onnxruntime
import openvino
import torch
from onnx import TensorProto, helper, numpy_helper

import elman
from benchmarks.datasets import read_dataset
from benchmarks.speed.inputs import splice_surnames
from benchmarks.speed.timing import Row, format_row, time_interleaved, time_runner
from elman.model.calibration import Calibration
from elman.model.model import Model
from elman.nn import SurnameClassifier
from elman.preprocessing.utf8 import to_utf8
from elman.preprocessing.vocabulary import Vocabulary
from elman.training.book.recipe import convert_book_network

Runner = Callable[[np.ndarray], np.ndarray]  # (time, batch) ids to logits


def make_torch_runner(module: SurnameClassifier) -> Runner:
    rnn = torch.nn.RNN(100, 64)
    rnn.load_state_dict(
        {f"{name}_l0": value for name, value in module.rnn.rnn_cell.state_dict().items()}
    )

    @torch.inference_mode()
    def run(ids: np.ndarray) -> np.ndarray:
        return module.fc2(module.fc1(rnn(module.emb(torch.from_numpy(ids)))[1][0]).relu()).numpy()

    return run


def serialize_onnx(module: SurnameClassifier) -> bytes:
    state = {
        name.removeprefix("rnn.rnn_cell."): value.numpy()
        for name, value in module.state_dict().items()
    }
    state |= {
        "W": state.pop("weight_ih")[None],
        "R": state.pop("weight_hh")[None],
        "axis": np.array([0]),
    }
    state["B"] = np.concatenate([state.pop("bias_ih"), state.pop("bias_hh")])[None]
    nodes = [
        helper.make_node("Gather", ["emb.weight", "ids"], ["x"]),
        helper.make_node("RNN", ["x", "W", "R", "B"], ["", "last"], hidden_size=64),
        helper.make_node("Squeeze", ["last", "axis"], ["h"]),
        helper.make_node("Gemm", ["h", "fc1.weight", "fc1.bias"], ["z"], transB=1),
        helper.make_node("Relu", ["z"], ["r"]),
        helper.make_node("Gemm", ["r", "fc2.weight", "fc2.bias"], ["logits"], transB=1),
    ]
    graph = helper.make_graph(
        nodes,
        "book",
        [helper.make_tensor_value_info("ids", TensorProto.INT64, ["time", "batch"])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", 18])],
        [numpy_helper.from_array(value, name) for name, value in state.items()],
    )
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8
    ).SerializeToString()


def make_baselines(module: SurnameClassifier) -> dict[str, Runner]:
    graph, options = serialize_onnx(module), onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, core = onnxruntime.InferenceSession(graph, options), openvino.Core()
    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    request = core.compile_model(core.read_model(graph), "CPU", settings).create_infer_request()
    return {
        "torch.nn.RNN": make_torch_runner(module),
        "ONNX Runtime": lambda ids: session.run(None, {"ids": ids})[0],
        "OpenVINO": lambda ids: request.infer([ids], share_inputs=True, share_outputs=True)[0],
    }


def compare_with_baselines(title: str, names: list[str]) -> Iterator[Row]:
    vocabulary = Vocabulary("".join(sorted(set("".join(names)))), fold=False)
    torch.manual_seed(0)
    module = SurnameClassifier(100, len(vocabulary), 18, 64).eval()
    classes, prior = tuple(map(str, range(18))), np.full(18, 1 / 18, np.float32)
    model = Model(
        convert_book_network(module.state_dict()),
        vocabulary,
        classes,
        "label",
        Calibration.create_identity(18),
        prior,
    )
    classifier = elman.Classifier(model, threads=1)
    tokens, starts, _ = encoded = vocabulary.encode(to_utf8(names))
    lengths = np.diff(starts)
    groups = [np.flatnonzero(lengths == length) for length in np.unique(lengths)]

    def gather_ids(rows: np.ndarray) -> np.ndarray:
        return tokens[starts[rows] + np.arange(lengths[rows[0]])[:, None]].astype(np.int64)

    def make_batch_runner(run: Runner, size: int) -> Callable[[], object]:
        batches = [
            gather_ids(rows[start : start + size])
            for rows in groups
            for start in range(0, len(rows), size)
        ]
        return lambda: [run(batch) for batch in batches]

    runners, checked = {}, max(groups, key=len)[:50]
    for name, run in make_baselines(module).items():
        expected = torch.tensor(run(gather_ids(checked))).softmax(dim=1).numpy()
        np.testing.assert_allclose(
            classifier.predict_proba([names[row] for row in checked]), expected, atol=1e-4
        )
        runners[name] = min(
            (make_batch_runner(run, size) for size in (64, 256, 1024, 4096)),
            key=lambda r: time_runner(r, 2),
        )
    runners["ids"] = lambda: [block.copy() for _, block in classifier.predictor.engine.run(encoded)]
    runners["text"] = lambda: classifier.predict(names).label
    seconds = time_interleaved(runners, 9)
    from_ids, from_text = seconds.pop("ids"), seconds.pop("text")
    fastest = min(seconds, key=seconds.get)
    yield format_row(title, from_ids, fastest, seconds[fastest])
    yield format_row("... from text to labels", from_text, fastest, seconds[fastest])


def measure_book_network() -> Iterator[Row]:
    torch.set_num_threads(1)
    names = read_dataset("book").text.unique().tolist()
    yield from compare_with_baselines(f"The book's network, its {len(names):,} names", names)
    yield from compare_with_baselines(
        "... 50,000 spliced surnames", splice_surnames(200_000)[:50_000]
    )
