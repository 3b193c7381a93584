"""What MkDocs needs besides its settings: pages from outside docs/, and docstrings as Markdown."""

import re
from pathlib import Path

import click
import griffe
from mkdocs.structure.files import File

from ftrl.cli import COMMANDS, commands

_OUTSIDE_DOCS = {"README.md": "index.md", "CHANGELOG.md": "CHANGELOG.md"}


def on_files(files, config):
    root = Path(config.docs_dir).parent
    for name, page in _OUTSIDE_DOCS.items():
        text = (root / name).read_text(encoding="utf-8")
        files.append(File.generated(config, page, content=text.replace("](docs/", "](")))
    for script in root.glob("examples/*.py"):
        text = f"# {script.name}\n\n```python\n{script.read_text(encoding='utf-8')}```\n"
        files.append(File.generated(config, f"examples/{script.stem}.md", content=text))
    return files


def on_page_markdown(markdown, **_):
    markdown = re.sub("<!-- help -->", lambda _: "\n".join(map(_help, COMMANDS)), markdown)
    return re.sub(r"\]\(\.\./(examples/\w+)\.py\)", r"](\1.md)", markdown)


def _help(name):
    command = commands.get_command(None, name)
    text = command.get_help(click.Context(command, info_name=f"ftrl {name}", terminal_width=80))
    return f"## ftrl {name}\n\n```text\n{text}\n```\n"


class Docstrings(griffe.Extension):
    def on_instance(self, *, obj, **_):
        """Show doctests as code."""
        if text := obj.docstring:
            text.value = re.sub(r"(?m)^>>> .*(\n.+)*", "```pycon\n\\g<0>\n```", text.value)

    def on_class_members(self, *, cls, **_):
        """List a record's fields, each with the comment at the end of its line."""
        fields = [
            f"    {name}: {field.lines[-1].partition('  # ')[2]}"
            for name, field in cls.members.items()
            if field.is_attribute and field.annotation and not (field.docstring or name[0] == "_")
        ]
        if fields and cls.docstring and "Attributes:" not in cls.docstring.value:
            cls.docstring.value += "\n\nAttributes:\n" + "\n".join(fields)
