"""What is public, listed, so that a change to it shows in a diff. Run this file as a script to rewrite the list."""

import inspect
from importlib import import_module
from pathlib import Path

import typer.main

PINNED = Path(__file__).with_name("public_surface.txt")
MODULES = """
    plait plait.agents plait.cache plait.callbacks plait.campaigns plait.campaigns.data plait.checkpoint plait.compat
    plait.errors plait.extras plait.middleware plait.reducers plait.server plait.server.pages plait.store
    plait.streams plait.telemetry plait.temporal plait.testing plait.types
"""
# Public classes inherit the engine's own members from these.
INTERNAL_BASES = {"Blueprint", "Program", "Storage"}
MADE_BY_PLAIT = {"Agent", "CompiledStateGraph", "FleetGraph", "ReducerReport"}
# What Plait's own packages ask of each other.
PLUMBING = """
    as_plait_call blocks choose handles_graph_events kind layers model_config owners read to_model_kwargs
    traces_middleware wrap_in
    channel connect finish_scheduled items_kept surroundings view wants
"""


def parameters(function):
    """Names, kinds and which are optional. Annotations print differently on each Python."""
    signature = inspect.signature(function)
    bare = [
        each.replace(annotation=each.empty, default=each.empty if each.default is each.empty else ...)
        for each in signature.parameters.values()
        if each.name not in ("self", "cls") and not each.name.startswith("_")
    ]
    return str(inspect.Signature(bare)).replace("=Ellipsis", "=")


def is_ours(item):
    return getattr(item, "__module__", "").startswith("plait")


def members(cls, listed):
    """Each is listed once, under the first public class that has it."""
    for base in cls.__mro__:
        if not is_ours(base) or base.__name__ in INTERNAL_BASES or base in listed:
            continue
        listed.add(base)
        inherited = {name for above in base.__mro__[1:] if is_ours(above) for name in vars(above)}
        for name in sorted({*vars(base), *inspect.get_annotations(base)} - inherited - {*PLUMBING.split()}):
            if not name.startswith("_"):
                member = getattr(cls, name, None)
                yield name + (parameters(member) if inspect.isroutine(member) and is_ours(member) else "")


def names():
    listed = set()
    for module in map(import_module, MODULES.split()):
        for name in sorted(module.__all__):
            item, path = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isclass(item) and is_ours(item):
                makers = [maker for maker in (item.__init__, item.__new__) if inspect.isfunction(maker)]
                is_called = makers and is_ours(makers[0]) and name not in MADE_BY_PLAIT
                yield path + (parameters(makers[0]) if is_called else "")
                yield from (f"{path}.{member}" for member in members(item, listed))
            else:
                yield path + (parameters(item) if inspect.isfunction(item) else "")


def commands(command, path):
    options = [
        each.opts[0].upper() if each.opts[0][0] != "-" else "/".join(each.opts) for each in command.params
    ]
    yield " ".join(["$", path, *options])
    for name, inner in sorted(getattr(command, "commands", {}).items()):
        yield from commands(inner, f"{path} {name}")


def surface():
    from plait.cli import app
    from plait.server.app import PUBLIC_API

    routes = sorted(f"{route.method} {route.path}" for route in PUBLIC_API)
    return list(dict.fromkeys([*names(), *commands(typer.main.get_command(app), "plait"), *routes]))


def test_the_public_surface_is_the_pinned_one():
    now, pinned = set(surface()), set(PINNED.read_text().splitlines())
    advice = (
        f"If that is meant, run {Path(__file__).name}, and give any break an upgrade step in CHANGELOG.md."
    )
    assert now == pinned, f"The public surface has changed. {advice}"


if __name__ == "__main__":
    PINNED.write_text("\n".join(surface()) + "\n")
