// How a branch stands when nothing is running, unless that is a question: failed, cancelled, or stopped short.
import { el } from "../dom.js";
import { culprits, nodeName, openQuestions, readableError } from "./tasks.js";
import { alertBox, fold, guarded } from "./widgets.js";

function drawError(title, text, traceback, key) {
  return el("div", { class: "stack" },
    el("h3", {}, title), el("p", { class: "text" }, text),
    traceback && fold(`${key}/traceback`, "Traceback", () => el("pre", { class: "traceback" }, traceback), { open: true }));
}

function card(tone, content, label, act) {
  const alert = alertBox();
  return el("section", { class: `card outcome ${tone} stack`, role: "status" }, content, alert,
    label && el("div", { class: "row" }, el("button", { class: "primary", click: guarded(alert, act) }, label)));
}

/** `goOn` runs what is due. */
export function drawOutcome({ line, notes, lastRun, error, stillAtWork, isAtHead }, goOn) {
  const { pending, tip } = line;
  const due = [...new Set(pending.filter((task) => task.status !== "done").map((task) => nodeName(task.node)))].join(", ");
  const isAsking = openQuestions(pending, tip).length > 0, failures = culprits(pending, tip);

  if (lastRun?.status === "interrupted") {
    const atWork = stillAtWork.length
      ? `${stillAtWork.join(", ").replaceAll(" > ", " › ")} ${stillAtWork.length > 1 ? "are" : "is"} still at work, since a blocking call cannot be interrupted. Its effects will happen, and its result will be dropped.`
      : "No node is still at work.";
    const content = [el("h3", {}, "The run was cancelled"), el("p", {}, atWork), due && el("p", { class: "muted" }, `The finished steps are kept. Continuing runs ${due} from its start.`)];
    return card("warning", content, due && !isAsking && !stillAtWork.length && "Continue", goOn);
  }
  if (failures.length) {
    const errors = failures.map(({ task, checkpoint, name }) => {
      const traceback = notes.traceback(checkpoint, task.id) ?? notes.traceback(checkpoint, "");
      return drawError(`${name} failed`, readableError(task.error), traceback, task.id);
    });
    return card("failure", errors, "Retry", goOn);
  }
  if (lastRun && error) {
    // A graph that reached a limit has no failed task of its own, but the task that called it does.
    const title = isAsking ? "The answer was not accepted" : `The run failed${due && ` before ${due}`}`;
    const traceback = !isAsking && notes.traceback(tip, "");
    return card("failure", drawError(title, `${error.error}: ${error.message}`, traceback, lastRun.run_id), pending.length > 0 && !isAsking && "Retry", goOn);
  }
  if (isAsking && !isAtHead) {
    const text = "Only the newest branch takes answers. Continuing runs this step again, and its questions are asked afresh.";
    return card("warning", [el("h3", {}, "This branch was left at a question"), el("p", {}, text)], "Continue", goOn);
  }
  return pending.length > 0 && !isAsking && card("warning", el("h3", {}, `Stopped before ${due || "the end of its step"}`), "Continue", goOn);
}
