// Two branches side by side: where their states differ, and their steps since they parted.
import { el } from "../dom.js";
import { own, same } from "./json.js";
import { Line } from "./line.js";
import { drawMessages, isMessageList } from "./messages.js";
import { Timeline, titleOf } from "./timeline.js";
import { drawFields, drawValue, fieldName } from "./values.js";
import { alertBox, counted, fold, guarded } from "./widgets.js";

/** Leaves each line with only its own steps, and returns the last step that they share. */
async function trimToParting(lines) {
  for (;;) {
    const ids = new Set(lines[0].steps.map((step) => step.id));
    const shared = lines[1].steps.findLast((step) => ids.has(step.id));
    if (shared) {
      for (const line of lines) Object.assign(line, { steps: line.steps.filter((step) => step.number > shared.number), hasEarlier: false });
      return shared;
    }
    if (!lines.some((line) => line.hasEarlier)) return null;
    await Promise.all(lines.map((line) => line.loadEarlier()));
  }
}

function drawPair(name, pair) {
  let common = 0;
  if (pair.every(isMessageList)) while (common < pair[0].length && same(pair[0][common], pair[1][common])) common++;
  return [el("code", { class: "both muted" }, fieldName(name), common > 0 && ` after ${counted(common, "shared message")}`), pair.map((value, side) => {
    const key = `compare/${side}/${name}`;
    if (value === undefined || (common && value.length === common)) return el("div", { class: "card muted" }, common ? "No more" : "Not set");
    return el("div", { class: "card differs" }, common ? drawMessages(value.slice(common), key) : drawValue(value, key));
  })];
}

function drawStates(states) {
  const names = [...new Set(states.flatMap(Object.keys))];
  const differs = (name) => !same(own(states[0], name), own(states[1], name));
  const alike = names.filter((name) => !differs(name)).map((name) => [name, states[0][name]]);
  return [
    names.filter(differs).map((name) => drawPair(name, states.map((state) => own(state, name)))),
    alike.length > 0 && el("div", { class: "both" },
      fold("compare/alike", el("span", { class: "muted" }, `${counted(alike.length, "field")} the same`), () => drawFields(alike, "compare/alike"))),
  ];
}

/** `pickers` are the controls that choose the two `branches`. */
export async function drawComparison(thread, branches, pickers, view) {
  const lines = branches.map(() => new Line(thread));
  await Promise.all(lines.map((line, side) => line.moveTo({ branch: branches[side] })));
  await view.notes.catchUp();
  const shared = await trimToParting(lines);

  const table = el("div", { class: "columns" }), alert = alertBox();
  const chosen = lines.map((line) => ({ line, step: { id: line.tip }, names: [] }));
  async function compareStates() {
    const wanted = [...chosen], states = await Promise.all(wanted.map(({ line, step }) => line.stateAt(step.id)));
    if (wanted.some((choice, side) => choice !== chosen[side])) return;
    const captions = wanted.map(({ names }) => el("h3", { class: "label" }, names.length ? `State after ${names.join(" › ")}` : "State at its end"));
    table.replaceChildren(...[captions, drawStates(states)].flat(Infinity).filter(Boolean));
  }
  const timelines = lines.map((line, side) => {
    function onSelect(choice) {
      chosen[side].item?.classList.remove("selected");
      choice.item.classList.add("selected");
      chosen[side] = choice;
      guarded(alert, compareStates)();
    }
    const timeline = new Timeline(line, { ...view, isRunning: false, reportsFailures: false, onSelect, whileDrawing: (draw) => draw() });
    timeline.update();
    return timeline.element;
  });
  await compareStates();
  const parting = shared && shared.source !== "input" ? `Steps since they parted, after ${titleOf(shared)} (step ${shared.number})` : "Steps";
  return [el("div", { class: "columns" }, pickers), alert, table, el("h3", { class: "label" }, parting), el("div", { class: "columns" }, timelines)];
}
