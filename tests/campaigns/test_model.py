import pytest

from plait.campaigns.model.loading import load_model
from plait.errors import PlaitError


def test_a_missing_key_is_one_clear_line(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with pytest.raises(PlaitError, match="OPENAI_API_KEY"):
        load_model("openai:gpt-4o")
