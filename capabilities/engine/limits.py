"""Named limits. Read them as `limits.NAME`, so that a test which lowers one reaches every user of it."""

MAX_BODY = 1 << 20  # bytes in one request
MAX_OUTPUT = 256 << 20  # bytes of tool output in one run
MAX_GOAL = 2000  # characters; a brief is a sentence, not a document
MAX_FIELDS = 32
MAX_SQL = 20_000  # characters
MAX_AROUND = 200  # lines
MAX_RUNNING = 16
MAX_WAITING = 256
MAX_TOOLS = 5  # shown at once; more confuse a small model

REPLY_TOKENS = 500
STATED_REPLY_TOKENS = 1500  # for a host that has said exactly what it wants
LEAST_REPLY_TOKENS = 100
MOST_REPLY_TOKENS = 8000
HOOK_OVER_TOKENS = 3000  # a hook leaves smaller output alone
HOOK_REPLY_TOKENS = 1000  # nobody has said what the output is for, so its digest is roomier

APPROVAL_SECONDS = 3600  # then silence counts as no
MCP_WAIT_SECONDS = 50  # hosts give up at 60
SEARCH_SECONDS = 10  # for one search, whatever the pattern
SQL_SECONDS = 45  # for one statement of `expand`, with the loading of its tables
GRACE_SECONDS = 1.5  # to pick passages once a run's time is up
STALL_SECONDS = 20  # after which a stalled request or event reader is dropped
POLL_SECONDS = 0.05  # how soon a waiting thread notices a cancel
