"""The fixtures were written once, by `shop.write_threads`. Every release must replay them: never write them again."""

import json
import shutil
from pathlib import Path

import pytest

from plait.checkpoint import SqliteSaver
from plait.replay.files import RecordingFileError
from plait.replay.recording import read_thread
from plait.replay.redaction import UnknownPrivacyError, without_private
from plait.replay.session import Options
from plait.replay.threads import replay_recording
from plait.testing import replay
from tests.replay import shop
from tests.replay.shop import assert_same, assert_says

HERE = Path(__file__).parent
EXPORT = HERE / "export-1.json"


def stored(name, thread, folder):
    with SqliteSaver(shutil.copy(HERE / name, folder)) as saver:
        return read_thread(saver, thread)


@pytest.mark.parametrize("name", ["format-1.sqlite", "format-2.sqlite"])
def test_stored_threads_replay(name, tmp_path):
    def replayed(thread, graph, **options):
        return replay_recording(stored(name, thread, tmp_path), graph, Options(**options))

    for mode in ("batched", "per_call"):
        assert_same(replayed(mode, shop.reviewed(mode)))
        assert replayed(mode, shop.unreviewed).verdict == "differs"
    assert_same(replayed("shipped", shop.shipping()))
    assert_same(replayed("accepted", shop.tickets))
    assert_says(replayed("accepted", shop.lenient), "differs", "review")
    report = replayed("accepted", shop.tickets, live=["review"])
    if name == "format-1.sqlite":
        assert_says(report, "incomplete", "does not hold the answer")
    else:
        assert_same(report)


def test_format_1_does_not_say_what_is_private(tmp_path):
    recording = stored("format-1.sqlite", "batched", tmp_path)
    with pytest.raises(UnknownPrivacyError, match="--graph"):
        without_private(recording)
    assert "reviewed_edits" in without_private(recording, shop.support).left_out[""]


def test_an_export_is_a_test():
    assert replay(EXPORT, shop.support).steps == 6
    with pytest.raises(AssertionError, match=r"(?s)export-1\.json.*differs at step 1 \(model\)"):
        replay(EXPORT, shop.unreviewed)


def test_a_model_string_needs_no_key(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    assert replay(EXPORT, "tests.replay.shop:by_name").verdict == "same"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_may_be_saved_again_on_windows(encoding, tmp_path):
    (tmp_path / "t.json").write_text(EXPORT.read_text("utf-8"), encoding, newline="\r\n")
    assert replay(tmp_path / "t.json", shop.support).verdict == "same"


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda file: {**file, "version": 2}, "Upgrade Plait"),
        (lambda file: [file], "not an exported thread"),
        (lambda file: {**file, "steps": []}, "damaged"),
        (lambda file: {**file, "steps": file["steps"][1:]}, "not listed above it"),
        (lambda file: {**file, "steps": [{**file["steps"][0], "step": "one"}]}, r"steps\[0\]\.step"),
    ],
)
def test_a_damaged_file_is_refused(damage, words, tmp_path):
    (tmp_path / "t.json").write_text(json.dumps(damage(json.loads(EXPORT.read_bytes()))))
    with pytest.raises(RecordingFileError, match=words):
        replay(tmp_path / "t.json", shop.support)


def test_format_1_cannot_tell_a_hidden_command_from_a_removed_edge(tmp_path):
    builder = shop.shipping().builder
    plan = builder.nodes["plan"].action
    builder.nodes["plan"].action = lambda state: plan(state)
    report = replay_recording(stored("format-1.sqlite", "shipped", tmp_path), builder.compile(), Options())
    assert_says(report, "incomplete", "which targets a node named")
