"""What a user typed for a model, how two sets of options differ, and training one on other data."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from ftrl.errors import FtrlError
from ftrl.explaining.replay import Replay
from ftrl.explaining.training_data import ONE_PASS, NoReplay, TrainingData, runs_of
from ftrl.learners.abilities import Solves
from ftrl.learners.registry import learner_class
from ftrl.model.columns import readings_of
from ftrl.model.core import Core
from ftrl.model.file.contents import copy_of
from ftrl.model.settings import CHOSEN_ROLES, RUN_OPTIONS, Settings
from ftrl.options import option_names

# A model's flat options. One that changed when the model was resumed has a list of
# values, one for each run; the last stands for any later runs.
OptionSet = dict[str, Any]

# The other options of a run say how its files are read, and so belong to its data.
_OF_LEARNING = ("passes", "shuffle", "seed", "max_features")


def _by_run(model: Core, name: str, by_data: bool) -> Any:
    values = []
    for run in runs_of(model):
        options = model.settings.options() | dict(run.options or ONE_PASS)
        if not by_data:  # no run was shuffled unasked, so "not given" equals --no-shuffle
            options |= {"shuffle": True} if options["shuffle"] else {"shuffle": False, "seed": 0}
        if not (model.settings.learner.looks_again and model.settings.finds_crosses):
            options["passes"] = options["passes"] or 1
        values.append(tuple(value) if isinstance(value := options[name], list) else value)
    while len(values) > 1 and values[-1] == values[-2]:
        values.pop()
    return values[0] if len(values) == 1 else values


def options_of(old: Core, new: Core, same_data: bool) -> tuple[OptionSet, OptionSet]:
    """Return the two models' options. Two ways of asking for one thing come out alike."""
    both, by_data = [], any(run.shuffled for run in [*old.history, *new.history])
    for model in old, new:
        chosen = {n: v for n, v in model.settings.options().items() if n not in RUN_OPTIONS}
        names = sorted(RUN_OPTIONS - {"label"}) if same_data else _OF_LEARNING
        chosen |= {name: _by_run(model, name, by_data) for name in names}
        chosen |= {role: tuple(sorted(chosen[role])) for role in CHOSEN_ROLES}
        if model.settings.learner.crosses_by_default:
            chosen["cross"] = tuple(cross for cross in chosen["cross"] if cross != "auto")
        both.append(chosen | {"label": [*model.schema.named("label"), None][0]})
    first, second = both
    if old.labels.loss.name == new.labels.loss.name:
        first["loss"] = second["loss"] = old.labels.loss.name
    labels = {label.casefold() for label in (first["label"], second["label"]) if label}
    if len(labels) < 2:  # the labels agree, so each model's data may go on naming its own
        del first["label"], second["label"]
    return first, second


def _own_options(chosen: OptionSet) -> list[str]:
    return option_names(learner_class(chosen["learner"]))


def changed(old: OptionSet, new: OptionSet) -> list[str]:
    """Return the settings that differ. A change of learner takes its options with it."""
    own = _own_options(old) + _own_options(new) if old["learner"] != new["learner"] else []
    return [name for name in old if name not in own and old[name] != new[name]]


def _for_run(chosen: OptionSet, run: int) -> OptionSet:
    return {
        name: value[min(run, len(value) - 1)] if isinstance(value, list) else value
        for name, value in chosen.items()
    }


def steps(old: OptionSet, new: OptionSet) -> Iterator[tuple[list[str], OptionSet]]:
    """Go from old to new a setting at a time, or several if one is illegal alone."""
    chosen, names = old, []
    for name in changed(old, new):
        names.append(name)
        if name == "learner":
            chosen = {n: value for n, value in chosen.items() if n not in _own_options(old)}
            chosen |= {n: new[n] for n in _own_options(new)}
        chosen = chosen | {name: new[name]}
        columns = [column for role in CHOSEN_ROLES for column in chosen[role]]
        try:
            settings = Settings.of(_for_run(chosen, 0))
            if settings.finds_crosses:
                settings.start(settings.loss_named(settings.loss or "logistic"))
        except FtrlError:
            continue
        if len(set(columns)) == len(columns) or chosen == new:
            yield names, chosen
            names = []


def _fitted_to(chosen: OptionSet, model: Core) -> OptionSet:
    """Leave out the roles and crosses of columns that a model's data does not have."""
    known = {name.casefold() for name in model.schema.roles}

    def has(name: str) -> bool:
        return name.strip().casefold() in known or name == "last"

    def crossable(cross: str) -> bool:
        return ":" not in cross or any(has(a) and has(b) for a, b in readings_of(cross))

    if not known:
        return chosen
    listed = {
        role: [part for n in chosen[role] for part in ([n] if has(n) else n.split(","))]
        for role in CHOSEN_ROLES
    }
    roles = {role: tuple(filter(has, names)) for role, names in listed.items()}
    return chosen | roles | {"cross": tuple(filter(crossable, chosen["cross"]))}


def retrained(chosen: OptionSet, model: Core, data: TrainingData, replay: Replay) -> Core:
    """Return the model that these options would give on another model's training data."""
    chosen, past_runs = _fitted_to(chosen, model), []
    for number, past_run in enumerate(data.past_runs):
        own = {n: value for n, value in _for_run(chosen, number).items() if n in RUN_OPTIONS}
        options = model.settings.run_options() | dict(past_run.options) | own
        shuffled = past_run.shuffled and options["shuffle"] is not False
        past_runs.append(dataclasses.replace(past_run, options=options, shuffled=shuffled))
    crossed = Core(Settings.of(_for_run(chosen, 0) | dict(past_runs[0].options)))
    try:
        replay.play(crossed, dataclasses.replace(data, past_runs=past_runs))
    except NoReplay:
        raise
    except FtrlError as error:
        raise FtrlError(f"one model's settings do not fit the other's data: {error}") from None
    return crossed


def retuned(model: Core, learner: Solves) -> Core:
    """Return a model with another learner's `Solves.free_options`. No row is read again."""
    crossed = copy_of(model)
    learner.retune(crossed.state)
    return crossed
