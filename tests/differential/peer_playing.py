"""The actions for LangGraph: the same ones, with Plait's rules spelled out in LangGraph's own terms.

Some rules take extra calls of `update_state`. The checkpoints that those make are kept out of sight.
"""

from collections import Counter
from itertools import starmap

from langgraph.errors import InvalidUpdateError
from langgraph.types import Command, Overwrite, Send

from tests.differential.building import Broken, visible
from tests.differential.peer_building import BUSY, CARRIED_OVER, LEDGER, SHOWN
from tests.differential.playing import THREAD, Player
from tests.differential.programs import END, START, Edge
from tests.differential.rules import Rule


def _id(config):
    return config["configurable"]["checkpoint_id"]


def _successors(graph, name):
    return [edge.target for edge in graph.edges if isinstance(edge, Edge) and edge.sources == (name,)]


class PeerPlayer(Player):
    def __init__(self, program, builder):
        super().__init__(program, builder)
        self.hidden = set()  # checkpoint ids
        self.waiting = {}  # by checkpoint id, the targets of complete joins that an edit has named directly
        self.withdrawn = set()  # the questions that were answered, and those of edited subgraphs
        self.just_answered = set()  # since the last run that did not fail
        self.before_command = {}  # by checkpoint id, its values before a command was given there
        self.edited_as = {}  # by checkpoint id

    def follows(self, rule):
        return rule in self.builder.rules

    # What is seen

    def history(self):
        return [
            state._replace(values=self.before_command.get(_id(state.config), state.values))
            for state in super().history()
            if _id(state.config) not in self.hidden
        ]

    def tasks(self, state):
        tasks = [task for task in state.tasks if task.name != BUSY]
        if self.follows(Rule.NEXT_IN_ORDER_OF_UPDATES):
            tasks.sort(key=lambda task: (isinstance(task.path[1], int), task.path[1]))
        return tasks

    def next(self, state):
        return [task.name for task in self.tasks(state)]

    def due(self, state):
        """LangGraph's `next` has only names, so its tasks are needed to put them in order."""
        tasks = self.tasks(state)
        names = Counter(state.next) - Counter(
            task.name for task in tasks if task.id in self.builder.carried_over
        )
        del names[BUSY]
        unfinished = [
            task.name for task in [each for each in tasks if each.id not in self.builder.named] or tasks
        ]
        return unfinished if not names or names == Counter(unfinished) else list(state.next)

    def questions(self, state):
        """The question that a task was answered just before it failed can be answered again."""
        if not self.follows(Rule.ANSWERED_IS_NOT_PENDING):
            return state.interrupts
        return [
            item
            for task in state.tasks
            for item in task.interrupts
            if item in state.interrupts
            if (item.id, item.value) not in self.withdrawn - (self.just_answered if task.error else set())
        ]

    def streams(self, parts):
        """Without the parts that only hidden nodes and fields have caused."""
        kept, updates = [], []
        for mode, data in parts:
            if BUSY in data:
                continue
            if mode == "updates" and {SHOWN: CARRIED_OVER} in data.values():
                data = data | {"__metadata__": {"cached": True}}
            if mode == "updates" and "__interrupt__" not in data:
                updates += [update for name, update in data.items() if update and name != "__metadata__"]
            elif "__interrupt__" not in data:
                is_hidden, updates = updates and not any(map(visible, updates)), []
                if is_hidden:
                    continue
            kept.append((mode, data))
        return super().streams(kept)

    def shown_update(self, name, update):
        if isinstance(update, dict) and name != "__metadata__":
            update = None if update == {SHOWN: CARRIED_OVER} else update.get(SHOWN, visible(update))
        return super().shown_update(name, update)

    # What is done

    def answers(self, only, by_id):
        answers = super().answers(only, by_id or self.follows(Rule.ANSWER_IS_USED_ONCE))
        if not isinstance(answers, dict):
            return answers
        asked = {each.id: (each.id, each.value) for each in self.state().interrupts if each.id in answers}
        if self.follows(Rule.NEW_ANSWER_REPLACES):
            # A second answer equals the first, so leaving it out has the effect of replacing that.
            answers = {key: answer for key, answer in answers.items() if asked[key] not in self.withdrawn}
        self.withdrawn |= set(asked.values())
        self.just_answered |= set(asked.values())
        return answers or None

    def run(self, given, config, seen):
        self.builder.paused.clear()
        self.builder.failed.clear()
        try:
            super().run(given, config, seen)
        except Broken:
            if self.follows(Rule.FAILED_STEP_STREAMS_LESS) and self.program.streams:
                empty = {f"{name}: {{}}" for name in self.builder.failed}
                *earlier, last = seen["updates stream"] or [[]]
                last = [update for update in last if update not in empty]
                seen["updates stream"] = [*earlier, last] if last else earlier
                seen["pauses in streams"] = []
            raise
        self.just_answered.clear()
        if self.follows(Rule.CONFLICT_BEFORE_PAUSE) and any(
            starmap(self.builder.has_conflict, self.builder.paused)
        ):
            raise InvalidUpdateError

    def turn(self, values, seen):
        graph, state = self.program.graph, self.state()
        if self.follows(Rule.TURN_KEEPS_FINISHED) and self.questions(state):
            self.hidden_edit(state.config, self.replacing(graph, state.values), BUSY)
        if self.follows(Rule.TURN_DROPS_WAITING) and state.tasks:
            self.clear(self.hidden_edit(self.state().config, None, BUSY))
        super().turn(values, seen)

    def steer(self, update, goto, resume, seen):
        graph, state = self.program.graph, self.state()
        due = [self.target_of(task, state) for task in state.tasks]
        if not self.follows(Rule.COMMAND_JOINS_THE_STEP):
            super().steer(update, goto, resume, seen)
        elif resume or self.has_begun(state):
            self.before_command.setdefault(_id(state.config), self.graph.get_state(state.config).values)
            # A Send in a command would replace those that are due, so they are given again.
            sends = [target for target in due if isinstance(target, Send)]
            super().steer(update, goto and self.builder.goto(graph, sends + goto), resume, seen)
        else:
            config = self.add_to_step(state, update, goto)
            if due:
                self.hidden.add(_id(config))
            self.run(None, THREAD, seen)

    def replay(self, state, seen):
        if _id(state.config) in self.before_command:  # LangGraph would obey that command again
            self.add_to_step(state, None, [])
            self.run(None, THREAD, seen)
        else:
            super().replay(state, seen)

    def add_to_step(self, state, update, goto):
        """A new checkpoint at which the same tasks are due, and those of `goto`."""
        graph, due = self.program.graph, [self.target_of(task, state) for task in state.tasks]
        deferred = [node.name for node in graph.nodes if node.defer and node.name in due]  # they stay due
        goto = self.builder.goto(graph, [target for target in due + goto if target not in deferred])
        return self.update_state(state.config, Command(update=update, goto=goto), BUSY)

    def hidden_edit(self, config, values, as_node):
        config = self.update_state(config, values, as_node)
        self.hidden.add(_id(config))
        return config

    def clear(self, config):
        """Leave nothing due and no deferred node waiting. Returns the new config, and the nodes that were."""
        cleared = []
        while due := self.graph.get_state(config).next:
            cleared += due
            config = self.hidden_edit(config, None, END)
        return config, cleared

    def edit(self, graph, state, config, values, as_node, *, is_latest):
        if as_node is None and self.follows(Rule.EDIT_AS_LAST_WRITER):
            as_node = self.last_writer(state)
        values = self.builder.recorded(values, graph) or None
        finished = [task for task in state.tasks if is_latest and task.id in self.builder.named]
        is_due = any(task.name == as_node and task not in finished for task in state.tasks)
        may_defer = state.tasks and any(node.defer for node in graph.nodes)
        if (
            (finished and self.follows(Rule.EDIT_KEEPS_FINISHED))
            or (is_due and self.follows(Rule.EDIT_COMPLETES_ONE_NODE))
            or (may_defer and self.follows(Rule.DEFERRED_WAITS))
            or self.waiting.get(_id(state.config))
            or _id(state.config) in self.before_command
        ):
            config = self.edit_open_step(graph, state, finished, values, as_node)
        else:
            config = self.update_state(config, values, as_node)
        self.edited_as[_id(config)] = as_node
        if config["configurable"].get("checkpoint_ns"):
            self.withdrawn |= {(item.id, item.value) for item in state.interrupts}
            self.just_answered -= {(item.id, item.value) for item in state.interrupts}

    def edit_open_step(self, graph, state, finished, values, writer):
        """LangGraph still does the reducing, the routing and the joining. Here it is told what stays due."""
        due = [task for task in state.tasks if task not in finished]
        completed = [task for task in due if task.name == writer]
        ran = {task.name for task in completed + finished if self.target_of(task, state) == task.name}
        deferred = {node.name for node in graph.nodes if node.defer}
        arriving = {writer, *(task.name for task in finished)}
        joins = [edge for edge in graph.edges if isinstance(edge, Edge) and edge.sources[1:]]

        # An edit that leads nowhere leaves only complete joins and deferred nodes.
        config = self.hidden_edit(state.config, self.replacing(graph, state.values), BUSY)
        waiting = self.waiting.get(_id(state.config), [])
        if any(join.target in ran and arriving & set(join.sources) for join in joins):
            # Those arrivals are for the join's next round, so this one must be cleared away first.
            config, cleared = self.clear(config)
            waiting, ran = [name for name in waiting + cleared if name not in ran], set()

        self.builder.named[""] = []
        edited = self.hidden_edit(config, values, writer)
        if any(join.target in waiting and writer in join.sources for join in joins):
            edited = self.hidden_edit(
                config, values, BUSY
            )  # that join is complete, so this is no new arrival
        config = edited
        goto = self.builder.named.pop("") + _successors(graph, writer)
        again = [] if completed else [task for task in finished if self.target_of(task, state) in goto]
        if completed:
            goto = [self.target_of(task, state) for task in due if task.name != writer] + goto
        self.builder.carried_over.add("")  # so that routers are not asked a second time
        for task in finished:
            if task not in again and task.name != BUSY:
                config = self.hidden_edit(config, None, task.name)
                named = self.builder.named[task.id] + _successors(graph, task.name)
                goto += [to for to in named if completed or (isinstance(to, str) and to in deferred)]
        self.builder.carried_over.remove("")

        config, cleared = self.hidden_edit(config, None, BUSY), []
        if deferred or any(join.target in ran for join in joins):
            config, cleared = self.clear(config)
        waiting = [name for name in waiting + cleared if name not in ran]
        goto = self.builder.goto(graph, [target for target in goto + waiting if target != BUSY])
        config = self.update_state(config, Command(goto=goto) if goto else None, BUSY)
        self.waiting[_id(config)] = [join.target for join in joins if join.target in waiting]
        self.carry_over(again, state, self.graph.get_state(config))
        return config

    def replacing(self, graph, values):
        return visible(values) | {name: Overwrite(values[name]) for name in (*graph.reduced, LEDGER)}

    def carry_over(self, finished, before, after):
        for task in after.tasks:
            target = self.target_of(task, after)
            if earlier := next((each for each in finished if self.target_of(each, before) == target), None):
                finished.remove(earlier)
                self.builder.named[task.id] = self.builder.named[earlier.id]
                self.builder.carried_over.add(task.id)

    def last_writer(self, state):
        while state.parent_config:
            if _id(state.config) in self.edited_as:
                return self.edited_as[_id(state.config)]
            before = self.graph.get_state(state.parent_config)
            if state.metadata["source"] == "loop":
                writer, *others = {task.name for task in before.tasks} - {BUSY}
                if others:
                    raise InvalidUpdateError("Ambiguous update")
                return writer
            state = before
        return START

    def target_of(self, task, state):
        """The name or the `Send` that has made a task due."""
        if not isinstance(task.path[1], int):
            return task.name
        channels = self.graph.checkpointer.get(state.config)["channel_values"].values()
        sends = next(
            each for each in channels if isinstance(each, list) and each and isinstance(each[0], Send)
        )
        return sends[task.path[1]]
