"""What the server accepts. Each limit lies well above what a real visit needs."""

MAX_TAKE_S = 300  # The recorder stops by itself at this length.
MAX_RATE_HZ = 192_000
MIN_RATE_HZ = 8_000
MIN_CHUNK_S = 0.5  # The recorder sends this much sound at a time on a slow link.
MAX_CHUNK_S = 2.5
MAX_CHUNK_BYTES = 240_000  # This holds MAX_CHUNK_S at 48 kHz, and fits in one request.
MAX_CHUNKS = int(MAX_TAKE_S / MIN_CHUNK_S) + 4  # Stop and the tail after it each cut a chunk short
MAX_PACKING_RATIO = 16  # Without this limit, a trickle of packed silence could fill the disk.
MAX_REQUEST_BYTES = 256 * 1024
MAX_UPLOAD_BYTES = 100_000_000  # Only a researcher who is signed in may send this much.
MAX_SPARE_TAKES = 50  # A visit may open this many beyond its steps and their retakes.
MAX_TRIALS = 10
MAX_ITEMS = 200  # in one form of a task
MAX_FORMS = 26
MAX_STEPS = 500  # in one visit
MAX_ANSWER_CHARACTERS = 500
MAX_TEST_S = 8  # The microphone test sends at most this much sound, which fits in one request.
MAX_NORMS_BYTES = 50_000_000  # This limits an upload of norms, and each file in its zip.

# These limits apply to each node.
MAX_SPEAKERS = 100  # at once
MAX_NEW_VISITS_PER_MINUTE = 600
# Further microphone tests get no advice, and the speakers go on.
MAX_TESTS_PER_MINUTE = 2 * MAX_SPEAKERS
MAX_VISIT_TESTS_PER_MINUTE = 15
MAX_IN_LINE = 2_000  # Later newcomers wait too, but hold no place in the line.
