"""The paragraphs on a model that ``train`` and ``inspect`` both print."""

from typing import TYPE_CHECKING

from ftrl.cli.console import figure_lines, note, print_paragraph
from ftrl.reporting import wording
from ftrl.reporting.numbers import counted

if TYPE_CHECKING:
    from ftrl.model.inspecting.effects import Effect
    from ftrl.model.model import Model

_NAMES_SHOWN = 40


def print_quality(model: "Model", err: bool = False, run: str = "") -> None:
    """Print the progressive figures of the latest run, and those of any trees and factors."""
    if not (model.summary and (figures := wording.quality(model.summary))):
        return
    if model.timing:
        print_paragraph("How good it is, on forecasts of the past", figure_lines(figures), err)
        return
    core = model.core
    parts = wording.added_parts(core)
    held_out = wording.with_additions(core)
    before = f" before {parts} were added" if held_out else ""
    heading = f"How good it is{run}{before} (each row was scored, then learned)"
    print_paragraph(heading, figure_lines(figures), err)
    if held_out:
        heading = f"With its {parts}, on {wording.held_out_rows(core)}"
        print_paragraph(heading, figure_lines([held_out]), err)


def print_effects(model: "Model", effects: list["Effect"], top: int, err: bool = False) -> None:
    from ftrl.model.inspecting.effects import MOST_CURVES

    shown, rest = effects[: min(top, MOST_CURVES)], effects[min(top, MOST_CURVES) :]
    rows = [
        (name, f"{share:4.0%}", way) for name, share, way in wording.effect_rows(model.core, shown)
    ]
    if rest:
        rows.append((counted(len(rest), "other"), f"{sum(e.share for e in rest):4.0%}", ""))
    unit = wording.effect_unit(model.core.labels.loss.name)
    print_paragraph(f"Which columns matter: their share, and their effect on the {unit}", rows, err)


def print_choices(model: "Model", err: bool = False) -> None:
    if model.timing:
        found = model.describe()
        chosen = [("step", found["step"]), ("seasons", ", ".join(found["seasons"]) or "none")]
    else:
        chosen = wording.choices(model.core)
    print_paragraph("What was chosen", chosen, err)


def role_lines(roles: dict[str, str]) -> list[tuple[str, str]]:
    """Return each role, and the columns that have it."""
    lines = []
    for role in dict.fromkeys(roles.values()):
        names = [name for name in roles if roles[name] == role]
        more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
        lines.append((role, ", ".join(names[:_NAMES_SHOWN]) + more))
    return lines


def note_roles(roles: dict[str, str]) -> None:
    if roles:
        note("How the columns were read")
    for role, names in role_lines(roles):
        note(f"  {role}: {names}")
