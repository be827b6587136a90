// Beside the timeline: the drawing, an agent's middleware, and the state at the selected step.
import { $, el, show } from "../dom.js";
import { Drawing } from "./drawing.js";
import { allTasks } from "./tasks.js";
import { drawFields } from "./values.js";
import { fold, quietButton } from "./widgets.js";

const HOOKS = ["before_agent", "before_model", "wrap_model_call", "after_model", "wrap_tool_call", "after_agent"];

function drawLayers(graph) {
  const hooksOf = ({ layers }) => HOOKS.filter((hook) => layers[hook]?.length);
  const agents = graph.outlines.filter((outline) => hooksOf(outline).length);
  const drawAgent = (outline) => [
    outline.path && el("p", { class: "author" }, graph.nameOf(outline) ?? outline.path.split("|").at(-3)),
    el("dl", { class: "fields" }, hooksOf(outline).map((hook) => [
      el("dt", { class: "mono" }, hook), el("dd", {}, el("ol", {}, outline.layers[hook].map((name) => el("li", {}, name)))),
    ])),
  ];
  return agents.length > 0 && fold(`layers/${graph.id}`, "Middleware, in order", () => agents.map(drawAgent));
}

export class SidePanel {
  #selected = null; // {line, step, item, names}; null for the end of the branch
  #shown = undefined; // the checkpoint whose state is on show, or on its way

  constructor(session) {
    this.session = session;
    this.drawing = new Drawing($("drawing"), session.graph);
    show($("layers"), [session.graph.id, session.graph.outline], () => drawLayers(session.graph));
  }

  /** Choosing the selected step again goes back to the end of the branch. */
  select(choice) {
    this.#selected?.item.classList.remove("selected");
    this.#selected = choice?.item === this.#selected?.item ? null : choice;
    this.#selected?.item.classList.add("selected");
    this.update();
  }

  update() {
    if (this.#selected && !this.#selected.item.isConnected) this.#selected = null;
    this.drawing.mark(this.#marks());
    const { line, step, names } = this.#selected ?? { line: this.session.line };
    const checkpoint = step?.id ?? line.tip;
    $("state-section").hidden = !checkpoint;
    const branch = line.branches.length > 1 && line.branches.find(({ tip }) => tip === line.tip);
    show($("state-caption"), [names, step?.id, branch?.number], () => step
      ? [el("span", { class: "grow" }, `after ${names.join(" › ")}, step ${step.number}`), quietButton("Show the latest", () => this.select(null))]
      : branch ? `at the end of branch ${branch.number}` : "latest");
    if (checkpoint !== this.#shown) this.#showState(line, checkpoint);
  }

  async #showState(line, checkpoint) {
    this.#shown = checkpoint;
    let draw = () => [];
    try {
      const entries = checkpoint ? Object.entries(await line.stateAt(checkpoint)) : [];
      draw = () => (entries.length ? drawFields(entries, "state", { ...line.pastAt(0), isOld: () => false }) : el("p", { class: "muted" }, "No field has a value."));
    } catch (error) {
      draw = () => el("p", { class: "notice bad" }, error.message);
    }
    if (this.#shown === checkpoint && !this.isClosed) show($("state"), [checkpoint, performance.now()], draw);
  }

  #marks() {
    if (this.#selected) {
      const { line, step } = this.#selected;
      return new Map(line.path === null ? [] : step.tasks.map((task) => [line.path + task.node, "selected"]));
    }
    const { line, isRunning, isAtHead } = this.session, marks = new Map();
    for (const { task, path } of allTasks(line.pending, line.tip)) {
      const key = path + task.node;
      if (path === null || task.status === "done" || marks.get(key) === "failed") continue;
      marks.set(key, isRunning && isAtHead ? "running" : task.status);
    }
    return marks;
  }
}
