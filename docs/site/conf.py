"""Sphinx's settings for `make docs`. The site is the README, the pages that it lists, and the API reference."""

import re
import sys
from pathlib import Path

from sphinx.application import Sphinx

HERE = Path(__file__).parent
sys.path[:0] = [str(HERE), str(HERE.parents[1])]

project = html_title = "Plait"
extensions = ["myst_parser", "sphinx.ext.autodoc", "reference"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "NOTICE.md", "docs/*.md", "docs/api/*.rst"]

myst_heading_anchors = 4
default_role = "literal"  # docstrings use backticks as Markdown does
add_module_names = False
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
maximum_signature_line_length = 90
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_extra_path = ["index.html"]
html_show_copyright = html_show_sourcelink = html_copy_source = False
html_theme_options = {"top_of_page_buttons": []}


def add_contents(app: Sphinx, page: str, source: list[str]) -> None:
    """The sidebar has the README's own tables of pages, each under its heading."""
    if page != root_doc:
        return
    manual = source[0].partition("\n## The manual\n")[2]
    for section in manual.split("\n### ")[1:]:
        heading = section.partition("\n")[0]
        pages = "\n".join(re.findall(r"^\| \[.*?\]\((\S+)\.md\)", section, re.MULTILINE))
        source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {heading}\n{pages}\n```\n"


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_contents)
