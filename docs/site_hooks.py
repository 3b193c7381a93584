"""What MkDocs needs besides its settings: pages from outside docs/, and doctests shown as code."""

import re
from pathlib import Path

import griffe
from mkdocs.structure.files import File

_OUTSIDE_DOCS = {"README.md": "index.md", "CHANGELOG.md": "CHANGELOG.md"}


def on_files(files, config):
    for name, page in _OUTSIDE_DOCS.items():
        text = (Path(config.docs_dir).parent / name).read_text(encoding="utf-8")
        files.append(File.generated(config, page, content=text.replace("](docs/", "](")))
    for script in Path(config.docs_dir).parent.glob("examples/*.py"):
        text = f"# {script.name}\n\n```python\n{script.read_text(encoding='utf-8')}```\n"
        files.append(File.generated(config, f"examples/{script.stem}.md", content=text))
    return files


def on_page_markdown(markdown, **_):
    return re.sub(r"\]\(\.\./(examples/\w+)\.py\)", r"](\1.md)", markdown)


class FenceDoctests(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if text := obj.docstring:
            text.value = re.sub(r"(?m)^>>> .*(\n.+)*", "```pycon\n\\g<0>\n```", text.value)
