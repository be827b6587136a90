// Reading the tasks of an unfinished step, which form a tree through the subgraphs that they have called.
import { isToolCalls } from "./values.js";

const SPECIAL = { __start__: "Input", __input__: "Command" };

export const nodeName = (node) => (Object.hasOwn(SPECIAL, node) ? SPECIAL[node] : node);

/** A tool node runs for each call, so its name alone would not say which. */
export function taskName({ node, sent: [argument] }) {
  return isToolCalls(argument) ? `${node} (${argument.map((call) => call.name).join(", ")})` : nodeName(node);
}

/** Each task with where it is: `name` from the root down, the `path` of its graph, and the `checkpoint` before it. */
export function* allTasks(tasks, checkpoint, path = "", above = []) {
  for (const task of tasks) {
    const names = [...above, taskName(task)];
    yield { task, checkpoint, path, name: names.join(" › ") };
    if (task.status === "done") continue;
    for (const call of task.calls) yield* allTasks(call.pending, call.tip, call.path, names);
  }
}

/** The innermost failures. The tasks around one fail with it, but are not the cause. */
export function culprits(tasks, checkpoint) {
  const failsInside = (task) => task.calls.some((call) => call.pending.some((inner) => inner.error === task.error));
  return [...allTasks(tasks, checkpoint)].filter(({ task }) => task.status === "failed" && !failsInside(task));
}

/** What the thread is waiting on. Each question is held by its asker and by every task around that one. */
export function openQuestions(tasks, checkpoint) {
  const open = new Map(tasks.flatMap((task) => task.questions).map((question) => [question.id, question]));
  for (const { task, path, name } of allTasks(tasks, checkpoint)) {
    for (const { id } of task.questions) if (open.has(id)) open.set(id, { ...open.get(id), asker: name, path });
  }
  return [...open.values()];
}

/** A stored error is Python's repr of it: ValueError('no such campaign'). */
export function readableError(text) {
  const [, kind, , message] = text.match(/^([\w.]+)\((['"])((?:\\.|(?!\2)[^\\])*)\2\)$/s) ?? [];
  const unescaped = message?.replace(/\\(['"\\n])/g, (_, letter) => (letter === "n" ? "\n" : letter));
  return kind ? `${kind}: ${unescaped}` : text;
}
