"""A Sphinx extension that writes a page for each public module, and warns of any name without a docstring."""

import inspect
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from textwrap import indent
from types import ModuleType

from sphinx.application import Sphinx
from sphinx.pycode import ModuleAnalyzer
from sphinx.util.logging import getLogger

from tests.project.test_surface import MODULES, is_ours, members

PAGES = Path(__file__).parents[1] / "api"


def report_missing(name: str) -> None:
    getLogger(__name__).warning("%s is public and has no docstring", name)


def docstring_of_value(name: str, value: object) -> str:
    """A constant's docstring follows its assignment, in whichever module that is."""
    for module_name, module in list(sys.modules.items()):
        is_here = module_name.startswith("plait") and vars(module).get(name) is value
        if is_here and (lines := ModuleAnalyzer.for_module(module_name).find_attr_docs().get(("", name))):
            return "\n".join(lines)
    report_missing(name)
    return ""


def code_of(cls: type, name: str) -> object:
    """The function behind a method or a property. None for a field, even if its default is a function."""
    if any(name in inspect.get_annotations(base) for base in cls.__mro__):
        return None
    member = getattr(cls, name)
    code = getattr(member, "fget", None) or getattr(member, "func", member)
    return code if inspect.isroutine(code) else None


def own_members(cls: type, public_classes: set[type]) -> Iterator[str]:
    """Those that neither another public class nor langchain-core's own reference explains."""
    foreign_bases = [base for base in cls.__mro__ if not is_ours(base)]
    for line in members(cls, public_classes - {cls}):
        name = line.partition("(")[0]
        if code := code_of(cls, name):
            if not is_ours(code) or (not code.__doc__ and any(hasattr(base, name) for base in foreign_bases)):
                continue
            if not inspect.getdoc(getattr(cls, name)):
                report_missing(f"{cls.__name__}.{name}")
        yield name


def entry(name: str, item: object, public_classes: set[type]) -> str:
    if not (inspect.isclass(item) or inspect.isfunction(item)):
        return f".. py:data:: {name}\n\n{indent(docstring_of_value(name, item), '   ')}\n"
    if not item.__doc__ or item.__doc__.startswith(f"{name}("):  # data classes make up such a one
        report_missing(name)
    if not inspect.isclass(item):
        return f".. autofunction:: {name}\n"
    options = [":show-inheritance:"] if public_classes & set(item.__bases__) else []
    names = list(own_members(item, public_classes))
    if indexed := [each for each in names if each != "type"]:
        options += [f":members: {', '.join(indexed)}", ":undoc-members:"]
    if "type" in names:  # or each `type[...]` in a signature would link to this field
        options += ["", ".. py:attribute:: type", "   :no-index:"]
    return "\n   ".join([f".. autoclass:: {name}", *options]) + "\n"


def exports(module: ModuleType) -> dict[str, object]:
    return {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}


def write_pages(app: Sphinx) -> None:
    modules = {module: exports(module) for module in map(import_module, MODULES.split())}
    public_classes = {item for items in modules.values() for item in items.values() if inspect.isclass(item)}
    PAGES.mkdir(exist_ok=True)
    for module, items in modules.items():
        title, summary = module.__name__, str(module.__doc__).partition("\n")[0]
        parts = [f"{title}\n{'=' * len(title)}\n", f".. py:module:: {title}\n", f"{summary}\n"]
        for name, item in items.items():
            home = next(other for other in modules if modules[other].get(name) is item)
            if home is module:
                parts.append(entry(name, item, public_classes))
            else:
                parts.append(
                    f".. py:data:: {name}\n   :no-index:\n\n   See :py:obj:`{home.__name__}.{name}`.\n"
                )
        (PAGES / f"{title}.rst").write_text("\n".join(parts))


def list_pages(app: Sphinx, page: str, source: list[str]) -> None:
    if page == "docs/reference":
        pages = "\n".join(f"api/{name}" for name in MODULES.split())
        source[0] += f"\n```{{toctree}}\n:maxdepth: 1\n{pages}\n```\n"


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", write_pages)
    app.connect("source-read", list_pages)
