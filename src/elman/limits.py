"""Every limit on input. docs/limits.md states them for users."""

MAX_TEXT_CHARACTERS = 1_000
MAX_CLASSES = 10_000
MAX_REQUEST_TEXTS = 100_000
MAX_REQUEST_BYTES = 100_000_000
MAX_GROUPS = 20_000  # of `shares`

MAX_TABLE_COLUMNS = 16_384
MAX_ROW_BYTES = 4_000_000  # of a text file, as UTF-8; so also the longest cell
MAX_UNPACKED_BYTES = 500_000_000  # of formats that are read whole: workbooks and JSON
MAX_SHEET_CELLS = 20_000_000  # rows times columns, empty cells included; also for JSON

MAX_HIDDEN_SIZE = 4_096  # of a recurrence in a model file
MAX_NGRAM_ORDER = 16

MAX_CONNECTIONS = 256  # of the service, as are the rest
MAX_WORKERS = 3
MAX_WORKER_BYTES = 2_000_000_000
MAX_REPLY_BYTES = 500_000_000
MAX_JOB_SECONDS = 600
MAX_IDLE_SECONDS = 30  # of a client that neither sends its body nor takes its reply
