"""Pausing for an answer.

A paused node runs again from its start. Each question has an id made from its task and its place
among that task's questions, so an answer can only ever reach the question it was given for.
"""

from __future__ import annotations

from typing import Any

from plait.engine.context import CURRENT, TaskContext, current_task
from plait.engine.ids import digest
from plait.engine.outcomes import NOTHING
from plait.errors import GraphInterrupt, mark_invalid_resume
from plait.types import Interrupt


def interrupt(value: object, *, response_schema: Any = None) -> Any:
    """Pause the run and show `value` to its caller. Returns what `Command(resume=...)` answers.

    `response_schema` describes the answer. A Pydantic model, TypedDict or data class also checks it:
    an answer that does not fit raises `ValidationError`, and the question stays open.

    The graph needs a checkpointer. The node runs again from its start when it is resumed, so put side effects
    after this call, or in a `task`.

    >>> from plait import START, Command, StateGraph, interrupt
    >>> from plait.checkpoint import InMemorySaver
    >>> builder = StateGraph(dict).add_node("ask", lambda state: {"colour": interrupt("Which colour?")})
    >>> graph = builder.add_edge(START, "ask").compile(InMemorySaver())
    >>> thread = {"configurable": {"thread_id": "1"}}
    >>> graph.invoke({}, thread)["__interrupt__"][0].value
    'Which colour?'
    >>> graph.invoke(Command(resume="red"), thread)
    {'colour': 'red'}
    """
    task = current_task("interrupt()")
    question = digest(task.id, task.questions)
    task.questions += 1
    answer = checked = _answer_to(task, question)

    adapter = None
    if response_schema is not None and not isinstance(response_schema, dict):
        from pydantic import TypeAdapter

        adapter = TypeAdapter(response_schema)
    if answer is NOTHING:
        schema = adapter.json_schema() if adapter else response_schema
        raise GraphInterrupt([Interrupt(value, question, schema)])
    if adapter:
        try:
            checked = adapter.validate_python(answer)
        except ValueError as error:
            mark_invalid_resume(error)
            raise

    task.note(question, answer)
    for waiting in task.lineage():
        waiting.is_personal = True
    return checked


def question_as_shown() -> object:
    """What the next `interrupt()` of this task showed when it paused, or None if it has not been asked yet.

    An answer is for the question that its giver saw. Code that has changed since would now ask another.
    """
    if (task := CURRENT.get()) is None or not (task.interrupts or task.answers):
        return None
    question = digest(task.id, task.questions)
    for pending in task.interrupts:
        if pending.id == question:
            task.note(f"{question} shown", pending.value)  # a later question will take its place there
    return task.noted(f"{question} shown")


def _answer_to(task: TaskContext, question: str) -> object:
    given = task.run.answers
    if given and question in given.by_id:
        return given.by_id[question]
    if task.answers and question in task.answers:
        return task.answers[question]
    if given and given.unaddressed:
        return given.unaddressed.pop()
    return NOTHING
