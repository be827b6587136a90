// The middle of the page, for one visit to one thread. `update` makes all of it match the session.
import { $, el, show } from "../dom.js";
import { addressOf } from "./address.js";
import { drawComparison } from "./comparison.js";
import { Composer } from "./composer.js";
import { offerFork } from "./fork.js";
import { LiveReplies } from "./live.js";
import { drawOutcome } from "./outcome.js";
import { drawPauses } from "./pauses.js";
import { Session, ThreadChanged } from "./session.js";
import { SidePanel } from "./side-panel.js";
import { allTasks, openQuestions } from "./tasks.js";
import { Timeline } from "./timeline.js";
import { fieldName } from "./values.js";
import { badge, guarded, moment } from "./widgets.js";

const NEAR_THE_END = 80; // pixels

function branchPicker(branches, chosen, label, onChange) {
  const describe = ({ number, edited, began_at: began }) => {
    const origin = edited?.length ? `edited ${edited.map(fieldName).join(", ")}` : number === 1 ? "original" : "forked";
    return `Branch ${number}: ${origin}, ${moment(began)}`;
  };
  return el("select", { "aria-label": label, "data-key": label, change: ({ target }) => onChange(Number(target.value)) },
    branches.map((branch) => el("option", { value: branch.number, selected: branch.number === chosen }, describe(branch))));
}

export class ThreadView {
  #live = new LiveReplies($("live"));
  #timeline = null;
  #comparison = null; // what the comparison on show was made from

  /** `place` is {graph, thread, branch, compared, isDev}. `onChange` hears when the thread's entry in the list may differ. */
  constructor(place, onChange) {
    Object.assign(this, { compared: place.compared, onChange });
    this.session = new Session(place, {
      onChange: () => this.update(),
      onToken: (...token) => this.#keepingToTheEnd(() => this.#live.add(...token)),
      onNodeFinished: (node, namespace) => this.#live.nodeFinished(node, namespace),
      onStream: () => this.#live.clear(),
    });
    this.composer = new Composer(this.session);
    this.panel = new SidePanel(this.session);
    this.#live.clear();
    this.update();
  }

  close() {
    this.session.close();
    this.panel.isClosed = this.isClosed = true;
  }

  /** Show another branch, or two, of the same thread. */
  turnTo({ branch, compared }) {
    this.session.branch = branch;
    this.compared = compared;
    return this.session.refresh();
  }

  update() {
    const { session } = this, { line, thread, about, isMissing, isRunning, isStarting } = session;
    if (session.branch === null && isRunning) this.compared = null;
    history.replaceState(null, "", addressOf({ graph: session.graph.id, thread, branch: session.branch, compared: this.compared }));
    show($("thread-name"), [thread, isMissing, about?.status, session.lastRun?.status], () => this.#drawName());
    show($("branches"), [session.visit, line.branches, line.tip, this.compared], () => this.#drawBranches());
    $("missing").hidden = !isMissing;
    $("empty").hidden = isMissing || Boolean(line.tip || session.run || (thread && !about));
    if (isStarting) $("scroller").scrollTop = $("scroller").scrollHeight;
    this.#keepingToTheEnd(() => {
      this.#updateTimeline();
      this.#updateEnding();
    });
    this.#updateComparison();
    this.composer.update();
    this.panel.update();
    this.onChange(about);
  }

  #drawName() {
    const { thread, about, lastRun } = this.session;
    if (!thread) return el("span", { class: "muted" }, "New thread");
    const status = lastRun?.status === "interrupted" ? "cancelled" : about?.status;
    return [el("code", { class: "muted" }, thread), status && status !== "idle" && badge(status)];
  }

  #goTo(change) {
    const { graph, thread, branch } = this.session;
    location.hash = addressOf({ graph: graph.id, thread, branch, compared: this.compared, ...change });
  }

  get #branchOnShow() {
    const { branches, tip } = this.session.line;
    return branches.find((branch) => branch.tip === tip)?.number;
  }

  #drawBranches() {
    const { branches } = this.session.line, shown = this.#branchOnShow;
    if (branches.length < 2) return [];
    if (this.compared) return el("button", { "data-key": "compare", click: () => this.#goTo({ compared: null }) }, "Stop comparing");
    const other = shown > 1 ? shown - 1 : branches.length;
    return [
      branchPicker(branches, shown, "Branch", (branch) => this.#goTo({ branch })),
      el("button", { "data-key": "compare", click: () => this.#goTo({ branch: Math.min(shown, other), compared: Math.max(shown, other) }) }, "Compare"),
    ];
  }

  /** What the timelines need of the page around them. */
  #viewFor() {
    const { session } = this;
    const fork = (change) => session.fork(change, this.composer.settings.read()).then(() => {
      this.compared = null;
      this.update();
    });
    return {
      graph: session.graph,
      notes: session.notes,
      reportsFailures: true,
      get isRunning() {
        return session.isRunning && session.isAtHead;
      },
      onFork: (line, step, title) => guarded($("problem"), () => offerFork(line, step, title, fork))(),
      onSelect: (choice) => this.panel.select(choice),
      whileDrawing: (draw) => this.#keepingToTheEnd(draw),
    };
  }

  #updateTimeline() {
    const { line } = this.session;
    if (this.#timeline?.line !== line) {
      this.#timeline = new Timeline(line, this.#viewFor());
      $("timeline").replaceChildren(this.#timeline.element);
    }
    this.#timeline.update();
  }

  #updateEnding() {
    const { session } = this, { line, thread, isRunning, isAtHead } = session;
    const settings = () => this.composer.settings.read();
    const unfinished = [...allTasks(line.pending, line.tip)].filter(({ task }) => task.status !== "done");
    if (isRunning) this.#live.dropFinished(new Set(unfinished.map(({ task }) => task.id)));
    else this.#live.clear();
    $("live").hidden = !isAtHead;

    // Each visit draws its own, since the buttons belong to its session.
    const standing = [session.visit, thread, line.tip, isRunning, isAtHead];
    show($("outcome"), [standing, line.pending, session.lastRun, session.stillAtWork], () => !isRunning && drawOutcome(session, () => session.send(null, settings())));
    const questions = isAtHead && !isRunning ? openQuestions(line.pending, line.tip) : [];
    const answer = (answers) => session.answer(answers, settings()).catch((error) => {
      if (!(error instanceof ThreadChanged)) throw error;
      $("problem").textContent = error.message; // its form is gone
    });
    show($("pauses"), [standing, questions], () => questions.length > 0 && drawPauses(questions, `pause/${line.tip}`, session.graph, answer));
  }

  #updateComparison() {
    const { line, thread } = this.session, sides = [this.#branchOnShow, this.compared];
    const isComparing = Boolean(this.compared) && line.branches.length >= Math.max(2, this.compared);
    document.body.classList.toggle("comparing", isComparing);
    const wanted = isComparing ? JSON.stringify([sides, line.branches]) : null;
    if (wanted === this.#comparison) return;
    this.#comparison = wanted;
    if (!wanted) return $("comparison").replaceChildren();
    const pickers = [
      branchPicker(line.branches, sides[0], "Left branch", (branch) => this.#goTo({ branch })),
      branchPicker(line.branches, sides[1], "Right branch", (compared) => this.#goTo({ compared })),
    ];
    guarded($("problem"), async () => {
      const parts = await drawComparison(thread, sides, pickers, this.#viewFor());
      if (this.#comparison === wanted && !this.isClosed) $("comparison").replaceChildren(...parts);
    })();
  }

  #keepingToTheEnd(change) {
    const scroller = $("scroller"), wasAtTheEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_THE_END;
    const result = change();
    if (wasAtTheEnd) scroller.scrollTop = scroller.scrollHeight;
    return result;
  }
}
