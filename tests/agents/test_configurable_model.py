from plait.agents.models.configurable import ConfigurableModel
from plait.testing import ScriptedModel


def test_with_config_takes_settings_at_the_top_of_the_config_too():
    def make(**settings):
        return ScriptedModel([repr(sorted(settings.items()))])

    model = ConfigurableModel(make, {}, ("model", "max_tokens"), "")
    tuned = model.with_config(
        {"model": "small", "other": 1, "tags": ["t"], "configurable": {"max_tokens": 5}}
    )
    assert tuned.invoke("Hi").text == "[('max_tokens', 5), ('model', 'small')]"
    assert tuned.model_for().config == {"tags": ["t"]}
