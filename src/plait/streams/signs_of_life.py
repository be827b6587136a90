"""What puts off an idle timeout, besides heartbeats. Loaded only for a node that has one."""

from langchain_core.callbacks import BaseCallbackHandler

from plait.engine.context import TaskContext


class SignsOfLife(BaseCallbackHandler):
    """Counts every callback under a task as a heartbeat."""

    run_inline = True

    def __init__(self, task: TaskContext) -> None:
        self._task = task

    def _beat(self, *_: object, **__: object) -> None:
        self._task.heartbeat()

    on_chat_model_start = on_llm_start = on_llm_new_token = on_llm_end = _beat
    on_chain_start = on_chain_end = on_tool_start = on_tool_end = _beat
    on_retriever_start = on_retriever_end = on_custom_event = _beat
