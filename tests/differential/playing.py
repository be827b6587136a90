"""Doing a program's actions with one library, and noting all that a user could see."""

import asyncio
from itertools import count

from tests.differential.building import Broken, combined, digest, values_for, visible
from tests.differential.programs import Edit, Finish, Proceed, Replay, Resume, Steer, Turn, all_nodes

MOST_RESUMES = 12
THREAD = {"configurable": {"thread_id": "t"}, "recursion_limit": 40}


class Player:
    def __init__(self, program, builder):
        self.program, self.builder, self.library = program, builder, builder.library
        self.graph = builder.compile(program.graph, self.library.InMemorySaver())
        self.numbers = count(1)
        self.subgraphs = {node.name: node.subgraph for node in all_nodes(program.graph) if node.subgraph}

    def play(self):
        """Yields what was done, and what was seen."""
        for action in self.program.actions:
            for _ in range(MOST_RESUMES if isinstance(action, Finish) else 1):
                if isinstance(action, Finish) and not self.state().tasks:
                    break
                seen = self.observe(Resume() if isinstance(action, Finish) else action)
                yield action, seen
                if "values" not in seen:
                    return
        history = [(visible(state.values), self.next(state)) for state in self.history()]
        yield "At the end", {"history": history}

    def observe(self, action):
        self.builder.calls.clear()
        self.builder.failing.clear()
        seen = {}
        try:
            try:
                self.do(action, seen)
            except Broken:
                seen["error"] = "Broken"
                self.builder.repaired |= self.builder.failing
            except self.library.InvalidUpdateError:
                if not isinstance(action, Edit):
                    raise
                seen["error"] = "the edit is refused"
            state = self.state()
        except self.library.InvalidUpdateError:  # from then on LangGraph cannot even read the thread
            return {"error": seen.get("error", "parallel writes conflict")}
        return seen | {
            "ran": sorted(self.builder.calls),
            "values": visible(state.values),
            "next": self.due(state),
            "interrupts": sorted(item.value for item in self.questions(state)),
            "subgraphs": [(name, visible(each.values), self.due(each)) for name, each in self.stopped(state)],
        }

    def stopped(self, state):
        """The subgraph nodes that have begun and not ended, with their states, at any depth."""
        for task in self.tasks(state):
            if task.name in self.subgraphs and task.name in state.next and task.state and task.state.next:
                yield task.name, task.state
                yield from self.stopped(task.state)

    def tasks(self, state):
        return state.tasks

    def next(self, state):
        """At a checkpoint in the history."""
        return list(state.next)

    def due(self, state):
        """In the present state, where finished tasks are left out."""
        return self.next(state)

    def questions(self, state):
        return state.interrupts

    def state(self):
        return self.graph.get_state(THREAD, subgraphs=True)

    def history(self):
        return list(self.graph.get_state_history(THREAD))

    def earlier(self, back):
        """A checkpoint before the latest."""
        history = self.history()[1:]
        return history[(back - 1) % len(history)]

    def values(self, names, kind):
        return values_for(names, f"{kind}{next(self.numbers)}")

    def do(self, action, seen):
        match action:
            case Turn(writes):
                self.turn(self.values(writes, "input"), seen)
            case Proceed():
                self.run(None, THREAD, seen)
            case Resume(only, by_id):
                answers = self.answers(only, by_id)
                self.run(answers and self.library.Command(resume=answers), THREAD, seen)
            case Steer(writes, goto, answers):
                state = self.state()
                has_begun = self.has_begun(state)
                resume = self.answers(None, False) if answers else None
                if has_begun and not (resume and self.cannot_stop_again(goto)):
                    goto, writes = (), writes or ("log",)
                targets = self.builder.targets(goto, state.values, "command")
                self.steer(self.values(writes, "command") or None, targets, resume, seen)
            case Replay(back):
                self.replay(self.earlier(back), seen)
            case Edit(writes, as_node, as_due, back, inside):
                graph, state = self.program.graph, self.earlier(back) if back else self.state()
                config = state.config if back else THREAD
                if inside and (stopped := next(self.stopped(state), None)):
                    name, state = stopped
                    graph, config = self.subgraphs[name], state.config
                if as_due is not None and (due := self.next(state) if back else self.due(state)):
                    as_node = due[as_due % len(due)]
                values = self.values([name for name in writes if name in graph.fields], "edit")
                self.edit(graph, state, config, values or None, as_node, is_latest=not back)

    def has_begun(self, state):
        """Whether a task of the step that is due has been started."""
        some_finished = len(self.due(state)) < len(self.tasks(state))
        stopped = any(task.error or (task.state and task.state.next) for task in state.tasks)
        may_be_inside = any(node.calls for node in self.program.graph.nodes if node.name in state.next)
        return bool(some_finished or stopped or may_be_inside or self.questions(state))

    def cannot_stop_again(self, goto):
        """If a begun step stops again, LangGraph's `get_state` knows nothing of the tasks that a `goto` added."""
        named = {getattr(target, "node", target) for target in goto}
        return not any(
            node.asks > (node.name not in named) or node.fails or node.subgraph or node.calls
            for node in self.program.graph.nodes
        )

    def steer(self, update, goto, resume, seen):
        self.run(self.library.Command(update=update, goto=goto, resume=resume), THREAD, seen)

    def replay(self, state, seen):
        self.run(None, THREAD | state.config, seen)

    def turn(self, values, seen):
        self.run(self.builder.as_input(values), THREAD, seen)

    def edit(self, graph, state, config, values, as_node, *, is_latest):
        self.update_state(config, values, as_node)

    def update_state(self, config, values, as_node):
        if self.builder.is_async:
            return asyncio.run(self.graph.aupdate_state(config, values, as_node))
        return self.graph.update_state(config, values, as_node)

    def answers(self, only, by_id):
        """Ids differ between the libraries, so a question is known by its text."""
        pending = self.questions(self.state())
        questions = sorted({item.value for item in pending})
        if only is not None and questions:
            questions = [questions[only % len(questions)]]
        answers = {item.id: f"yes{digest(item.value)}" for item in pending if item.value in questions}
        if len(pending) == 1 and not by_id:
            return answers[pending[0].id]
        return answers or None

    def run(self, given, config, seen):
        options = {"durability": self.program.durability}
        if not self.program.streams:
            if self.builder.is_async:
                result = asyncio.run(self.graph.ainvoke(given, config, **options))
            else:
                result = self.graph.invoke(given, config, **options)
            seen["result"] = result and self.shown(result)
            return
        parts = []
        options["stream_mode"] = ["values", "updates"]

        async def read():
            async for each in self.graph.astream(given, config, **options):
                parts.append(each)

        try:
            if self.builder.is_async:
                asyncio.run(read())
            else:
                parts.extend(self.graph.stream(given, config, **options))
        finally:
            seen |= self.streams(parts)

    def streams(self, parts):
        """Parallel tasks end in any order, so what comes between two states is sorted."""
        states, steps, pauses = [], [[]], set()
        for mode, data in parts:
            if "__interrupt__" in data:
                pauses |= {(mode, item.value) for item in data["__interrupt__"]} or {(mode, "breakpoint")}
            elif mode == "values":
                states.append(visible(data))
                steps.append([])
            else:
                steps[-1] += [f"{name}: {self.shown_update(name, update)}" for name, update in data.items()]
        updates = [sorted(step) for step in steps if step]
        return {"values stream": states, "updates stream": updates, "pauses in streams": sorted(pauses)}

    def shown_update(self, name, update):
        """The same for one dict as for a list of them that has the same effect."""
        overwrite = self.library.Overwrite
        updates = filter(None, update if isinstance(update, list) else [update])
        writes = sorted(combined(updates, self.program.graph.reduced, overwrite).items())
        return {key: ("overwrite", new.value) if isinstance(new, overwrite) else new for key, new in writes}

    def shown(self, values):
        asked = sorted(item.value for item in values.get("__interrupt__", ()))
        return visible(values) | ({"__interrupt__": asked} if asked else {})
