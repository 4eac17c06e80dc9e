"""The bit flags of a word in a name."""

# From the word lists in `data/`.
MARKER = 1 << 0
PLACEHOLDER = 1 << 1
FILLER = 1 << 2
FUNCTION_WORD = 1 << 3
ORGANISATION = 1 << 4
LEGAL_FORM = 1 << 5
ADDRESS = 1 << 6
TITLE = 1 << 7
PREFIX = 1 << 8
ABBREVIATION = 1 << 9
SUFFIX = 1 << 10
HONORIFIC = 1 << 11
PARTICLE = 1 << 12
PATRONYMIC_SUFFIX = 1 << 13
CONJUNCTION = 1 << 14
ET_AL = 1 << 15

# From the tokenizer.
UPPERCASE = 1 << 16
LOWERCASE = 1 << 17
SINGLE_LETTERS = 1 << 18  # "J" or "J-P"
SHORT = 1 << 19  # at most three letters
DOTTED = 1 << 20  # a full stop follows
IDEOGRAPH = 1 << 21  # one Han character or Hangul syllable
ATTACHED = 1 << 22  # no space separates it from the previous word
ENCLOSED = 1 << 23  # inside brackets or quotation marks
IDENTIFIER = 1 << 24  # part of an e-mail address, URL or code, or a run of one letter
NEAR_NUMBER = 1 << 25  # a number precedes it, or follows it at the end of the text
AFTER_COMMA = 1 << 26
AFTER_SEPARATOR = 1 << 27  # after ";", "&" or "|"
GIVEN_COLUMN = 1 << 28  # from a separate column of given names
SURNAME_COLUMN = 1 << 29  # from the column beside that
AFTER_BREAK = 1 << 30  # after a line break, "、", " / " or " · ", which may separate people
AFTER_ENCLOSED_COMMA = 1 << 31

# From screening.
DROPPED = 1 << 32
INITIAL = 1 << 33
PERSON_START = 1 << 34

NEVER_A_NAME = PLACEHOLDER | TITLE | IDENTIFIER
NOT_A_NAME_ALONE = NEVER_A_NAME | MARKER | ORGANISATION | LEGAL_FORM
COLUMNS = GIVEN_COLUMN | SURNAME_COLUMN
