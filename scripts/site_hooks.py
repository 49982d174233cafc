"""MkDocs hooks: the pages read well in the repository, and these make a site of them.

The README and the changelog become pages, other files that a page links to are copied in, and the
two references are filled in from the docstrings and from `--help`.
"""

import re
from importlib import import_module
from pathlib import Path

import click
from mkdocs.structure.files import File

import regimelens
from regimelens._cli import main

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
OUTSIDE_PAGES = {ROOT / "README.md": "index.md", ROOT / "CHANGELOG.md": "changelog.md"}
LINK = re.compile(r"(?<=\]\()(?!https?:)[^)#]+")
MODULES = ["layouts", "plot", "shapley", "sql"]
LEADING_NAMES = ["summarize", "Summary", "periods", "report", "diagnose", "Diagnosis", "History"]


def place_in_site(path):
    """Where a file of the repository lies in the site."""
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    return OUTSIDE_PAGES.get(path, f"files/{path.name}")


def api_reference():
    """A directive of mkdocstrings for each public name."""
    others = sorted(set(regimelens.__all__) - {*LEADING_NAMES, *MODULES}, key=str.lower)
    parts = [f"::: regimelens.{name}" for name in LEADING_NAMES + others]
    for module in MODULES:
        # The names that a module loads on first use cannot be read off its source.
        members = import_module(f"regimelens.{module}").__all__
        parts.append(f"::: regimelens.{module}\n    options:\n      members: []")
        parts += [
            f"::: regimelens.{module}.{name}\n    options:\n      heading_level: 4"
            for name in members
        ]
    return "\n\n".join(parts)


def command_reference():
    """The help of the program and of each command."""
    program = click.Context(main, info_name="regimelens", terminal_width=92)
    parts = [f"```text\n{main.get_help(program)}\n```"]
    for name in main.list_commands(program):
        command = main.commands[name]
        context = click.Context(command, parent=program, info_name=name)
        parts.append(f"### {name}\n\n```text\n{command.get_help(context)}\n```")
    return "\n\n".join(parts)


def on_files(files, config):
    """Add the pages and the linked files that lie outside docs/."""
    outside = set(OUTSIDE_PAGES)
    for page in [*OUTSIDE_PAGES, *DOCS.glob("*.md")]:
        linked = {(page.parent / link).resolve() for link in LINK.findall(page.read_text("utf-8"))}
        outside |= {path for path in linked if path.is_file() and not path.is_relative_to(DOCS)}
    for path in sorted(outside):
        files.append(File.generated(config, place_in_site(path), abs_src_path=str(path)))
    return files


def on_page_markdown(markdown, page, **_):
    """Point the links at the site's own files, and fill in the references."""
    folder = Path(page.file.abs_src_path).parent
    markdown = LINK.sub(lambda link: place_in_site((folder / link[0]).resolve()), markdown)
    for marker, reference in (
        ("<!-- api -->", api_reference),
        ("<!-- commands -->", command_reference),
    ):
        if marker in markdown:
            markdown = markdown.replace(marker, reference())
    return markdown
