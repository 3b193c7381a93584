"""From the cells of dicts, and their other keys, to features."""

from typing import NamedTuple

from ftrl._native.arrays import Flags, Ints
from ftrl._native.compile import inline, linkable
from ftrl.features.assembly import FeatureArrays, Ingredients, Recipe, assemble
from ftrl.features.crosses import count_crossed, fill_crosses
from ftrl.features.extras import KeyRules, extra_feature, group_named, stray_token
from ftrl.features.hash_table import Store, is_known
from ftrl.features.views import apply_views
from ftrl.io.cells.converting import STRAY, STRAYS
from ftrl.io.cells.extras import ROW
from ftrl.io.cells.tokens import MISSING
from ftrl.io.limits import LARGEST_NUMBER
from ftrl.io.records.scan import NO_ROOM, READ
from ftrl.model.dicts.status import UNUSUAL, outcome
from ftrl.model.feeding.late_keys import is_column_like

Rows = tuple[Ints, FeatureArrays]  # where each row's features start, and the features


class Assembling(NamedTuple):
    recipe: Recipe
    rows: Ingredients
    extras: Ints  # like the next, as the scan left it
    used: Ints
    met: Ints  # like the next, of the `Conversion`
    lenient: Flags
    namespaces: Ints  # see `Vocabulary.namespaces`
    rules: KeyRules
    has_columns: bool
    takes_columns: bool
    stray_groups: Ints  # by column
    made: Rows  # it starts with the group of each view, and with values of 1
    in_doubt: Flags  # set by a new key that may be misspelled, so that the batch path can warn


@inline
def _add_keys(making: Assembling, store: Store, extras: Ints, count: int, learning: bool) -> int:
    """Add the features of one row's keys that are no columns. Return the count, or `UNUSUAL`."""
    namespaces, (members, tokens, values, names) = making.namespaces, making.rows.extras
    knows_a_key = learning
    for i in range(len(making.stray_groups)):
        knows_a_key |= making.rows.spans[extras[0, ROW], i] != 0
    for i in range(len(extras)):
        key, token, value, name = extra_feature(making.rows.text, extras[i], making.rules)
        group = group_named(namespaces, key)
        # A model with no columns takes a key for one, unless it is clear that that changes nothing.
        in_doubt = not making.has_columns and (
            group < 0 if key != MISSING else group_named(namespaces, token) >= 0
        )
        if in_doubt or abs(value) > LARGEST_NUMBER or count == len(members):
            return UNUSUAL
        if learning and (
            group < 0 or (making.takes_columns and is_column_like(key, value, len(extras)))
        ):
            return UNUSUAL
        if group >= 0 and not knows_a_key:
            knows_a_key = key != MISSING or is_known(store, group, token)
        members[count], tokens[count], values[count], names[count] = group, token, value, name
        count += group >= 0 and value != 0
    return count if knows_a_key else UNUSUAL


@inline
def _add_strays(making: Assembling, store: Store, row: int, count: int) -> int:
    """Go on to the words among numbers. One that is new deserves a note, from the batch path."""
    rows, (members, tokens, values, names) = making.rows, making.rows.extras
    for column in range(len(making.stray_groups)):
        if rows.cells[row, column] == STRAY and making.lenient[column]:
            group, written = making.stray_groups[column], rows.spans[row, column]
            token = stray_token(rows.text, written)
            if count == len(members) or not is_known(store, group, token):
                return UNUSUAL
            members[count], tokens[count], values[count], names[count] = group, token, 1.0, written
            count += 1
    return count


@linkable
def assemble_rows(
    making: Assembling, store: Store, learning: bool, doubts: int, status: Ints
) -> float:
    """Make the features, unless the scan had any of these ``doubts``."""
    recipe, rows, extras, used = making.recipe, making.rows, making.extras, making.used
    count = last = 0
    if used[2] & doubts or (making.in_doubt[0] and not learning):
        return outcome(status, UNUSUAL)
    if len(rows.cells) == 1 and not (used[1] or making.met[STRAYS] or len(recipe.fields)):
        starts, (_, tokens, values, spans) = making.made  # the usual row: views alone
        starts[1], values = len(recipe.steps), values[: len(values) * recipe.plan.reads_numbers]
        apply_views(rows.cells, rows.spans, recipe.plan, tokens, values, spans)
        return outcome(status, READ)
    for row in range(len(rows.cells)):
        first = last
        while last < used[1] and extras[last, ROW] == row:
            last += 1
        if last > first:
            count = _add_keys(making, store, extras[first:last], count, learning)
        if count >= 0 and making.met[STRAYS]:
            count = _add_strays(making, store, row, count)
        if count < 0:
            return outcome(status, UNUSUAL)
        rows.extra_starts[row + 1] = count
    fits = assemble(recipe, rows, used[0], *making.made)
    return outcome(status, READ if fits else NO_ROOM)


class Crossing(NamedTuple):
    pairs: Ints
    sizes: Ints  # room to count in
    skipped: Flags
    chains: tuple[Ints, Ints]


@linkable
def add_crosses(source: Rows, crossing: Crossing, target: Rows, status: Ints) -> float:
    """Copy the rows, with the crosses that the user asked for."""
    (starts, features), (pairs, sizes, skipped, chains), (ends, crossed) = source, crossing, target
    count_crossed(starts, features[0], pairs, sizes, ends[1:])
    for row in range(len(skipped)):
        ends[row + 1] += ends[row]
    if ends[len(skipped)] > len(crossed[0]):
        return outcome(status, NO_ROOM)
    for group in range(len(chains[0])):
        chains[0][group] = -1
    fill_crosses(starts, skipped, pairs, chains, features, crossed)
    return outcome(status, READ)
