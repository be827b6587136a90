// A line of steps on the page. A step is drawn once and then left alone, so its folds and its text stay put.
//
// `view` is what the timelines of one thread share: {graph, notes, isRunning, onSelect, onFork, whileDrawing},
// and `reportsFailures` if the page gives the errors of the unfinished step a place of their own.
import { el, show } from "../dom.js";
import { Line } from "./line.js";
import { drawModelCall } from "./model-calls.js";
import { nodeName, readableError, taskName } from "./tasks.js";
import { drawFields, drawValue, isToolCalls } from "./values.js";
import { alertBox, badge, counted, duration, fold, guarded, quietButton } from "./widgets.js";

const MOST_TASKS = 12; // of one step, before the rest are folded
const RECENT = 12; // the subgraphs of this many of the latest steps start open

export function titleOf({ source, tasks }) {
  if (source === "fork") return "Forked here";
  const nodes = tasks.map((task) => task.node);
  const names = [...new Set(nodes)].map((node) => {
    const times = nodes.filter((each) => each === node).length;
    return times > 1 ? `${node} ×${times}` : nodeName(node);
  }).join(", ");
  if (source === "update") return nodes.some((node) => node !== "__input__") ? `Edited as ${names}` : "Edited";
  return names || "Step";
}

const breakable = (title) => title.split(/(?=\.)/).map((part) => [el("wbr"), part]);

export class Timeline {
  #steps = el("ol", { class: "steps" });
  #pending = el("ol", { class: "steps pending" });
  #earlier = el("div", { class: "row earlier" });
  #drawn = new Map(); // by step id
  #inner = new Map(); // the timelines of calls, which go on being used when their step commits

  /** `names` are those of the tasks that lead to this line, if it is a subgraph's. */
  constructor(line, view, names = []) {
    Object.assign(this, { line, view, names });
    this.element = el("div", { class: "timeline" }, this.#earlier, this.#steps, this.#pending);
  }

  update({ isLive = this.view.isRunning } = {}) {
    const { steps, pending, tip, hasEarlier } = this.line;
    show(this.#earlier, hasEarlier && steps[0].id, () => hasEarlier && this.#drawEarlier());

    const wanted = new Set(steps.map((step) => step.id));
    for (const [id, items] of this.#drawn) {
      if (wanted.has(id)) continue;
      items.forEach((item) => item.remove());
      this.#drawn.delete(id);
    }
    let next = null;
    steps.toReversed().forEach((step, age) => {
      if (!this.#drawn.has(step.id)) {
        this.#drawn.set(step.id, this.#drawStep(step, age < RECENT));
        for (const item of this.#drawn.get(step.id)) this.#steps.insertBefore(item, next);
      }
      next = this.#drawn.get(step.id)[0] ?? next;
    });
    this.#steps.style.setProperty("--longest", steps.reduce((most, step) => Math.max(most, step.seconds), 0.001));

    const noted = pending.map((task) => this.view.notes.modelCalls(tip, task.id).length);
    show(this.#pending, [tip, pending, isLive, noted], () => this.#drawUnfinished(pending, tip, { isLive, isOpen: true }));
  }

  #drawEarlier() {
    const alert = alertBox();
    const load = (toTheStart) => guarded(alert, async () => {
      const anchor = this.#steps.firstElementChild;
      await this.line.loadEarlier({ toTheStart });
      this.update();
      (toTheStart ? this.element : anchor)?.scrollIntoView({ block: toTheStart ? "start" : "center" });
    });
    return [el("span", { class: "muted small" }, `Shown from step ${this.line.steps[0].number.toLocaleString("en")}`),
      quietButton("Show earlier steps", load(false)), quietButton("Go to the start", load(true)), alert];
  }

  #drawStep(step, isRecent) {
    const abandoned = this.#drawUnfinished(step.abandoned, step.parent, { remark: "and was left" });
    if (step.source === "input") return abandoned;
    const title = titleOf(step), past = this.line.pastAt(step.number);
    const isInherited = this.line.namespace && step.tasks[0]?.node === "__start__";
    const isOpen = isRecent && step.tasks.length <= 3;
    const cards = this.#drawTasks(step.tasks, step.parent, step.id, { past, isOpen, isInherited });
    const bar = el("span");
    bar.style.setProperty("--took", Number(step.seconds));
    const select = () => this.view.onSelect({ line: this.line, step, item, names: [...this.names, title] });
    const fork = () => this.view.onFork(this.line, step, [...this.names, title].join(" › "));
    const item = el("li", { class: cards.length ? "step" : "step silent", "data-step": step.id },
      el("div", { class: "heading" },
        el("h3", {}, el("button", { type: "button", class: "title quiet", title: `Show the state after step ${step.number}`, click: select }, breakable(title))),
        step.source === "loop" && title !== "Input" && [el("span", { class: "bar" }, bar), el("span", { class: "took muted" }, duration(step.seconds))],
        this.line.canFork && quietButton("Fork", fork, { "aria-label": `Fork after ${title}` })),
      cards);
    return [...abandoned, item];
  }

  #drawUnfinished(tasks, start, { isLive = false, isOpen = false, remark }) {
    const past = this.line.pastAt(Infinity);
    const byUrgency = tasks.length > MOST_TASKS ? tasks.toSorted((a, b) => (b.status === "failed") - (a.status === "failed")) : tasks;
    const items = byUrgency.slice(0, MOST_TASKS).map((task) => {
      const status = isLive && task.status !== "done" ? "running" : task.status;
      return el("li", { class: `step ${status}` },
        el("div", { class: "heading" }, el("h3", {}, breakable(taskName(task))),
          badge(status === "due" ? "next" : status), remark && el("span", { class: "muted small" }, remark)),
        this.#drawTask(task, start, `${start}/${task.id}`, { past, isOpen, isLive, hidesError: isLive || (isOpen && this.view.reportsFailures) }));
    });
    const more = tasks.length - items.length;
    return more ? [...items, el("li", { class: "step silent" }, `and ${counted(more, "more task")}`)] : items;
  }

  #drawTasks(tasks, start, key, options) {
    const draw = (task) => this.#drawTask(task, start, task.id ? `${start}/${task.id}` : `${key}/${task.node}`, { ...options, isNamed: tasks.length > 1 });
    const cards = tasks.slice(0, MOST_TASKS).map(draw).filter(Boolean), rest = tasks.slice(MOST_TASKS);
    if (rest.length) cards.push(fold(`${key}/more`, el("span", { class: "muted" }, counted(rest.length, "more task")), () => rest.map(draw)));
    return cards;
  }

  #drawTask(task, start, key, { past, isOpen, isLive, isNamed, isInherited, hidesError }) {
    const { notes } = this.view, traceback = notes.traceback(start, task.id);
    const drawTraceback = (label) => fold(`${key}/traceback`, el("span", { class: "muted" }, label), () => el("pre", { class: "traceback" }, traceback));
    const drawWrites = () => drawFields(task.writes.map((write) => [write.field, write.value, write.replaces && "replaced"]), key, past);
    const writes = task.writes.length > 0 && (isInherited && JSON.stringify(task.writes).length > 1500
      ? fold(`${key}/given`, el("span", { class: "muted" }, `Given ${task.writes.map((write) => write.field).join(", ")}`), drawWrites)
      : drawWrites());
    const labelled = (label, content) => el("div", { class: "labelled" }, el("span", { class: "muted small" }, label), el("div", {}, content));
    const body = [
      task.sent.map((argument) => labelled(isToolCalls(argument) ? "Call" : "Sent", drawValue(argument, `${key}/sent`))),
      task.status === "done" && task.questions.length > 0 && fold(`${key}/asked`, el("span", { class: "muted" }, "Paused here, and was answered"),
        () => task.questions.map((question) => drawValue(question.value, `${key}/${question.id}`))),
      task.calls.map((call) => this.#drawCall(call, task, start, { isOpen, isLive })),
      notes.modelCalls(start, task.id).map((note) => drawModelCall(note, notes)),
      writes,
      task.error && !hidesError && [el("p", { class: "error text" }, readableError(task.error)), traceback && drawTraceback("Traceback")],
      task.status === "done" && traceback && drawTraceback("An earlier run of this task failed"),
    ].flat(2).filter(Boolean);
    return body.length > 0 && el("div", { class: "card task" }, isNamed && el("p", { class: "author" }, nodeName(task.node)), body);
  }

  #drawCall(call, task, start, { isOpen, isLive = false }) {
    const key = `${call.namespace}@${start}`;
    if (!this.#inner.has(key)) {
      const line = new Line(this.line.thread, call.namespace, call.path);
      this.#inner.set(key, new Timeline(line, this.view, [...this.names, taskName(task)]));
    }
    const inner = this.#inner.get(key), alert = alertBox();
    const load = guarded(alert, async () => {
      await inner.line.moveTo({ tip: call.tip });
      await this.view.notes.catchUp();
      this.view.whileDrawing(() => inner.update({ isLive }));
      const remark = "Only its messages are shown. Its graph is made as it runs, so which fields are private is not known.";
      unknown.textContent = inner.line.isKnown ? "" : remark;
    });
    const unknown = el("p", { class: "muted small" });
    const name = this.view.graph.nameOf(call);
    return fold(key, [el("span", { class: "muted" }, "Inside "), el("b", {}, name ?? task.node)], () => {
      load();
      return [inner.element, unknown, alert];
    }, { open: isOpen, kind: "inner" });
  }
}
