"""The agent that both servers load. Under `plait serve`, `langchain.agents` is Plait's."""

import asyncio

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk


class Talker(BaseChatModel):
    """Says 100 words in ten bursts, over 200 ms."""

    @property
    def _llm_type(self):
        return "talker"

    def _generate(self, *_, **__):
        raise NotImplementedError("It only streams.")

    async def _astream(self, *_, **__):
        for place in range(100):
            if place % 10 == 0:
                await asyncio.sleep(0.02)
            yield ChatGenerationChunk(message=AIMessageChunk("word "))


agent = create_agent(Talker(), [])
