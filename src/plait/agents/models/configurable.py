"""A chat model that each run chooses or tunes through its config."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Final, Literal, TypeAlias

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config

from plait.agents.models.binding import ChatModel, Settings, ToolSpec
from plait.errors import InvalidGraphError

_MOST_REMEMBERED: Final = 16
_RUN_KEYS: Final = ("__", "thread_id", "run_id", "checkpoint_")  # prefixes of what a run adds for itself

_Step: TypeAlias = Callable[[Any], ChatModel]


@dataclass(eq=False, repr=False)  # the defaults may hold a key
class ConfigurableModel(Runnable[LanguageModelInput, AIMessage]):
    """What `init_chat_model` returns if it has `configurable_fields`, or no model."""

    make: Callable[..., BaseChatModel]
    defaults: Settings
    fields: Collection[str] | Literal["any"]
    prefix: str
    steps: tuple[_Step, ...] = ()  # such as `bind_tools`, to be done once there is a model
    # Making a model makes an HTTP client, so the last few are kept.
    made: list[tuple[Settings, BaseChatModel]] = field(default_factory=list)

    def _settings_in(self, config: Mapping[str, Any]) -> dict[str, object]:
        given = {
            key.removeprefix(self.prefix): value
            for key, value in (config.get("configurable") or {}).items()
            if key.startswith(self.prefix) and not key.startswith(_RUN_KEYS)
        }
        return {name: value for name, value in given.items() if self.fields == "any" or name in self.fields}

    def model_for(self, config: RunnableConfig | None = None) -> ChatModel:
        settings = {**self.defaults, **self._settings_in(ensure_config(config))}
        if not settings.get("model"):
            raise InvalidGraphError(
                f'No model was named. Pass one in the config: {{"configurable": {{"{self.prefix}model": '
                '"provider:model"}}, or give init_chat_model a default.'
            )
        found = next((model for known, model in tuple(self.made) if known == settings), None)
        if found is None:
            found = self.make(**settings)
            self.made[:] = [(settings, found), *self.made[: _MOST_REMEMBERED - 1]]
        model: ChatModel = found
        for step in self.steps:
            model = step(model)
        return model

    def _then(self, step: _Step) -> ConfigurableModel:
        return replace(self, steps=(*self.steps, step))

    def bind_tools(self, tools: Sequence[ToolSpec], **options: object) -> ConfigurableModel:
        return self._then(lambda model: model.bind_tools(tools, **options))

    def with_structured_output(self, schema: object, **options: object) -> ConfigurableModel:
        return self._then(lambda model: model.with_structured_output(schema, **options))

    def with_config(self, config: RunnableConfig | None = None, **kwargs: Any) -> ConfigurableModel:
        given: dict[str, Any] = {**(config or {}), **kwargs}
        # As everywhere in langchain-core, a key that a config does not have counts as a configurable one.
        configurable = given.pop("configurable", None) or {}
        rest = {name: value for name, value in given.items() if name in RunnableConfig.__annotations__}
        loose = {name: value for name, value in given.items() if name not in rest}
        settings = self._settings_in({"configurable": {**loose, **configurable}})
        tuned = replace(self, defaults={**self.defaults, **settings})
        return tuned._then(lambda model: model.with_config(rest)) if rest else tuned

    def invoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        return self.model_for(config).invoke(input, config, **kwargs)

    async def ainvoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        return await self.model_for(config).ainvoke(input, config, **kwargs)

    def stream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[AIMessage]:
        return self.model_for(config).stream(input, config, **kwargs)

    def astream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[AIMessage]:
        return self.model_for(config).astream(input, config, **kwargs)

    def __getattr__(self, name: str) -> object:
        """Anything else, such as `profile`, is that of the model which the current run would use."""
        if name.startswith("__") or "defaults" not in vars(self):
            raise AttributeError(name)
        try:
            return getattr(self.model_for(), name)
        except InvalidGraphError as error:
            raise AttributeError(f"{name!r} belongs to a model. {error}") from None


def resolved(model: ChatModel) -> ChatModel:
    """The model that the current run has chosen, if `model` leaves the choice to the run."""
    return model.model_for() if type(model) is ConfigurableModel else model
