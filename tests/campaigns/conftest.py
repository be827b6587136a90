import shutil

import pytest

from plait.campaigns.data import open_workspace, write_sample
from tests.campaigns.tables import write_table


@pytest.fixture(scope="session")
def import_tables(tmp_path_factory):
    """Imports tables of rows into a home, each as its own file. Tests that want the same ones get copies."""
    made = {}

    def import_tables(home, tables):
        paths = [write_table(home / f"report{n}.csv", table) for n, table in enumerate(tables, 1)]
        workspace = open_workspace(home)
        if workspace.imports():
            workspace.import_files(paths)
            return workspace
        key = tuple(path.read_bytes() for path in paths)
        if key not in made:
            original = open_workspace(tmp_path_factory.mktemp("imported"))
            original.import_files(paths)
            made[key] = original.folder
        shutil.copytree(made[key], workspace.folder, dirs_exist_ok=True)
        return workspace

    return import_tables


@pytest.fixture
def analyst_of(tmp_path, import_tables):
    """Makes an analyst over tables of rows, each imported as its own file."""
    from plait.campaigns import Analyst

    def make(*tables, **options):
        return Analyst(import_tables(tmp_path, tables), **options)

    return make


@pytest.fixture(scope="session")
def sample_workspace(tmp_path_factory):
    home = tmp_path_factory.mktemp("sample")
    workspace = open_workspace(home)
    workspace.import_files(write_sample(home).files)
    return workspace


@pytest.fixture
def analyst(sample_workspace):
    """An analyst over the sample account, with a memory of its own."""
    from plait.campaigns import Analyst

    return Analyst(sample_workspace)
