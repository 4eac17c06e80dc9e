"""List the plausible ways to divide each name into given names and surname, with their weights.

A parse's weight is its probability before the origin is considered: how often each word has its
role, times how well the punctuation and capitals fit. docs/names.md describes the rules.
"""

import math
from typing import NamedTuple

import numpy as np

from elman.inference.predictor import NAME_FORMATS
from elman.kernels.jit import allocation_free_kernel, subroutine
from elman.names import flags
from elman.names.roles import (
    CODES_PER_DOUBLING,
    ONE_PER_MILLION,
    get_given_code,
    get_surname_code,
)
from elman.names.word_table import WordTable, look_up_word
from elman.names.words import Words
from elman.preprocessing.hashing import extend_hash
from elman.preprocessing.status import OK
from elman.runtime.array_types import Array

AUTO, SURNAME_ONLY, GIVEN_FIRST, SURNAME_FIRST = range(len(NAME_FORMATS))
KNOWN_ORDER, UNSPACED = 0, 1  # with the last two formats, the orders that a parse can have
MAX_PARSES = 4  # kept per text
SPACE = 0x20

_NATS_PER_CODE = math.log(2) / CODES_PER_DOUBLING
_COMMON_GIVEN_CODE = ONE_PER_MILLION + 4 * CODES_PER_DOUBLING
_LOG_MILLION = math.log(1e6)


class ParseWeights(NamedTuple):
    """Natural logarithms of the parser's probabilities. Frequencies are per million people."""

    unseen_surname: float = -4.0
    unseen_given: float = -4.0
    other_role: float = -6.0  # of a word's frequency, for the role that it was never seen in
    particle: float = -4.0  # an unseen surname starts with a given particle
    particle_head: float = 0.7  # the largest frequency of the word after such a particle
    connective: float = 5.5  # the frequency of a particle or patronymic among given names
    initials: float = 7.0  # the frequency of two given initials, such as "MA"
    tail: float = -7.0  # the frequency of a word after a comma that is no part of the name
    surname_only: float = -2.5
    surname_first: float = -1.0
    second_given: float = -1.2
    second_surname: float = -1.0
    contradiction: float = -4.0  # the parse contradicts capitals, initials or particles
    unspaced: float = 6.5  # a text in Han or Hangul without spaces is a full name
    long_unseen: float = -5.0  # per syllable after the second, in an unseen Han or Hangul word
    pruning: float = -2.3  # parses further below the best are not scored


DEFAULT_WEIGHTS = ParseWeights()


class Parses(NamedTuple):
    """Text `i` has the parses `offsets[i]:offsets[i + 1]`, most probable first."""

    offsets: Array  # int64
    units: Array  # int64: word indices; each text's name words, with particles before their head
    ranges: Array  # int64 (parses, 4): start and stop in `units` of the surname, then given names
    orders: Array  # int64
    log_weights: Array  # float64


class _Name(NamedTuple):
    """The layout of one name in `units`."""

    start: int
    stop: int
    comma: int  # the first unit after a comma, or -1
    initials: int  # the unit before which the last initial stands, or -1
    is_mixed_case: bool


def parse_words(
    words: Words, roles: WordTable, name_format: str, weights: ParseWeights = DEFAULT_WEIGHTS
) -> Parses:
    """Parse the screened `words`. A text whose status is not `OK` has no parse."""
    capacity = MAX_PARSES * len(words.spans.status) + 1
    parses = Parses(
        np.empty(len(words.spans.status) + 1, np.int64),
        np.empty(len(words.frequencies), np.int64),
        np.empty((capacity, 4), np.int64),
        np.empty(capacity, np.int64),
        np.empty(capacity, np.float64),
    )
    _parse_names(words, roles, NAME_FORMATS.index(name_format), weights, parses)
    return parses


@subroutine
def find_part_stop(word_flags: Array, units: Array, start: int, stop: int, is_surname: bool) -> int:
    """Return the end of the part that begins at `start`: the words that are scored as one."""
    end = start + 1
    while end < stop and (
        word_flags[units[end]] & flags.ATTACHED
        or (is_surname and word_flags[units[end - 1]] & flags.PARTICLE)
    ):
        end += 1
    return end


@subroutine
def hash_part(words: Words, units: Array, start: int, stop: int) -> np.uint64:
    """Hash the folded words `units[start:stop]`, with their spaces."""
    state, folded = np.uint64(0), words.folded
    for unit in range(start, stop):
        word = units[unit]
        if unit > start and not words.spans.flags[word] & flags.ATTACHED:
            state = extend_hash(state, SPACE)
        for position in range(folded.starts[word] + 1, folded.starts[word + 1] - 1):
            state = extend_hash(state, folded.tokens[np.uint64(position)])
    return state


@allocation_free_kernel
def _parse_names(
    words: Words, roles: WordTable, name_format: int, weights: ParseWeights, parses: Parses
) -> None:
    spans, word_flags, units = words.spans, words.spans.flags, parses.units
    parse_count = unit_count = 0
    for row in range(len(spans.status)):
        parses.offsets[row] = first_parse = parse_count
        if spans.status[row] != OK:
            continue
        name = _collect_units(words, row, units, unit_count)
        start, stop, unit_count = name.start, name.stop, name.stop
        is_fixed = word_flags[units[start]] & flags.COLUMNS != 0
        is_unspaced = stop - start > 1 and word_flags[units[start]] & flags.IDEOGRAPH != 0
        for unit in range(start + 1, stop):
            is_unspaced &= word_flags[units[unit]] & flags.ATTACHED != 0

        # A candidate is a variant of the name, an order and a split. Variant 0 follows the comma.
        # Variant 1 ignores what follows it, and variants 2 and 3 a last or first "MA".
        for variant in range(4):
            low, high, base_weight, initials = start, stop, 0.0, name.initials
            if variant == 0:
                if name.comma < 0 and stop - start > 1 and not is_fixed:
                    continue
            elif is_fixed or stop - start == 1:
                break
            elif variant == 1:
                if name.comma >= 0:
                    high, initials = name.comma, initials if initials < name.comma else -1
                    base_weight = (stop - high) * (weights.tail - _LOG_MILLION)
                    if high - low < 2:
                        continue
            else:
                unit = stop - 1 if variant == 2 else start
                shape = word_flags[units[unit]]
                if not (shape & flags.SHORT and shape & (flags.UPPERCASE | flags.DOTTED)):
                    continue
                if shape & flags.IDEOGRAPH or name.comma not in (-1, unit):
                    continue
                low, high = (start, unit) if variant == 2 else (unit + 1, stop)
                initials, base_weight = high if variant == 2 else low, weights.initials
                base_weight -= _LOG_MILLION
                # Capitals suggest initials only beside lower case, and three are rare.
                is_long = words.spans.stops[units[unit]] - words.spans.starts[units[unit]] > 2
                base_weight += weights.contradiction * (is_long + (not name.is_mixed_case))

            for candidate in range(1 if variant == 0 else 2 * (high - low) - 1):
                # Candidate 0 has no given name; then each split, in both orders.
                split, order, weight = low + (candidate + 1) // 2, KNOWN_ORDER, base_weight
                if variant == 0:
                    split = name.comma if name.comma >= 0 else high
                    ranges = (low, split, split, high)
                elif candidate == 0:
                    ranges = (low, high, high, high)
                    weight += 0.0 if initials in (low, high) else weights.surname_only
                    weight += weights.contradiction * (low < initials < high)
                    weight += weights.contradiction * (name_format != AUTO and initials < 0)
                else:
                    order = GIVEN_FIRST if candidate % 2 else SURNAME_FIRST
                    if is_unspaced:
                        if order == GIVEN_FIRST or split - low > 3:
                            continue
                        order, weight = UNSPACED, weight + weights.unspaced
                    elif word_flags[units[split]] & flags.ATTACHED:
                        continue
                    elif name_format != AUTO:
                        if order != name_format:
                            continue
                    elif word_flags[units[low]] & flags.IDEOGRAPH:
                        weight += weights.contradiction * (order == GIVEN_FIRST)
                    elif order == SURNAME_FIRST:
                        weight += 0.0 if initials == high else weights.surname_first
                    if order == GIVEN_FIRST:
                        ranges = (split, high, low, split)
                        weight += weights.contradiction * (initials > split)
                    else:
                        ranges = (low, split, split, high)
                        weight += weights.contradiction * (0 <= initials <= split)
                    if order != UNSPACED and (
                        name_format != AUTO or word_flags[units[low]] & flags.IDEOGRAPH
                    ):
                        order = KNOWN_ORDER
                if variant > 0 or (stop - start > 1 and not is_fixed):
                    weight += _weigh_range(
                        words, roles, weights, units, ranges[0], ranges[1], True, name
                    )
                    weight += _weigh_range(
                        words, roles, weights, units, ranges[2], ranges[3], False, name
                    )
                parse_count = _insert_parse(parses, first_parse, parse_count, ranges, order, weight)

        threshold = parses.log_weights[first_parse] + weights.pruning
        while parses.log_weights[parse_count - 1] < threshold:
            parse_count -= 1
    parses.offsets[len(spans.status)] = parse_count


@subroutine
def _collect_units(words: Words, row: int, units: Array, start: int) -> _Name:
    """Append the name words of text `row` to `units[:start]`, and describe their layout."""
    word_flags, stop, comma, initials = words.spans.flags, start, -1, -1
    common_flags, has_comma = -1, False
    for word in range(words.spans.offsets[row], words.spans.offsets[row + 1]):
        shape = word_flags[word]
        if shape & flags.DROPPED:
            continue
        has_comma |= shape & flags.AFTER_COMMA != 0 and stop > start
        if shape & flags.INITIAL:
            initials = stop
            continue
        if shape & flags.GIVEN_COLUMN:
            if comma < 0 or not word_flags[units[comma]] & flags.GIVEN_COLUMN:
                comma = stop
        elif has_comma and comma < 0:
            comma = stop
        units[stop] = word
        common_flags &= shape
        stop += 1
    is_mixed_case = not common_flags & (flags.UPPERCASE | flags.LOWERCASE)

    # "Heuvel, Marieke van den": the particles return to the front. "Li, Bin" has none.
    moved = 0
    while start < comma < stop - 1:
        word = units[stop - 1]
        is_lowercase = is_mixed_case and word_flags[word] & flags.LOWERCASE
        is_rare = get_given_code(words.frequencies[word]) < _COMMON_GIVEN_CODE
        if not (word_flags[word] & flags.PARTICLE and (moved or is_lowercase or is_rare)):
            break
        for unit in range(stop - 1, start, -1):
            units[unit] = units[unit - 1]
        units[start] = word
        comma, moved = comma + 1, moved + 1
    return _Name(start, stop, comma, initials, is_mixed_case)


@subroutine
def _weigh_range(
    words: Words,
    roles: WordTable,
    weights: ParseWeights,
    units: Array,
    start: int,
    stop: int,
    is_surname: bool,
    name: _Name,
) -> float:
    """Return the log-probability of `units[start:stop]` as a surname, or as given names."""
    word_flags, total, part_start = words.spans.flags, 0.0, start
    while part_start < stop:
        part_stop = find_part_stop(word_flags, units, part_start, stop, is_surname)
        head, size = units[part_stop - 1], part_stop - part_start
        shape, frequencies = word_flags[head], words.frequencies[head]
        is_unseen_compound = False
        if size > 1:
            compound = look_up_word(roles, hash_part(words, units, part_start, part_stop))
            is_unseen_compound = compound == 0 and not word_flags[head] & flags.ATTACHED
            frequencies = frequencies if is_unseen_compound else compound
        own, other = get_surname_code(frequencies), get_given_code(frequencies)
        if not is_surname:
            own, other = other, own
        weight = weights.unseen_surname if is_surname else weights.unseen_given
        if shape & flags.IDEOGRAPH:
            weight += weights.long_unseen * max(size - 2, 0)
        if own:
            weight = max(weight, (own - ONE_PER_MILLION) * _NATS_PER_CODE)
        if other:
            weight = max(weight, (other - ONE_PER_MILLION) * _NATS_PER_CODE + weights.other_role)
        if is_unseen_compound:
            weight = min(weight, weights.particle_head) + weights.particle

        is_inner_particle = shape & flags.PARTICLE and part_stop < stop
        is_connective = is_inner_particle or shape & flags.PATRONYMIC_SUFFIX
        if is_connective and not is_surname and part_start > start:
            weight = max(weight, weights.connective)
        if name.is_mixed_case:
            if shape & flags.PARTICLE and shape & flags.LOWERCASE:
                weight += weights.contradiction * (part_start == start or part_stop == stop)
            if shape & flags.UPPERCASE and not is_surname:  # "BERNARD Thomas"
                weight += weights.contradiction * (1 if shape & flags.SHORT else 2)
        if part_start > start:
            weight += weights.second_surname if is_surname else weights.second_given
        total += weight - _LOG_MILLION
        part_start = part_stop
    return total


@subroutine
def _insert_parse(
    parses: Parses, first: int, end: int, ranges: tuple[int, ...], order: int, weight: float
) -> int:
    """Insert a parse into `first:end` by descending weight, and return the new end."""
    index = end
    while index > first and parses.log_weights[index - 1] < weight:
        parses.log_weights[index] = parses.log_weights[index - 1]
        parses.orders[index] = parses.orders[index - 1]
        for column in range(4):
            parses.ranges[index, column] = parses.ranges[index - 1, column]
        index -= 1
    parses.log_weights[index], parses.orders[index] = weight, order
    for column in range(4):
        parses.ranges[index, column] = ranges[column]
    return min(end + 1, first + MAX_PARSES)
