"""The page: a title, a few figures, and sections in a grid."""

import os
from dataclasses import dataclass, field
from importlib import resources
from typing import Any

from ftrl import __version__
from ftrl.errors import FtrlError
from ftrl.io.output import replacing
from ftrl.reporting.markup import Html, figure, joined, tag

# The page needs nothing from outside itself, so the browser is told to allow nothing.
_HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">"
    '<link rel="icon" href="data:,">'
)
_OTHER_FORMATS = (".pdf", ".png", ".jpg", ".svg", ".docx", ".pptx", ".xlsx", ".md", ".csv", ".json")


@dataclass(frozen=True)
class Report:
    """A self-contained HTML page."""

    html: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        if (suffix := os.path.splitext(path)[1].lower()) in _OTHER_FORMATS:
            raise FtrlError(
                f"a report is an HTML page, not a {suffix} file. End its name in .html. "
                "For a PDF, print the page from a browser"
            )
        with replacing(path) as file:
            file.write(self.html.encode(errors="replace"))

    def _repr_html_(self) -> str:
        return tag("iframe", srcdoc=self.html, sandbox="", style="width:100%;height:40em;border:0")


@dataclass
class Page:
    """What a report says."""

    kind: str
    lead: str
    tiles: list[tuple[str, Any, str]]  # a name, a value and a remark; left out if the value is None
    sections: list[Html | None]
    notes: list[str] = field(default_factory=list)

    def report(self, title: str | None) -> Report:
        style = Html(resources.files(__package__).joinpath("page.css").read_text())
        title = title or self.kind
        tiles = (
            tag(
                "div", tag("dt", name), tag("dd", figure(value)), tag("dd", remark, class_="remark")
            )
            for name, value, remark in self.tiles
            if value is not None
        )
        body = [
            tag("header", tag("h1", title), tag("p", self.lead)),
            *(tag("p", note, class_="note") for note in self.notes),
            tag("dl", *tiles),
            tag("main", *self.sections),
            tag("footer", f"Made by ftrl {__version__}"),
        ]
        head = tag("head", _HEAD, tag("title", title), tag("style", style))
        return Report(f"<!doctype html>\n{tag('html', head, tag('body', *body), lang='en')}\n")


def section(title: str, reading: str, *contents: Any, whole: bool = False) -> Html:
    """Return a section. ``reading`` tells how to read it. A ``whole`` one has the page's width."""
    heading = tag("h2", tag("bdi", title))
    return tag("section", heading, tag("p", reading), joined(contents), class_="whole" * whole)


def some_of(shown: int, count: int, what: str) -> str:
    return f" These are {shown} of {count:,} {what}." if count > shown else ""
