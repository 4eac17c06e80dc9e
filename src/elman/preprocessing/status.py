"""The status of a prediction. Kernels use the codes; users see the names."""

STATUSES = (
    "ok",
    "empty",
    "unknown_characters",
    "too_long",
    "uncertain",
    "not_a_name",
    "multiple_names",
)
OK, EMPTY, UNKNOWN_CHARACTERS, TOO_LONG, UNCERTAIN, NOT_A_NAME, MULTIPLE_NAMES = range(
    len(STATUSES)
)
