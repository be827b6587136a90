"""Optional dependencies, and the error that says how to install them."""

from importlib.util import find_spec

from plait.errors import PlaitError

__all__ = ["MissingExtraError", "require_extra"]


class MissingExtraError(PlaitError, ImportError):
    """A feature needs packages that are not installed."""


def require_extra(extra: str, *modules: str) -> None:
    """Raise `MissingExtraError` unless each of the top-level `modules` can be imported.

    `extra` is the name of one of Plait's extras, or several with commas between them.
    """
    for module in modules:
        if find_spec(module) is None:
            raise missing_extra(extra, f"{module} is not installed")


def missing_extra(extra: str, reason: str) -> MissingExtraError:
    """The command names the extra's packages, so it works whether Plait came from a clone, a URL or a wheel."""
    from importlib.metadata import requires

    names, packages = extra.split(","), set()
    for line in requires("plait") or ():
        package, _, marker = line.partition(";")
        if marker.rpartition("==")[2].strip(" '\"") in names:
            packages.add(f'"{package.strip()}"')
    return MissingExtraError(
        f"This needs the '{extra}' extra ({reason}). Run: pip install {' '.join(sorted(packages))}"
    )
