"""Limits on input. Past one of them, input is refused before it costs time or memory."""

LARGEST_NUMBER = 1e30
LONGEST_LINE = 64 << 20  # bytes
MOST_COLUMNS = 100_000
MOST_NAMESPACES = 10_000
MOST_CROSSES = 10_000
MOST_FEATURES_IN_A_ROW = 5_000_000
MOST_CLASSES = 1_000
