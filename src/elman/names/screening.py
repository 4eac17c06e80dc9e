"""Decide which words of a text belong to a name, and how many people the text lists."""

from elman.kernels.jit import allocation_free_kernel, subroutine
from elman.names import flags
from elman.names.roles import (
    CODES_PER_DOUBLING,
    ONE_PER_MILLION,
    get_given_code,
    get_surname_code,
)
from elman.names.tokenizer import WordSpans
from elman.preprocessing.status import MULTIPLE_NAMES, NOT_A_NAME, OK, TOO_LONG
from elman.runtime.array_types import Array

MAX_NAME_WORDS = 12  # a longer run of words is a sentence
_COMMON_CODE = ONE_PER_MILLION + 2 * CODES_PER_DOUBLING  # a rarer "AB" is a pair of initials
_UNSEEN_CODE = ONE_PER_MILLION - 5 * CODES_PER_DOUBLING
_TWO_PEOPLE_MARGIN = 2 * CODES_PER_DOUBLING
_BOUNDARIES = flags.AFTER_COMMA | flags.AFTER_SEPARATOR
_DOTTED_INITIAL = flags.DOTTED | flags.INITIAL


@allocation_free_kernel
def screen_words(spans: WordSpans, frequencies: Array) -> None:
    """Set `DROPPED`, `INITIAL` and `PERSON_START` on the words, and update each text's status."""
    word_flags = spans.flags
    for row in range(len(spans.status)):
        first, end = spans.offsets[row], spans.offsets[row + 1]
        if end - first == 1:
            word = word_flags[first]
            is_letter = word & flags.SINGLE_LETTERS and not word & flags.PARTICLE
            person_count = 0 if is_letter or word & flags.NOT_A_NAME_ALONE else 1
            word_flags[first] |= flags.PERSON_START if person_count else flags.DROPPED
        elif end > first:
            person_count = _screen_text(word_flags[first:end], frequencies[first:end])
        else:
            continue
        if person_count > 1 and spans.status[row] in (OK, TOO_LONG):
            spans.status[row] = MULTIPLE_NAMES
        elif person_count == 0 and spans.status[row] == OK:
            spans.status[row] = NOT_A_NAME


@subroutine
def _screen_text(words: Array, frequencies: Array) -> int:
    """Screen the words of one text, and return its number of people."""
    common = -1
    for word in words:
        common &= word
    any_flags = _drop_annotations(words, common & flags.ENCLOSED)
    _mark_separators(words, any_flags)
    # Items are the runs of words between separators: "Rossi, A.; Nowak, P."
    person_count = start = separator_count = 0
    for word in words:
        separator_count += word & flags.AFTER_SEPARATOR != 0
    # "Smith & Sons Ltd" is one organisation.
    is_split_organisation = separator_count == 1 and (
        any_flags & (flags.ORGANISATION | flags.LEGAL_FORM) != 0
    )
    for stop in range(1, len(words) + 1):
        if stop == len(words) or words[stop] & flags.AFTER_SEPARATOR:
            item = words[start:stop]
            is_fragment = is_split_organisation and len(item) == 1
            _drop_words(item[0 if is_fragment else _find_organisation(item) :])
            _drop_titles(item)
            _mark_initials(item, frequencies[start:stop], common)
            can_split = not any_flags & flags.COLUMNS
            person_count += _mark_people(item, frequencies[start:stop], can_split)
            start = stop
    return person_count


@subroutine
def _drop_words(words: Array) -> None:
    for index in range(len(words)):
        words[index] |= flags.DROPPED


@subroutine
def _drop_annotations(words: Array, ignored_flags: int) -> int:
    """Drop what surrounds names: brackets, "et al.", honorifics. Return the union of flags."""
    any_flags = 0
    for index in range(len(words)):
        if ignored_flags and words[index] & flags.AFTER_ENCLOSED_COMMA:  # a list's repr
            words[index] |= flags.AFTER_COMMA
        word = words[index] = words[index] & ~ignored_flags
        is_last = index + 1 == len(words)
        if word & flags.ENCLOSED:
            words[index] = word & ~(flags.ORGANISATION | flags.PLACEHOLDER) | flags.DROPPED
            continue
        any_flags |= word
        if word & flags.ET_AL and not is_last and not words[index + 1] & _BOUNDARIES:
            _drop_words(words[index : index + 2])
        elif word & flags.HONORIFIC and is_last and (index >= 3 or not word & flags.ATTACHED):
            words[index] |= flags.DROPPED * (index >= 2 or not word & flags.IDEOGRAPH)
    return any_flags


@subroutine
def _mark_separators(words: Array, any_flags: int) -> None:
    """Set `AFTER_SEPARATOR` where "and" or a line break separates people."""
    if not any_flags & (flags.CONJUNCTION | flags.AFTER_BREAK):
        return
    item_flags = item_stop = last_break = 0
    for index in range(len(words) - 1):
        if index == item_stop:
            item_flags, item_stop = words[index], index + 1
            while item_stop < len(words) and not words[item_stop] & flags.AFTER_SEPARATOR:
                item_flags, item_stop = item_flags | words[item_stop], item_stop + 1
        # Between semicolons, "Food and Drug Administration" is one item.
        is_one_item = item_flags & flags.ORGANISATION and any_flags & flags.AFTER_SEPARATOR
        is_conjunction = words[index] & (flags.CONJUNCTION | flags.DROPPED) == flags.CONJUNCTION
        if is_conjunction and index and not is_one_item:
            words[index] |= flags.DROPPED
            words[index + 1] |= flags.AFTER_SEPARATOR
        # One name may be wrapped after its first word, or before its last.
        elif words[index + 1] & flags.AFTER_BREAK and (last_break or 1 <= index < len(words) - 2):
            words[index + 1] |= flags.AFTER_SEPARATOR
            last_break = index


@subroutine
def _is_whole_surname(words: Array, index: int) -> bool:
    """Whether the word is all that precedes a comma or the given names, as in "Rabbi, Fazle"."""
    if index or words[0] & flags.DOTTED or len(words) == 1:
        return False
    return bool(
        words[1] & (flags.AFTER_COMMA | flags.GIVEN_COLUMN) and not words[0] & flags.GIVEN_COLUMN
    )


@subroutine
def _find_organisation(words: Array) -> int:
    """Return the index from which `words` are an organisation or address, or their length.

    An organisation after a name and a comma is an affiliation: the name is kept.
    """
    segment_start = segment_flags = 0
    for index in range(len(words)):
        word = words[index]
        if word & flags.AFTER_COMMA:
            segment_start, segment_flags = index, 0
        if word & (flags.DROPPED | flags.IDENTIFIER) or _is_whole_surname(words, index):
            continue
        if word & flags.LEGAL_FORM and index:
            return 0
        if word & flags.ORGANISATION and index + 1 < len(words) and words[index + 1] & flags.TITLE:
            words[index] |= flags.DROPPED  # "Research Professor"
            continue
        segment_flags |= word
        is_phrase = word & flags.FUNCTION_WORD and word & flags.LOWERCASE and len(words) > 3
        is_address = segment_flags & flags.ADDRESS and (
            segment_flags & (flags.NEAR_NUMBER | flags.FUNCTION_WORD)
        )
        if word & flags.ORGANISATION or is_address or is_phrase:
            return segment_start if segment_start >= 2 else 0
    return len(words)


@subroutine
def _drop_titles(words: Array) -> None:
    """Drop titles, suffixes, placeholders and missing-value markers."""
    kept_count = name_count = has_placeholder = 0
    for index in range(len(words)):
        word = words[index]
        if word & flags.DROPPED:
            continue
        if _is_whole_surname(words, index) and not word & flags.SHORT:
            word &= ~flags.TITLE
        is_column = (index == 0 or (words[index - 1] ^ word) & flags.GIVEN_COLUMN) and (
            words[-1] & flags.GIVEN_COLUMN
            and (index + 1 == len(words) or (words[index + 1] ^ word) & flags.GIVEN_COLUMN)
        )
        is_prefix = word & flags.PREFIX and kept_count == 0 and index + 2 < len(words)
        if (
            word & flags.NEVER_A_NAME
            or (word & flags.SUFFIX and kept_count and not _is_leading_given_name(words, index))
            or (is_prefix and not words[index + 1] & flags.AFTER_COMMA)
            or (word & flags.MARKER and is_column)
        ):
            words[index] |= flags.DROPPED
            has_placeholder |= word & flags.PLACEHOLDER
        else:
            kept_count += 1
            name_count += not word & (flags.MARKER | flags.FILLER * (has_placeholder != 0))
    filler_count = 0
    for word in words:
        filler_count += word & (flags.FILLER | flags.DROPPED) == flags.FILLER
    if name_count == 0 or (filler_count == kept_count and (has_placeholder or kept_count > 1)):
        _drop_words(words)


@subroutine
def _is_leading_given_name(words: Array, index: int) -> bool:
    """Whether a suffix such as "Md" opens the given names, as in "Rahman, Md Anisur"."""
    has_sequel = index + 1 < len(words) and not words[index + 1] & (_BOUNDARIES | flags.SUFFIX)
    opens_column = (words[index] ^ words[index - 1]) & flags.GIVEN_COLUMN
    is_title_case = not words[index] & (flags.UPPERCASE | flags.LOWERCASE)
    return bool(has_sequel and is_title_case and (opens_column or words[index] & flags.AFTER_COMMA))


@subroutine
def _mark_initials(words: Array, frequencies: Array, case_flags: int) -> None:
    """Mark initials and abbreviations, and move the commas of dropped words to the next word."""
    name_count = comma = previous = 0
    is_after_comma = False
    for index in range(len(words)):
        word = words[index]
        comma |= word & flags.AFTER_COMMA
        if word & flags.DROPPED:
            continue
        word, previous, comma = word | comma, 0 if comma else previous, 0
        is_after_comma |= word & flags.AFTER_COMMA != 0
        has_sequel = index + 1 < len(words) and not words[index + 1] & flags.AFTER_COMMA
        code = max(get_given_code(frequencies[index]), get_surname_code(frequencies[index]))
        is_dotted, is_uppercase = word & flags.DOTTED != 0, word & flags.UPPERCASE != 0
        if word & flags.SINGLE_LETTERS:
            # "Ortega y Gasset", but "Maria E Costa".
            is_particle = word & flags.PARTICLE and has_sequel and not is_dotted
            is_lowercase = word & flags.LOWERCASE and not case_flags & flags.LOWERCASE
            is_surname = word & flags.PARTICLE and _is_whole_surname(words, index)  # "O, Minji"
            is_initial = not ((is_particle and is_lowercase) or is_surname)
        elif word & flags.SHORT and not word & flags.IDEOGRAPH:
            is_initial = (is_dotted or is_uppercase) and code < _COMMON_CODE
            is_initial |= is_dotted and has_sequel and word & flags.ABBREVIATION != 0
            is_initial |= is_dotted and is_uppercase and is_after_comma
            is_initial &= not (word & flags.PARTICLE and (has_sequel or not is_dotted))
            is_initial |= is_after_comma and name_count >= 2 and previous == _DOTTED_INITIAL  # M.Sc
        else:  # an unlisted degree: "Jane Doe, FRSB"
            is_initial = is_after_comma and is_uppercase and name_count >= 2 and code == 0
            is_initial &= not case_flags & flags.UPPERCASE
        words[index] = word | flags.INITIAL * is_initial
        name_count, previous = name_count + (not is_initial), words[index] & _DOTTED_INITIAL
    if name_count == 0:  # "NG, K": the first word of several letters is the surname
        for index in range(len(words)):
            if not words[index] & (flags.DROPPED | flags.SINGLE_LETTERS):
                words[index] &= ~flags.INITIAL
                break


@subroutine
def _mark_people(words: Array, frequencies: Array, can_split: bool) -> int:
    """Set `PERSON_START` where commas separate people, and return the number of people.

    Commas divide the words into segments. Either each segment is a person ("A Rossi, P Nowak"),
    or each pair is ("Rossi, A., Nowak, P."), or all of them are one person.
    """
    segment_count = complete_count = initialled_count = unpaired_count = total_name_count = 0
    name_count = initial_count = nameless_count = 0
    first_name = last_name = -1
    for index in range(len(words) + 1):
        word = words[index] if index < len(words) else flags.AFTER_COMMA
        if word & flags.DROPPED:
            continue
        if word & flags.AFTER_COMMA and name_count + initial_count:
            complete_count += name_count >= 1 and name_count + initial_count >= 2
            initialled_count += name_count >= 1 and initial_count >= 1
            unpaired_count += segment_count % 2 == 0 and name_count == 0
            nameless_count += name_count == 0
            segment_count += 1
            name_count = initial_count = 0
        if word & flags.INITIAL:
            initial_count += 1
        elif index < len(words):
            name_count += not word & flags.PARTICLE or name_count == 0
            total_name_count += 1
            first_name, last_name = index if first_name < 0 else first_name, index

    segments_per_person = max(segment_count, 1)
    if can_split and segment_count == complete_count == 2:
        # "Anna Rossi, Piotr Nowak" starts with a given name and ends with a surname, unlike
        # "Ruiz Díaz, María José".
        first_margin = _compute_surname_margin(frequencies[first_name])
        margin = _compute_surname_margin(frequencies[last_name])
        if initialled_count == 2:  # "Rossi M, Nowak P", unlike "Monroy G., Javier A."
            margin += 3 * _TWO_PEOPLE_MARGIN
        elif words[first_name] & flags.PARTICLE or first_margin > _TWO_PEOPLE_MARGIN:
            margin = 0
        else:
            margin -= first_margin
        segments_per_person -= margin > _TWO_PEOPLE_MARGIN
    elif can_split and segment_count > 2:
        # Initials alone continue the previous person: "Rossi, M., Suharto, Kumar, A."
        if 3 * complete_count >= 2 * segment_count or 2 <= nameless_count <= segment_count - 2:
            segments_per_person = 1
        elif segment_count > 3 and unpaired_count == 0:
            segments_per_person = 2
    segment, segment_start, person_count = -1, -1, 0
    for index in range(len(words)):
        if words[index] & flags.DROPPED:
            continue
        if segment < 0 or words[index] & flags.AFTER_COMMA:
            segment += 1
            if segment % segments_per_person == 0 and (person_count or segment == 0):
                segment_start = index
        if segment_start >= 0 and not words[index] & flags.INITIAL:
            words[segment_start] |= flags.PERSON_START
            segment_start, person_count = -1, person_count + 1
    if total_name_count > MAX_NAME_WORDS * person_count or person_count == 0:
        _drop_words(words)
        return 0
    return person_count


@subroutine
def _compute_surname_margin(frequencies: int) -> int:
    """Return how many codes more common a word is as a surname than as a given name."""
    surname_code = max(get_surname_code(frequencies), _UNSEEN_CODE + CODES_PER_DOUBLING)
    return surname_code - max(get_given_code(frequencies), _UNSEEN_CODE)
