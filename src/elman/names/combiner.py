"""Combine the evidence of each part of each parse into a name's probabilities.

    p ∝ prior · Σ_parses weight · structure[shape] · Π_parts (p_part / prior) ^ exponent

A given name's probabilities are first mixed with the prior, by `mobility · p`.
"""

from typing import NamedTuple

import numpy as np

from elman.kernels.jit import allocation_free_kernel
from elman.kernels.simd import (
    LANES,
    exp,
    load,
    log,
    maximum,
    prefetch,
    reduce_max,
    reduce_sum,
    splat,
    store,
)
from elman.model.model import MAX_COUNTED_PARTS, STRUCTURE_SHAPE
from elman.names.parser import Parses
from elman.runtime.array_types import Array, Float32Array

SOLE_SURNAME, SEVERAL_SURNAMES, FIRST_GIVEN, SECOND_GIVEN, LATER_GIVEN = range(5)  # exponents
PRIOR, LOG_PRIOR, INVERSE_PRIOR, MOBILITY = range(4)  # rows of `CombinerTables.vectors`
_MIN_RATIO = np.float32(1e-20)
_PREFETCH_DISTANCE = 4  # surnames


class CombinerTables(NamedTuple):
    """The combiner's parameters, with classes padded to whole vectors."""

    vectors: Float32Array
    structure: Float32Array  # (prod(STRUCTURE_SHAPE), classes), as logarithms
    exponents: Float32Array
    noise_rate: float


class Evidence(NamedTuple):
    """Parse `i` has the parts `indices[offsets[i]:offsets[i + 1]]`: rows of `values`."""

    offsets: Array
    indices: Array
    values: Float32Array  # a surname's p, or a given name's log(p / prior); NaN if unscored


class Combined(NamedTuple):
    """One row per text. One with no parse, or no part that can be scored, gets NaN and -1."""

    probabilities: Float32Array
    best_parses: Array  # int64
    is_full_name: Array  # bool: the probabilities are not those of one surname alone


@allocation_free_kernel
def compute_given_evidence(
    probabilities: Float32Array, vectors: Float32Array, out: Float32Array
) -> None:
    """Fill `out` with log(p / prior), after mixing each row of `probabilities` with the prior."""
    for row in range(len(out)):
        lanes = splat(0.0)
        for j in range(0, out.shape[1], LANES):
            lanes += load(probabilities, row, j) * load(vectors, MOBILITY, j)
        mixing = reduce_sum(lanes) + _MIN_RATIO
        for j in range(0, out.shape[1], LANES):
            ratio = load(probabilities, row, j) * load(vectors, INVERSE_PRIOR, j)
            store(out, row, j, log(ratio * (np.float32(1) - mixing) + mixing))
            if np.isnan(mixing):
                store(out, row, j, np.nan)


@allocation_free_kernel
def combine_parts(
    parses: Parses,
    first_row: int,
    surnames: Evidence,
    given_names: Evidence,
    tables: CombinerTables,
    logits: Float32Array,
    result: Combined,
) -> None:
    """Fill `result` for the texts from `first_row`. `logits` is scratch: (MAX_PARSES, columns)."""
    out, best_parses = result.probabilities, result.best_parses
    columns, vectors, exponents = out.shape[1], tables.vectors, tables.exponents
    last_term = surnames.offsets[-1] - 1
    for row in range(len(out)):
        first, end = parses.offsets[first_row + row], parses.offsets[first_row + row + 1]
        peaks, scored_count, surname_part, surname_count, given_count = splat(-1e30), 0, 0, 0, 0
        for parse in range(first, end):
            slot = parse - first
            surname_start, given_start = surnames.offsets[parse], given_names.offsets[parse]
            surname_count = surnames.offsets[parse + 1] - surname_start
            given_count = given_names.offsets[parse + 1] - given_start
            shape = parses.orders[parse] * STRUCTURE_SHAPE[1]
            shape = (shape + min(surname_count, MAX_COUNTED_PARTS)) * STRUCTURE_SHAPE[2]
            shape += min(given_count, MAX_COUNTED_PARTS)
            weight = np.float32(parses.log_weights[parse] - parses.log_weights[first])
            for j in range(0, columns, LANES):
                base = load(vectors, LOG_PRIOR, j) + load(tables.structure, shape, j)
                store(logits, slot, j, base + weight)
            for term in range(surname_start, surname_start + surname_count):
                prefetch(
                    surnames.values, surnames.indices[min(term + _PREFETCH_DISTANCE, last_term)]
                )
                surname_part = surnames.indices[term]
                if not np.isnan(surnames.values[surname_part, 0]):
                    exponent = exponents[SOLE_SURNAME if surname_count == 1 else SEVERAL_SURNAMES]
                    for j in range(0, columns, LANES):
                        ratio = load(surnames.values, surname_part, j) * load(
                            vectors, INVERSE_PRIOR, j
                        )
                        store(
                            logits,
                            slot,
                            j,
                            load(logits, slot, j) + log(ratio + _MIN_RATIO) * exponent,
                        )
                    scored_count += 1
            for term in range(given_count):
                part = given_names.indices[given_start + term]
                if not np.isnan(given_names.values[part, 0]):
                    exponent = exponents[min(FIRST_GIVEN + term, LATER_GIVEN)]
                    for j in range(0, columns, LANES):
                        evidence = load(given_names.values, part, j) * exponent
                        store(logits, slot, j, load(logits, slot, j) + evidence)
                    scored_count += 1
            for j in range(0, columns, LANES):
                peaks = maximum(peaks, load(logits, slot, j))

        best_parses[row] = first if scored_count else -1
        is_full_name = not (end - first == 1 and surname_count == 1 and given_count == 0)
        result.is_full_name[row] = is_full_name
        for j in range(0, columns, LANES):
            store(out, row, j, 0.0 if scored_count else np.nan)
        if scored_count == 0:
            continue
        if not is_full_name:
            for j in range(0, columns, LANES):  # a surname alone keeps its network's result
                store(out, row, j, load(surnames.values, surname_part, j))
            continue
        peak, mass, best_mass = reduce_max(peaks), np.float32(0), np.float32(0)
        for slot in range(end - first):
            lanes = splat(0.0)
            for j in range(0, columns, LANES):
                terms = exp(load(logits, slot, j) - peak)
                store(out, row, j, load(out, row, j) + terms)
                lanes += terms
            parse_mass = reduce_sum(lanes)
            mass += parse_mass
            if parse_mass > best_mass:
                best_parses[row], best_mass = first + slot, parse_mass
        for j in range(0, columns, LANES):
            noise = load(vectors, PRIOR, j) * tables.noise_rate
            store(out, row, j, load(out, row, j) * ((1 - tables.noise_rate) / mass) + noise)
