"""A model's first look at its data: the role of each column, its crosses, and its loss."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ftrl.errors import FtrlError
from ftrl.features.assembly import raw_labels
from ftrl.features.crosses import cross_of, parents_of
from ftrl.features.roles import ROLES, infer_roles, roles_of
from ftrl.features.roles.sample import blank_keys
from ftrl.features.schema import Schema
from ftrl.features.views import BIN_COUNTS
from ftrl.features.vocabulary import Vocabulary
from ftrl.io.base import SparseSource, TableSource
from ftrl.io.batches import UNGROUPED, Group, RawLabels
from ftrl.io.cells.converting import AS_CATEGORY, Wanted, name_tokens
from ftrl.io.cells.values import is_categorical
from ftrl.model.labels import distinct_labels, labels_of
from ftrl.model.settings import CHOSEN_ROLES, Settings


def column_named(source: TableSource, name: str) -> str:
    """Return the source's spelling of a name. ``last`` is the last column, if none is so named."""
    if name == "last" and source.find(name) is None and source.columns:
        return source.columns[-1]
    if source.may_lack_columns and source.find(name) is None:
        return name
    return source.columns[source.place(name)]


def with_label_of(settings: Settings, table: Any, y: Any) -> Settings:
    """If ``y`` is one of a table's own columns, make that the label, so that it is no feature.

    If it is declared to hold several categories, they are classes.
    """
    if (
        is_categorical(y)
        and not (settings.loss or settings.positive)
        and len(distinct_labels(labels_of(y))) > 2
    ):
        settings = replace(settings, loss="softmax")
    name = getattr(y, "name", None)
    if settings.label or not hasattr(table, "shape") or name not in getattr(table, "columns", ()):
        return settings
    chosen = ",".join(",".join(getattr(settings, role)) for role in CHOSEN_ROLES).casefold()
    is_own = type(table[name]) is type(y) and y.equals(table[name])
    if not is_own or str(name).casefold() in map(str.strip, chosen.split(",")):
        return settings
    return replace(settings, label=name)


def infer_schema(source: TableSource | SparseSource, settings: Settings) -> Schema:
    """Give each column its role: the one that the user chose, or the one its values suggest."""
    if isinstance(source, SparseSource):
        for role in ("weight", "offset", *CHOSEN_ROLES):
            if getattr(settings, role) and (role, getattr(settings, role)) != ("id", ("tag",)):
                raise FtrlError(f"{source.name} has no named columns, so --{role} does not apply")
        if not source.is_text_file and any(c.strip(": ") and ":" in c for c in settings.cross):
            raise FtrlError(f"{source.name} has no named columns to cross. Give a data frame")
        return Schema(width=source.width)
    lists = {role: getattr(settings, role) for role in CHOSEN_ROLES}
    lists |= {
        role: [name] for role in ("label", "weight", "offset") if (name := getattr(settings, role))
    }
    chosen = chosen_roles(source, lists)
    names = list(dict.fromkeys([*filter(None, source.columns), *chosen]))
    schema = schema_of(source, names, chosen, settings)
    if source.may_lack_columns and not (settings.named_crosses or settings.factors):
        blank = blank_keys(source, schema.named("mixed"))  # they become columns with a first value
        schema = schema.without(blank) if len(blank) < len(schema.views) else schema
    for cross in crosses_of(settings, schema):
        for column, view, _ in parents_of(cross):
            if schema.views[column][-1] == view and view in BIN_COUNTS:
                schema.views[column] += ("bin3",)  # a named cross is made before the learner's bins
    schema = replace(schema, notation=source.notation, width=source.width)
    return replace(schema, canonical=True, grows=source.has_few_keys)


def chosen_roles(source: TableSource, lists: Mapping[str, Iterable[str]]) -> dict[str, str]:
    """Return the role of each column that the user has listed under one."""
    chosen: dict[str, str] = {}
    for role, names in lists.items():
        for name in (column_named(source, listed) for listed in names_in(source, names)):
            if chosen.setdefault(name, role) != role:
                raise FtrlError(f"the column {name!r} cannot be both {chosen[name]} and {role}")
    return chosen


def schema_of(
    source: TableSource, names: list[str], chosen: Mapping[str, str], settings: Settings
) -> Schema:
    """Return some of a source's columns, with their roles and views."""
    used = [name for name in names if name not in chosen or chosen[name] in ROLES]
    found, options = roles_of(source, used, chosen)
    roles = {name: found.get(name) or chosen[name] for name in names}
    inferred = {name: role for name, role in found.items() if name not in chosen}
    Schema(roles).prepare(source)
    kinds: dict[str, str] = {}
    for role in dict.fromkeys(inferred.values()):
        kinds |= ROLES[role].kinds(source, Schema(inferred).named(role))
    if settings.named_crosses:  # crosses are made from the views that other kinds leave out
        kinds = {name: kind for name, kind in kinds.items() if kind == "continuous"}
    return replace(Schema.of(roles, settings.learner.views, kinds), options=options)


def names_in(source: TableSource, lists: Iterable[str]) -> tuple[str, ...]:
    """Split lists of columns at their commas, unless a column has the whole of one as its name.

    The name of an object stands for the columns inside it, such as ``user.age``.
    """
    split = ([each] if source.find(each) is not None else each.split(",") for each in lists)
    found = (_within(source, name.strip()) for names in split for name in names)
    return tuple(dict.fromkeys(name for names in found for name in names))


def _within(source: TableSource, name: str) -> list[str]:
    if source.find(name) is not None:
        return [name]
    return [c for c in source.columns if c.casefold().startswith(f"{name.casefold()}.")] or [name]


def schema_for(source: TableSource, schema: Schema, vocabulary: Vocabulary) -> Schema:
    """Add a table's columns that the model knows only as keys, because it met them in dicts."""
    if source.may_lack_columns or not vocabulary.has(UNGROUPED):
        return schema
    known = {name.casefold() for name in schema.roles}
    names = [name for name in source.columns if name and name.casefold() not in known]
    slots = vocabulary.slots_of(UNGROUPED, name_tokens(names)[0])
    roles = {name: "linear" for name, slot in zip(names, slots, strict=True) if slot >= 0}
    roles |= _as_namespaces(source, [name for name in names if vocabulary.has(Group(name))], schema)
    more = Schema.of(roles, {}, {})
    return replace(schema, roles=schema.roles | roles, views=schema.views | more.views)


def _as_namespaces(source: TableSource, names: list[str], schema: Schema) -> dict[str, str]:
    found = infer_roles(source, names) if names and schema.canonical else {}
    return {name: "list" if found.get(name) == "list" else "categorical" for name in names}


def schema_like_sparse(source: TableSource, groups: list[Group], settings: Settings) -> Schema:
    """Read a table for a model that learned from a matrix or from VW: numbers count as they are.

    A record's lists, and the numbers nested under a namespace, are left to be read as extras.
    """
    roles, namespaces = infer_schema(source, settings).roles, {group.column for group in groups}
    features = [name for name, role in roles.items() if role in ROLES]
    for name in features:
        is_nested = name not in namespaces and name.partition(".")[0] in namespaces
        if source.may_lack_columns and (is_nested or roles[name] == "list"):
            del roles[name]
        elif roles[name] != "list":
            as_is = roles[name] == "numeric" and name not in namespaces
            roles[name] = "linear" if as_is else "categorical"
    return Schema.of(roles, settings.learner.views, {})


def first_labels(source: TableSource | SparseSource, schema: Schema) -> RawLabels:
    """Return the labels of the first rows."""
    if isinstance(source, SparseSource):
        rows = source.sample()
        labels, origin = rows.labels, rows.origin
    elif label := schema.named("label"):
        source.place(label[0])
        table = source.sample([Wanted(label[0], AS_CATEGORY)])
        labels, origin = raw_labels(table, 0), table.origin
    else:
        labels = None
    if labels is None:
        raise no_label(source)
    return labels.part(np.flatnonzero(~origin.bad))  # type: ignore[arg-type]


def no_label(source: TableSource | SparseSource) -> FtrlError:
    if isinstance(source, SparseSource):
        return FtrlError(f"{source.name} has no labels. Pass them too, as in learn(X, y)")
    names = ", ".join(repr(name[:40]) for name in source.columns[:20])
    return FtrlError(f"which column of {source.name} is the label? Give --label, one of: {names}")


def readings_of(cross: str) -> list[tuple[str, str]]:
    """Return each way to read ``A:B`` as two names. A name may hold a colon too."""
    cuts = (i for i, letter in enumerate(cross) if letter == ":")
    return [(cross[:i].strip(), cross[i + 1 :].strip()) for i in cuts]


def crosses_of(settings: Settings, schema: Schema) -> list[Group]:
    """Return the crosses that the user asked for."""
    known = {name.casefold(): name for name in schema.views} | {name: name for name in schema.views}

    def group(name: str) -> Group | None:
        if not schema.roles:
            return Group(name) if name else UNGROUPED
        column = known.get(name) or known.get(name.casefold())
        return Group(column, schema.views[column][-1]) if column else None

    crosses = []
    for cross in settings.named_crosses:
        pairs = [(group(left), group(right)) for left, right in readings_of(cross)]
        found = [(left, right) for left, right in pairs if left and right]
        if len(found) != 1 or "linear" in (found[0][0].view, found[0][1].view):
            names = ", ".join(
                repr(n) for n in list(schema.views)[:20] if schema.roles[n] != "linear"
            )
            among = f"columns among {names}" if schema.roles else "namespaces"
            raise FtrlError(f"cannot cross {cross!r}: give two {among}, as A:B")
        crosses.append(cross_of(*found[0]))
    return list(dict.fromkeys(crosses))


def factor_columns(settings: Settings, schema: Schema) -> tuple[str, ...]:
    """Return the two columns, or namespaces, that the user asked to have factors."""
    if settings.factors is None:
        return ()
    left, right = parents_of(crosses_of(replace(settings, cross=(settings.factors,)), schema)[0])
    return left.column, right.column
