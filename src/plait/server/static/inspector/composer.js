// The form that starts a run, and the context and config that go with every run.
import { $, el } from "../dom.js";
import { FieldError } from "./controls.js";
import { fingerprint, recall, remember, remembered } from "./drafts.js";
import { formFor, formOrJson } from "./forms.js";
import { inline, own } from "./json.js";
import { simplified } from "./schemas.js";
import { alertBox, fold, guarded, quietButton } from "./widgets.js";

const CONFIG = { type: "object", properties: { recursion_limit: { type: "integer", minimum: 1 }, configurable: { type: "object" } } };

/** A fold whose summary says what it holds, so that closing it hides nothing that will be sent. */
function summarised(key, title, content, read, open = false) {
  const gist = el("code", { class: "muted gist" });
  function update() {
    try {
      gist.textContent = Object.values(read()).filter((value) => value !== undefined && inline(value) !== "{}").map(inline).join(" ");
    } catch (error) {
      gist.textContent = error.message;
    }
  }
  update();
  const details = fold(key, [`${title} `, gist], () => [], { open, kind: "options" });
  details.append(el("div", { class: "stack folded", input: update }, content));
  return details;
}

function settingsForm({ id, contextSchema }) {
  const key = `settings/${id}`;
  const context = contextSchema
    ? formOrJson(contextSchema, { key: `${key}/${fingerprint(contextSchema)}`, label: "Context", prefills: true })
    : formFor({ type: "object" }, { key: `${key}/context`, label: "Context" });
  const config = formFor(CONFIG, { key: `${key}/config`, label: "Config" });
  const read = () => ({ context: context.read(), config: config.read() });
  const content = [
    el("div", { class: "row" }, el("h3", { class: "label grow" }, "Context"), context.toggle), context.element,
    el("h3", { class: "label" }, "Config"), config.element,
  ];
  return { element: summarised(key, "Context and config", content, read, contextSchema?.required?.length > 0), read };
}

function chatForm(schema, key) {
  const box = remembered(el("textarea", { id: "input", rows: 2, placeholder: "Send a message", "aria-label": "Message" }), `${key}/message`);
  const { messages: _, ...others } = schema.properties;
  const rest = formFor({ ...schema, properties: others }, { key: `${key}/fields`, label: "Input", definitions: schema.$defs, isPartial: true });
  function read() {
    const fields = rest.read();
    if (box.value.trim()) return { messages: [{ role: "user", content: box.value }], ...fields };
    if (!Object.keys(fields).length) throw new FieldError({ label: "The message" }, box, "is empty.");
    return fields;
  }
  const more = Object.keys(others).length > 0 && summarised(`${key}/more`, "Other fields", rest.element, () => ({ fields: rest.read() }));
  return { element: [box, more], read, box };
}

function inputForm({ id, inputSchema }, thread, redraw) {
  const schema = { ...simplified(inputSchema, inputSchema?.$defs), $defs: inputSchema?.$defs };
  const chats = simplified(own(schema.properties, "messages"), schema.$defs).type === "array";
  const key = chats ? `input/${id}/${thread ?? "new"}` : `input/${id}/${fingerprint(schema)}`;
  if (!chats) return formOrJson(schema, { key, label: "Input", required: true, prefills: true, isPartial: true });

  const isJson = recall(`input/${id}/is json`) ?? false;
  const toggle = quietButton(isJson ? "Write a message" : "Edit as JSON", () => {
    remember(`input/${id}/is json`, !isJson);
    redraw();
  });
  if (!isJson) return { ...chatForm(schema, key), toggle };
  const initial = { messages: [{ role: "user", content: "" }] };
  return { ...formFor({ type: "object" }, { key: `${key}/json`, label: "Input", required: true, initial }), toggle };
}

export class Composer {
  #alert = alertBox();
  #run = el("button", { class: "primary" }, "Run");
  #stop = el("button", { type: "button", hidden: true }, "Stop");
  #sent = null; // the last message, until the thread is seen to have taken it

  constructor(session) {
    this.session = session;
    this.#stop.onclick = guarded(this.#alert, () => session.stop());
    $("composer").onsubmit = guarded(this.#alert, () => this.#submit());
    $("composer").onkeydown = (event) => this.#onKey(event);
    this.draw();
  }

  draw() {
    const { graph, thread } = this.session;
    this.input = inputForm(graph, thread, () => this.draw());
    this.settings = settingsForm(graph);
    $("composer").replaceChildren(
      el("div", { class: "stack scrolls" }, this.input.element, this.settings.element),
      this.#alert,
      el("div", { class: "row" }, el("span", { class: "grow" }, this.input.toggle), this.#stop, this.#run));
  }

  update() {
    const { isRunning, isStarting, error, line } = this.session;
    this.#run.disabled = isRunning || isStarting;
    this.#stop.hidden = !isRunning;
    if (!this.#sent || isRunning || isStarting) return;
    if (error && line.tip === this.#sent.tip && this.input.box?.value === "") this.#setMessage(this.#sent.text);
    this.#sent = null;
  }

  #setMessage(text) {
    this.input.box.value = text;
    this.input.box.dispatchEvent(new Event("input"));
  }

  async #submit() {
    const { session } = this, { box } = this.input, wasNew = !session.thread;
    const input = this.input.read(), sent = { text: box?.value, tip: session.line.tip };
    await session.send(input, this.settings.read());
    if (!box) return;
    const typedSince = box.value.startsWith(sent.text) ? box.value.slice(sent.text.length) : box.value;
    this.#setMessage("");
    if (wasNew) {
      const hadFocus = $("composer").contains(document.activeElement);
      this.draw();
      if (hadFocus) this.input.box.focus();
    }
    this.#setMessage(typedSince);
    this.#sent = sent;
    this.update();
  }

  #onKey(event) {
    if (event.key !== "Enter" || event.isComposing) return;
    const sends = event.ctrlKey || event.metaKey || (event.target === this.input.box && !event.shiftKey);
    if (!sends) return;
    event.preventDefault();
    if (!event.repeat) $("composer").requestSubmit();
  }
}
