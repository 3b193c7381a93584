"""What a user typed for a model, how two such recipes differ, and training one on other data."""

import copy
import dataclasses
from collections.abc import Iterator
from typing import Any

from ftrl.errors import FtrlError
from ftrl.explaining.replay import Replay
from ftrl.explaining.training_data import Course, NoReplay, runs_of
from ftrl.learners.abilities import Solves
from ftrl.learners.registry import learner_class
from ftrl.model.columns import readings_of
from ftrl.model.model import Model
from ftrl.model.settings import CHOSEN_ROLES, RUN_OPTIONS, Settings
from ftrl.options import option_names

# A recipe is a model's flat options. One that changed when the model was resumed has a list of
# values, one for each run; the last stands for any later runs.
Recipe = dict[str, Any]

# The other options of a run say how its files are read, and so belong to its data.
_OF_LEARNING = ("passes", "shuffle", "seed", "max_features")


def _by_run(model: Model, name: str) -> Any:
    values = []
    for run in runs_of(model):
        options = model.settings.options() | run["options"]
        options |= {"shuffle": bool(options["shuffle"])} | (
            {} if options["shuffle"] else {"seed": 0}
        )
        values.append(tuple(value) if isinstance(value := options[name], list) else value)
    while len(values) > 1 and values[-1] == values[-2]:
        values.pop()
    return values[0] if len(values) == 1 else values


def recipes_of(old: Model, new: Model, same_data: bool) -> tuple[Recipe, Recipe]:
    """Return the two models' recipes. Two ways of asking for one thing come out alike."""
    recipes = []
    for model in old, new:
        recipe = {n: v for n, v in model.settings.options().items() if n not in RUN_OPTIONS}
        names = sorted(RUN_OPTIONS - {"label"}) if same_data else _OF_LEARNING
        recipe |= {name: _by_run(model, name) for name in names}
        recipe |= {role: tuple(sorted(recipe[role])) for role in CHOSEN_ROLES}
        recipes.append(recipe | {"label": [*model.schema.named("label"), None][0]})
    first, second = recipes
    if old.labels.loss.name == new.labels.loss.name:
        first["loss"] = second["loss"] = old.labels.loss.name
    labels = {label.casefold() for label in (first["label"], second["label"]) if label}
    if len(labels) < 2:  # then each model's data names its own
        del first["label"], second["label"]
    return first, second


def _own_options(recipe: Recipe) -> list[str]:
    return option_names(learner_class(recipe["learner"]))


def changed(old: Recipe, new: Recipe) -> list[str]:
    """Return the settings that differ. A change of learner takes its options with it."""
    own = _own_options(old) + _own_options(new) if old["learner"] != new["learner"] else []
    return [name for name in old if name not in own and old[name] != new[name]]


def _for_run(recipe: Recipe, run: int) -> Recipe:
    return {
        name: value[min(run, len(value) - 1)] if isinstance(value, list) else value
        for name, value in recipe.items()
    }


def steps(old: Recipe, new: Recipe) -> Iterator[tuple[list[str], Recipe]]:
    """Go from one recipe to the other a setting at a time, or several if one is illegal alone."""
    recipe, names = old, []
    for name in changed(old, new):
        names.append(name)
        if name == "learner":
            recipe = {n: value for n, value in recipe.items() if n not in _own_options(old)}
            recipe |= {n: new[n] for n in _own_options(new)}
        recipe = recipe | {name: new[name]}
        chosen = [column for role in CHOSEN_ROLES for column in recipe[role]]
        try:
            settings = Settings.of(_for_run(recipe, 0))
            if "auto" in settings.cross:
                settings.start(settings.loss_named(settings.loss or "logistic"))
        except FtrlError:
            continue
        if len(set(chosen)) == len(chosen) or recipe == new:
            yield names, recipe
            names = []


def _fitted_to(recipe: Recipe, model: Model) -> Recipe:
    """Leave out the roles and crosses of columns that a model's data does not have."""
    known = {name.casefold() for name in model.schema.roles}

    def has(name: str) -> bool:
        return name.strip().casefold() in known or name == "last"

    def crossable(cross: str) -> bool:
        return cross == "auto" or any(has(a) and has(b) for a, b in readings_of(cross))

    if not known:
        return recipe
    listed = {
        role: [part for n in recipe[role] for part in ([n] if has(n) else n.split(","))]
        for role in CHOSEN_ROLES
    }
    roles = {role: tuple(filter(has, names)) for role, names in listed.items()}
    return recipe | roles | {"cross": tuple(filter(crossable, recipe["cross"]))}


def retrained(recipe: Recipe, model: Model, course: Course, replay: Replay) -> Model:
    """Return what a recipe makes of a model's data."""
    recipe, lessons = _fitted_to(recipe, model), []
    for number, lesson in enumerate(course.lessons):
        own = {n: value for n, value in _for_run(recipe, number).items() if n in RUN_OPTIONS}
        options = model.settings.run_options() | dict(lesson.options) | own
        lessons.append(dataclasses.replace(lesson, options=options))
    crossed = Model(**_for_run(recipe, 0) | dict(lessons[0].options))
    try:
        replay.play(crossed, dataclasses.replace(course, lessons=lessons))
    except NoReplay:
        raise
    except FtrlError as error:
        raise FtrlError(f"one model's settings do not fit the other's data: {error}") from None
    return crossed


def retuned(model: Model, learner: Solves) -> Model:
    """Return a model with another learner's `Solves.free_options`. No row is read again."""
    crossed = copy.deepcopy(model)
    learner.retune(crossed.state)
    return crossed
