"""Values that have no cell of their own in a table. Each is a row of its ``extras``.

They are the keys of a record that are no columns, and the stray words in columns of numbers.
"""

EXTRA_WIDTH = 5
# NAME and VALUE are spans; if VALUE is CONVERTED, NUMBER has the bits of a float.
ROW, NAME, VALUE, NUMBER, ORIGIN = range(EXTRA_WIDTH)
# An ORIGIN is one of these, or else the place of a stray's column.
KEY, ITEM = -1, -2  # the value of a key; one item of a key's list
