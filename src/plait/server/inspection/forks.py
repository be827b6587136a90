"""Starting a new branch from a step, with some of its values changed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from msgspec import Struct
from starlette.exceptions import HTTPException

from plait.checkpoint.records import Finished, Record
from plait.drivers import loop_driver
from plait.engine.editing import commit_changes
from plait.engine.evidence import CHOSE
from plait.engine.layout import ROOT
from plait.engine.revising import revise
from plait.engine.settings import RunOptions
from plait.errors import PlaitError
from plait.graph.config import read_config
from plait.graph.json_schema import model_for
from plait.graph.references import may_steer
from plait.graph.specs import BuiltProgram
from plait.server.encoding import describe_error, safe_message
from plait.server.inspection.edits import edited
from plait.server.inspection.steps import Line
from plait.types import Config


class ForkForm(Struct):
    values: dict[str, object]  # of the fields that a client may set
    fields: dict[str, object]  # the JSON schema of each, including those that have no value yet
    definitions: object
    nodes: list[str]
    next: list[str]
    self_routing: list[str]  # the nodes of the step whose own code chose what is next


def fork_form(line: Line, record: Record) -> ForkForm:
    graph = line.level.graph
    assert graph
    specs = graph.plan.layout.specs
    names = [name for name, spec in specs.items() if spec.in_input and line.level.shows(name)]
    schema: dict[str, dict[str, object]] = {}
    if ROOT not in names:
        with suppress(TypeError, ValueError, NameError):  # a type that JSON Schema cannot express
            schema = model_for(graph.builder.state_schema, names).model_json_schema()
    return ForkForm(
        {name: value for name, value in line.values(record).items() if name in names},
        {name: schema.get("properties", {}).get(name, {}) for name in names},
        schema.get("$defs", {}),
        list(graph.builder.nodes),
        record.next_nodes,
        list(dict.fromkeys(task.node for task in record.finished if _routes_itself(graph, task))),
    )


def _routes_itself(graph: BuiltProgram, task: Finished) -> bool:
    """A choice to end the run is not stored, so a node with no edge to say so is taken to have made it."""
    spec, edges = graph.builder.nodes.get(task.node), graph.builder.links()
    if spec is None or CHOSE in task.notes:
        return spec is not None
    has_edges = task.node in graph.builder.branches or any(
        edge.source == task.node and not edge.conditional for edge in edges
    )
    return not (has_edges or spec.steer) and may_steer(spec.action)


def restored(line: Line, record: Record, given: Mapping[str, object]) -> dict[str, object]:
    """The fields that a client has edited, each with the types that it had at `record`."""
    values, result = line.values(record), {}
    for name, value in given.items():
        try:
            result[name] = edited(values.get(name), value)
        except (TypeError, ValueError, NotImplementedError) as error:
            raise HTTPException(
                422, f"The new value of {name!r} does not fit: {safe_message(str(error))}"
            ) from None
    return result


async def commit_fork(
    graph: BuiltProgram,
    config: Config,
    context: object,
    values: Mapping[str, object],
    goto: Sequence[str] | None,
) -> Record:
    """Add the first checkpoint of the new branch, after the one that `config` names. No node runs."""
    settings, options = read_config(graph, config)[0], RunOptions[object](context=context)
    change = partial(revise, values=values, goto=goto)
    try:
        return await commit_changes(graph, settings, options, None, loop_driver(), [change])
    except PlaitError:
        raise
    except Exception as error:  # from a router or the state's class, about the client's values
        raise HTTPException(422, "{error}: {message}".format_map(describe_error(error))) from None
