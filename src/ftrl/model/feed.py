"""The path of a row: read, make features, cross, check, and index."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ftrl.arrays import Array, Flags
from ftrl.data.batches import Group, Origin, RawLabels, Rows
from ftrl.data.cells import AS_CATEGORY, AS_NUMBER, Wanted
from ftrl.data.crosses import crossed
from ftrl.data.limits import LARGEST_NUMBER
from ftrl.data.roles import settle_date_order
from ftrl.data.schema import Plan, Schema
from ftrl.data.source import Jobs, SparseSource, TableSource
from ftrl.data.text import Texts
from ftrl.data.threads import Pipeline
from ftrl.data.vocabulary import Extent
from ftrl.errors import FtrlError
from ftrl.model.columns import column_named, no_label, schema_like_sparse
from ftrl.sparse.learner import Batch

if TYPE_CHECKING:
    from ftrl.model.model import Model

MOST_SCORES = 1 << 21  # in a batch: its rows times the classes
_SMALL = 2_000  # rows; threads would cost more than they save
_WATCHED_ROWS = 50_000  # the rows in which values that the model never saw are counted


class Fed(NamedTuple):
    """A batch, and what travels with it."""

    batch: Batch
    origin: Origin
    ids: dict[str, Texts]
    extent: Extent  # of the vocabulary, once the batch was indexed
    classes: int  # known by then

    @property
    def skipped(self) -> Flags:
        return self.origin.bad


@dataclass
class Feed:
    """Turns a source into batches for a model.

    A bad row raises, or with ``skip`` stays in its batch with no features and no label.
    """

    model: "Model"
    source: TableSource | SparseSource
    learning: bool = False  # whether new features and classes join the model
    labelled: bool = False
    labels: RawLabels | None = None  # given apart from the rows
    weights: Array | None = None
    ids: tuple[str, ...] = ()
    skip: bool = False
    threads: int = 1
    rows: int = 0  # so far, bad ones included
    first_fault: str | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._unseen: Counter[Group] = Counter()
        self._values: Counter[Group] = Counter()
        self._turn, self._stopped = threading.Lock(), False
        size = self.source.size
        if not self.source.is_text_file and size is not None and size < _SMALL:
            self.threads = 1
        self.source.threaded = self.threads > 1

    def __iter__(self) -> Iterator[Fed]:
        jobs = (partial(self._prepare, job) for job in self._jobs())
        try:
            yield from Pipeline(
                jobs, self._indexed, self.threads, may_block=self.source.size is None
            )
        finally:
            self.stop()
        for name, given in [
            ("labels", self.labels and self.labels.numbers),
            ("weights", self.weights),
        ]:
            if given is not None and len(given) != self.rows:
                raise _mismatch(name, len(given), self.source)

    def stop(self) -> None:
        """Make sure that no thread touches the model from now on."""
        with self._turn:
            self._stopped = True

    def _jobs(self) -> Jobs[Rows]:
        model, source = self.model, self.source
        schema = model.schema
        if isinstance(source, SparseSource):
            self._check_sparse(source, schema)
            return source.rows()
        if not schema.roles:
            schema = schema_like_sparse(source, model.vocabulary.groups, model.settings)
            model.name_linear_columns(schema, self.learning)
        if source.is_delimited and source.columns == _numbered(source.columns):
            _require_same_places(source, list(schema.roles), schema.named("label"))
        label = weight = None
        if self.labelled and self.labels is None:
            if not (names := schema.named("label") or [model.settings.label or ""])[0]:
                raise no_label(source)
            mode = AS_CATEGORY if model.labels.loss.classifies else AS_NUMBER
            label = Wanted(column_named(source, names[0]), mode)
        if self.labelled and self.weights is None and (names := schema.named("weight")):
            weight = names[0] if self.learning or source.find(names[0]) is not None else None
        if not source.is_delimited:
            settle_date_order(source, schema.named("date") if source.size != 0 else [])
        plan = Plan(schema, label, weight, self.ids)
        if self.learning and not source.may_lack_columns:
            known = {name.casefold() for name in [*schema.roles, *(w.name for w in plan.wanted)]}
            if new := [name for name in source.columns if name and name.casefold() not in known]:
                self.notes.append(f"Not in the model, so ignored: {', '.join(new[:10])}.")
        if source.may_lack_columns and source.is_text_file and model.rows:
            absent = [name for name in schema.views if source.find(name) is None]
            if absent and len(absent) == len(schema.views):
                source.place(absent[0])
            if absent:
                self.notes.append(
                    f"Its first rows lack {', '.join(absent[:10])}: taken as missing."
                )
        return plan.jobs(source)

    def _check_sparse(self, source: SparseSource, schema: Schema) -> None:
        if None not in (source.width, schema.width) and source.width != schema.width:
            raise FtrlError(
                f"the model learned from {schema.width} columns, but got {source.width}"
            )
        roles = {schema.roles[name] for name in schema.views}
        is_matrix = not source.is_text_file
        if roles - ({"linear"} if is_matrix else {"linear", "categorical"}) or (
            is_matrix and not all(map(str.isdigit, schema.views))
        ):
            names = ", ".join(map(repr, list(schema.views)[:10]))
            raise FtrlError(
                f"the model matches columns by name ({names}), and {source.name} is not such a "
                "table. Give a data frame, dicts, CSV or Parquet"
            )

    def _prepare(self, job: Callable[[], Rows]) -> Iterator[Rows]:
        """Do what needs no order. Only an unusually large batch leaves parts for later."""
        parts = crossed(job(), self.model.crosses)
        return chain([next(parts)], parts)

    def _indexed(self, parts: Iterator[Rows]) -> Iterator[Fed]:
        for rows in parts:
            count, step = len(rows.features), MOST_SCORES // max(len(self.model.labels.classes), 1)
            for start in range(0, count, step):
                with self._turn:
                    if self._stopped:
                        return
                    fed = self._index(
                        rows if count <= step else rows.part(slice(start, start + step))
                    )
                yield fed

    def _index(self, rows: Rows) -> Fed:
        model, origin, count = self.model, rows.origin, len(rows.features)
        here = slice(self.rows, self.rows + count)
        labels, weights = np.full(count, np.nan), np.ones(count)
        if self.labelled:
            raw = rows.labels if self.labels is None else self.labels.part(here)
            given = rows.weights if self.weights is None else self.weights[here]
            weights = weights if given is None else given
            if raw is None:
                raise no_label(self.source)
            for name, array in [("labels", raw.numbers), ("weights", weights)]:
                if len(array) != count:
                    raise _mismatch(name, here.start + len(array), self.source)
            origin.refuse(
                ~((weights >= 0) & (weights <= LARGEST_NUMBER)),
                lambda row: (
                    f"the weight is {'missing' if np.isnan(weights[row]) else weights[row]}. "
                    f"Give a number from 0 to {LARGEST_NUMBER:g}"
                ),
                model.settings.weight,
            )
            labels = model.labels.encode(raw, origin, model.settings.label, self.learning)
        if origin.bad.any():
            if not self.skip:
                origin.check()
            self.first_fault = self.first_fault or origin.fault
            labels, weights = np.where(origin.bad, np.nan, labels), np.where(origin.bad, 0, weights)
        teaching = self.learning and ~np.isnan(labels) & (weights > 0)
        sparse, unseen = model.vocabulary.index(rows.features, teaching, origin.bad)
        if not self.learning and self.rows < _WATCHED_ROWS:
            self._watch(rows, unseen)
        self.rows += count
        offsets = np.zeros(count) if rows.offsets is None else rows.offsets
        batch = Batch(*sparse, labels, weights, offsets)
        return Fed(batch, origin, rows.ids, model.vocabulary.extent, len(model.labels.classes))

    def _watch(self, rows: Rows, unseen: Any) -> None:
        features = rows.features
        members = features.members[features.starts[0] : features.starts[-1]]
        if len(features) >= 20:
            totals = np.bincount(members, minlength=len(unseen))
            for group, missed, total in zip(
                features.groups, unseen.tolist(), totals.tolist(), strict=True
            ):
                self._unseen[group] += missed
                self._values[group] += total

    def strange_columns(self) -> list[str]:
        """Return the columns most of whose values the model never saw in training."""
        familiar: dict[str, bool] = {}
        for group, total in self._values.items():
            if total and group.crossed is None:  # one familiar view of a column is enough
                seen = self._unseen[group] <= total / 2
                familiar[group.column] = familiar.get(group.column, False) or seen
        return [column or "(features)" for column, seen in familiar.items() if not seen]


def _numbered(columns: list[str]) -> list[str]:
    return [str(place + 1) for place in range(len(columns))]


def _require_same_places(source: TableSource, known: list[str], label: list[str]) -> None:
    """Without a header, only a label that came last may be left out: any other would shift."""
    usual = (len(known), len(known) - (known[-1:] == label))
    if known == _numbered(known) and len(source.columns) not in usual:
        raise FtrlError(
            f"{source.name} has {len(source.columns)} columns and no header, but the model learned "
            f"from {len(known)}. Give the same columns, or name them with --columns"
        )


def _mismatch(name: str, count: int, source: TableSource | SparseSource) -> FtrlError:
    return FtrlError(f"got {count} {name}, but {source.name} has a different number of rows")
