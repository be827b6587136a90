// Every question that a thread is waiting on, as one form with one button.
import { el } from "../dom.js";
import { fingerprint, remembered } from "./drafts.js";
import { formFor, formOrJson } from "./forms.js";
import { isRecord, own } from "./json.js";
import { reviewForm } from "./review.js";
import { drawFields, drawValue } from "./values.js";
import { alertBox, counted, guarded, quietButton } from "./widgets.js";

const DECISIONS = ["approve", "edit", "reject", "respond"];

function batchForm({ action_requests: requests, review_configs: configs }, key, tools) {
  const forms = requests.map((request, place) => reviewForm({
    ...request, allowed: configs[place]?.allowed_decisions ?? [], schema: configs[place]?.args_schema ?? own(tools, request.name),
  }, `${key}/${place}`));
  return { element: forms.map((form) => form.element), read: () => ({ decisions: forms.map((form) => form.read()) }), calls: forms.length };
}

function singleCallForm(request, schema, key, tools) {
  const allowed = DECISIONS.filter((type) => !schema || JSON.stringify(schema).includes(`"const":"${type}"`));
  return { ...reviewForm({ ...request, allowed, schema: own(tools, request.name) }, key), calls: 1 };
}

function questionForm(value, schema, key) {
  const field = { key, label: "Answer", required: true, prefills: true };
  const form = schema ? formOrJson(schema, field) : formFor({}, field);
  const fillWith = (text) => quietButton(text, () => {
    const box = form.element.querySelector("textarea");
    box.value = text;
    box.dispatchEvent(new Event("input", { bubbles: true }));
  }, { "aria-label": `Fill in ${text}` });
  const asked = isRecord(value) ? drawFields(Object.entries(value), `${key}/asked`) : drawValue(value, `${key}/asked`);
  return { element: [asked, form.element, el("div", { class: "row end" }, form.toggle ?? ["true", "false"].map(fillWith))], read: form.read };
}

function formOf({ value, response_schema: schema }, key, tools) {
  const isCall = (request) => typeof request?.name === "string" && isRecord(request.args);
  if (Array.isArray(value?.action_requests) && value.action_requests.every(isCall) && Array.isArray(value.review_configs)) {
    return batchForm(value, key, tools);
  }
  if (value?.type === "tool_approval" && isCall(value)) return singleCallForm(value, schema, key, tools);
  return questionForm(value, schema, key);
}

/** `questions` are those of `openQuestions`, `key` names the pause, and `submit` gets the answers by id. */
export function drawPauses(questions, key, graph, submit) {
  const cards = questions.map((question) => {
    const own = `${key}/${question.id}/${fingerprint(question.value)}`;
    const later = questions.length > 1 && remembered(el("input", { type: "checkbox", class: "later" }), `${own}/later`);
    return { ...question, later, form: formOf(question, `${own}/answer`, graph.toolsAt(question.path)) };
  });
  const alert = alertBox(), calls = cards.reduce((sum, { form }) => sum + (form.calls ?? 0), 0);
  const isReview = cards.every(({ form }) => form.calls);

  const send = guarded(alert, async () => {
    const answered = cards.filter(({ later }) => !later.checked);
    if (!answered.length) throw new Error("Every question is left for later, so there is nothing to send.");
    const answers = Object.fromEntries(answered.map(({ id, form }) => [id, form.read()]));
    fieldset.disabled = true;
    await submit(answers).finally(() => (fieldset.disabled = false));
  });
  const fieldset = el("fieldset", { class: "stack" },
    el("h3", {}, isReview ? `${counted(calls, "tool call")} to review` : `${counted(cards.length, "question")} to answer`),
    cards.map(({ asker, later, form }) => el("section", { class: "question stack" },
      el("div", { class: "row muted small" }, el("span", { class: "grow" }, `Asked by ${asker}`), later && el("label", {}, later, " Answer later")),
      form.element)),
    alert,
    el("div", { class: "row" }, el("button", { type: "button", class: "primary", click: send }, isReview ? "Submit decisions" : "Submit answers")));
  const sendOnCtrlEnter = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.repeat && send(event);
  return el("section", { class: "card pause", "aria-label": "Paused", keydown: sendOnCtrlEnter }, fieldset);
}
