"""The deliberate differences that random programs can meet. Each is named by its row in docs/migrating.md."""

from enum import Enum


class Rule(Enum):
    UNDECLARED_IS_DROPPED = "Update to an undeclared field"
    OVERWRITE_NEEDS_NO_REDUCER = "`Overwrite` for a field without a reducer"
    NO_WRITES = "Run in which no field is written"
    DEFERRED_WAITS = "Deferred node while `Send`s are pending, or when an edit makes other nodes due"
    NEXT_IN_ORDER_OF_UPDATES = "Order of `next` and `tasks`"
    FAILED_STEP_STREAMS_LESS = "Stream of a step that fails"
    SUBGRAPH_WRITES = "Subgraph shares a field with its parent"
    HANDOFF_SIBLINGS = "Tasks run beside a `Command.PARENT`"
    CONFLICT_BEFORE_PAUSE = "Finished tasks of an unfinished step have conflicting writes"
    ANSWER_IS_USED_ONCE = "Resuming with `None` after `Command(resume=value)`"
    ANSWERED_IS_NOT_PENDING = "Subgraph is edited, or reaches a breakpoint after its question was answered"
    NEW_ANSWER_REPLACES = "New answer for a task that failed after its question"
    TURN_KEEPS_FINISHED = "New input on a paused thread"
    TURN_DROPS_WAITING = "New input while a deferred node is waiting"
    COMMAND_JOINS_THE_STEP = "`Command(update=..., goto=...)` as input"
    EDIT_KEEPS_FINISHED = "`update_state` in a step that is half done"
    EDIT_COMPLETES_ONE_NODE = "`update_state` as a node that is due"
    EDIT_AS_LAST_WRITER = "`update_state` without `as_node`, after a `Send` or a join"
