"""A command whose ``--help`` lists its options under headings."""

from collections.abc import Mapping
from typing import Any

import click

from ftrl.options import flag


class Sectioned(click.Command):
    """``sections`` maps each heading to its options' names, separated by spaces."""

    def __init__(self, *arguments: Any, sections: Mapping[str, str], **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._sections = sections

    def sections(self, ctx: click.Context) -> dict[str, list[click.Parameter]]:
        """Return the options under each heading. Those that no heading lists come last."""
        options = (each for each in self.get_params(ctx) if isinstance(each, click.Option))
        left: dict[str, click.Parameter] = {max(each.opts, key=len): each for each in options}
        found = {
            heading: [left.pop(name) for name in map(flag, names.split()) if name in left]
            for heading, names in self._sections.items()
        }
        found["Other options"] = list(left.values())
        return {heading: listed for heading, listed in found.items() if listed}

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, listed in self.sections(ctx).items():
            with formatter.section(heading):
                records = (option.get_help_record(ctx) for option in listed)
                formatter.write_dl(list(filter(None, records)), col_max=26)
