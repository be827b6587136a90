import os

import pytest

from plait.middleware import FilesystemFileSearchMiddleware, file_search
from plait.testing import tool_call
from tests.middleware.shop import agent_of, results, texts


@pytest.fixture
def root(tmp_path):
    files = {
        "root/a.py": "rope\ntar\r\nmore rope\n",
        "root/src/deep/b.ts": "Rope",
        "root/.env": "rope",
        "root/image.bin": "rope\0",
        "root-next-door/secret.py": "rope",
    }
    for age, (name, text) in enumerate(files.items()):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
        os.utime(tmp_path / name, (age, age))
    return tmp_path / "root"


def grep(root, pattern="rope", **args):
    return FilesystemFileSearchMiddleware(root_path=root).grep_search.invoke({"pattern": pattern, **args})


def glob(root, pattern, **args):
    return FilesystemFileSearchMiddleware(root_path=root).glob_search.invoke({"pattern": pattern, **args})


def test_an_agent_can_search(run, root):
    script = [tool_call("grep_search", pattern="tar$", output_mode="content"), "ok"]
    state = run(agent_of(script, FilesystemFileSearchMiddleware(root_path=root)))
    assert texts(results(state)) == ["/a.py:2:tar"]


def test_a_byte_order_mark_is_not_part_of_the_first_line(root):
    (root / "notes.txt").write_text("anchor", encoding="utf-8-sig")
    assert grep(root, "^anchor", output_mode="content") == "/notes.txt:1:anchor"


def test_globs(root):
    assert glob(root, "*.{py,ts}") == "/a.py"
    assert glob(root, "**/*.{py,ts}") == "/src/deep/b.ts\n/a.py"
    assert glob(root, "*/b.??", path="/src") == "/src/deep/b.ts"


def test_grep(root):
    assert grep(root) == "/a.py"
    assert grep(root, "(?i)rope", output_mode="count") == "/a.py:2\n/src/deep/b.ts:1"
    assert grep(root, "(?i)rope", include="*.ts") == grep(root, "R", path="src/deep/b.ts") == "/src/deep/b.ts"
    with_hidden = FilesystemFileSearchMiddleware(root_path=root, use_ripgrep=False)
    assert with_hidden.grep_search.invoke({"pattern": "rope"}) == "/.env\n/a.py"


def test_nothing_outside_the_root_is_found(root):
    outside = root.with_name("root-next-door")
    (root / "door").symlink_to(outside)
    (root / "leak.py").symlink_to(outside / "secret.py")
    (root / "loop").symlink_to(root / "loop")
    (root / "alias.py").symlink_to(root / "a.py")
    assert sorted(glob(root, "**/*.py").split()) == grep(root).split() == ["/a.py", "/alias.py"]
    for path in ("..", "/../root-next-door", str(outside), "door", "leak.py", "loop", "a\0"):
        assert (glob(root, "*", path=path), grep(root, path=path)) == ("No files found", "No matches found")
    for pattern in ("../*/secret.py", "door/*", str(outside / "*")):
        assert glob(root, pattern) == "No files found"


@pytest.mark.timeout(20)
def test_nothing_hangs_a_search(root):
    (root / "long.txt").write_text("a" * 100_000 + "!")
    os.mkfifo(root / "pipe")
    assert grep(root, "^(a+)+$") == grep(root, path="pipe") == "No matches found"
    assert glob(root, "**/" * 300 + "x") == "No files found"
    assert glob(root, "{a,b}" * 100) == "Invalid glob pattern"
    assert grep(root, include="*.{py") == "Invalid include pattern"
    for pattern in ("[", "(?=a)", "((a{1000}){1000}){1000}", "a" * 2000):
        assert grep(root, pattern).startswith("Invalid regex pattern")


def test_a_result_that_is_cut_short_says_so(root, monkeypatch):
    with (root / "huge.log").open("wb") as file:
        file.truncate(2**32)
    assert grep(root) == "/a.py\n(Files over 10 MB were not searched.)"
    monkeypatch.setattr(file_search, "MAX_RESULTS", 1)
    assert grep(root, output_mode="content").startswith("/a.py:1:rope\n(Only the first 1 ")
    monkeypatch.setattr(file_search, "MAX_SECONDS", -1)
    assert "Stopped after" in grep(root)
