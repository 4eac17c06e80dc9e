"""The engine's arithmetic, as ONNX operators.

The recurrence is a Scan, since the RNN operator cannot round states. Integer weights are stored
as int8 and multiplied as float32, where their sums are exact, so the states round as the engine's.
"""

import numpy as np
from onnx import GraphProto

from elman.export.graph import FLOAT, INT32, INT64, Graph
from elman.export.inputs import DIRECTION_NAMES
from elman.export.language_models import add_language_model_sums
from elman.model.count_table import COUNT_VALUES, CountTable
from elman.model.model import Model
from elman.model.network import Dense, LogitCorrection, Matrix, Network, NgramBag, RnnDirection


def build_model_graph(model: Model) -> GraphProto:
    graph, network, calibration = Graph(), model.network, model.calibration
    lengths = graph.add_input(INT32, ["batch"], "lengths")
    pooled_states = []
    for name, direction in zip(DIRECTION_NAMES, network.directions, strict=False):
        step_rows = graph.add_input(INT32, ["batch", "time", network.orders], name)
        pooled_states.append(_add_recurrence(graph, network, direction, step_rows, lengths))
    features = graph("Concat", *pooled_states, axis=1)
    if network.hidden:
        features = graph("Relu", _add_dense(graph, network.hidden, features))
    logits = _add_dense(graph, network.output, features)
    if network.ngram_bag:
        logits = graph("Add", logits, _add_bag_logits(graph, network.ngram_bag))
    if models := network.language_models:
        characters = graph("Gather", DIRECTION_NAMES[0], 0, axis=2)
        sums = add_language_model_sums(graph, models, characters, lengths)
        if models.logit_correction:
            sums = graph(
                "Add", sums, _add_logit_correction(graph, models.logit_correction, sums, lengths)
            )
        logits = graph("Add", logits, graph("Mul", sums, models.scale))

    logits = graph("Add", graph("Div", logits, float(calibration.temperature)), calibration.bias)
    scaled = graph("Mul", graph("Softmax", logits, axis=1), 1.0 - calibration.noise_rate)
    if calibration.transition:
        scaled = graph("MatMul", scaled, calibration.transition.probabilities)
    probabilities = graph("Add", scaled, calibration.noise_rate * model.prior)
    if model.count_table:
        probabilities = _add_count_table(graph, model.count_table, probabilities)
    scored = graph("Unsqueeze", graph("Greater", lengths, np.int32(0)), [1])
    result = graph("Where", scored, probabilities, np.nan)
    graph.add_output(result, ["batch", len(model.classes)], "probabilities")
    return graph.to_proto("elman")


def _add_product(graph: Graph, inputs: str, matrix: Matrix) -> str:
    sums = graph("MatMul", inputs, graph("Cast", matrix.values, to=FLOAT))
    return graph("Mul", sums, matrix.scales)


def _add_dense(graph: Graph, layer: Dense, inputs: str) -> str:
    return graph("Add", _add_product(graph, inputs, layer.weights), layer.bias)


def _add_length_mask(graph: Graph, padded: str, counts: str) -> str:
    """(batch, columns): 1 in the first `counts` columns of each row of `padded`, and 0 after."""
    columns = graph("Range", 0, graph("Gather", graph("Shape", padded), 1), 1)
    is_valid = graph("Less", columns, graph("Unsqueeze", graph("Cast", counts, to=INT64), [1]))
    return graph("Cast", is_valid, to=FLOAT)


def _add_recurrence(
    graph: Graph, network: Network, direction: RnnDirection, step_rows: str, lengths: str
) -> str:
    """(batch, units): the book's last state, or each unit's largest."""
    table, body = graph.add_constant(direction.table.values), graph.create_subgraph()
    state, pooled = body.add_input(FLOAT), body.add_input(FLOAT)
    rows, active = body.add_input(INT32), body.add_input(FLOAT)  # (batch, orders) and (batch, 1)
    sums = body("ReduceSum", body("Cast", body("Gather", table, rows), to=FLOAT), [1], keepdims=0)
    sums = body(
        "Add",
        body("Mul", sums, direction.table.scales),
        _add_product(body, state, direction.weights),
    )
    if network.recipe == "book":
        state = body("Tanh", sums)
        pooled = body("Where", body("Greater", active, 0.0), state, pooled)
    else:
        state = body("Clip", body("Mul", sums, 1 / direction.state_scales), 0.0, network.clip_value)
        if network.is_quantized:
            state = body("Floor", body("Add", state, 0.5))
        pooled = body("Max", pooled, body("Mul", state, active))
    body.add_output(state)
    body.add_output(pooled)

    shape = graph("Concat", graph("Shape", lengths), [len(direction.state_scales)], axis=0)
    zeros = graph("ConstantOfShape", shape)
    active = graph("Unsqueeze", _add_length_mask(graph, step_rows, lengths), [2])
    by_time = [graph("Transpose", part, perm=[1, 0, 2]) for part in (step_rows, active)]
    scan = {"body": body.to_proto(f"{step_rows}_step"), "num_scan_inputs": 2}
    return graph.add_node(2, "Scan", zeros, zeros, *by_time, **scan)[1]


def _add_bag_logits(graph: Graph, bag: NgramBag) -> str:
    rows = graph.add_input(INT32, ["batch", "most_grams"], "grams")
    counts = graph.add_input(INT32, ["batch"], "gram_counts")
    vectors = graph("Cast", graph("Gather", bag.table.values, rows), to=FLOAT)
    present = graph("Unsqueeze", _add_length_mask(graph, rows, counts), [2])
    sums = graph("ReduceSum", graph("Mul", vectors, present), [1], keepdims=0)
    roots = graph("Unsqueeze", graph("Sqrt", graph("Cast", counts, to=FLOAT)), [1])
    bags = graph("Div", graph("Mul", sums, bag.table.scales), roots)
    return _add_product(graph, bags, bag.weights)


def _add_logit_correction(graph: Graph, mlp: LogitCorrection, sums: str, lengths: str) -> str:
    roots = graph("Sqrt", graph("Max", graph("Cast", lengths, to=FLOAT), 1.0))
    factors = graph("Unsqueeze", graph("Div", mlp.sharpness, roots), [1])
    centered = graph("Mul", graph("Sub", sums, graph("ReduceMean", sums, [1])), factors)
    inputs = graph("Concat", graph("Softmax", centered, axis=1), centered, axis=1)
    return _add_product(graph, graph("Relu", _add_dense(graph, mlp.hidden, inputs)), mlp.output)


def _add_count_table(graph: Graph, table: CountTable, probabilities: str) -> str:
    """Blend in the label counts of each text; see `elman.model.count_table`."""
    hashes = graph.add_input(INT64, ["batch", 2], "hashes")
    get_high_half, low = (graph("Gather", hashes, [half], axis=1) for half in (0, 1))  # (batch, 1)
    bucket = graph("Div", graph("Mul", get_high_half, len(table.sizes)), 1 << 32)
    bounds = graph.add_constant(np.append(0, np.cumsum(table.sizes)).astype(np.int32))
    first, end = (
        graph("Cast", graph("Gather", bounds, graph("Add", bucket, offset)), to=INT64)
        for offset in (0, 1)
    )
    indices = graph("Add", first, np.arange(int(table.sizes.max())))  # (batch, largest bucket)
    is_valid = graph("Less", indices, end)
    indices = graph("Where", is_valid, indices, 0)

    entries = graph("Cast", graph("Gather", table.entries, indices), to=INT64)
    span = 1 << table.bits
    same = graph("Equal", graph("Div", entries, span), graph("Div", low, span))
    codes = graph("Cast", graph("Gather", table.counts, indices), to=INT64)
    counts = graph("Where", graph("And", is_valid, same), graph("Gather", COUNT_VALUES, codes), 0.0)
    mixed = graph(
        "ScatterElements",
        graph("Mul", probabilities, table.concentration),
        graph("Mod", entries, span),
        counts,
        axis=1,
        reduction="add",
    )
    return graph("Div", mixed, graph("Add", graph("ReduceSum", counts, [1]), table.concentration))
