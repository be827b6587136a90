// A form for a list of messages: change their text and their calls' arguments, drop some, add one.
import { el } from "../dom.js";
import { jsonControl, textControl } from "./controls.js";
import { remembered } from "./drafts.js";
import { callsOf, isMessageList, roleOf } from "./messages.js";
import { counted, fold } from "./widgets.js";

const LATEST = 6;
const TEXT = { type: "string" };

function messageForm(message, key, label) {
  const blocks = [message.content].flat(), calls = callsOf(message);
  const texts = blocks.map((block, place) => {
    const initial = typeof block === "string" ? block : block?.text;
    const isEditable = typeof initial === "string" && (initial || !calls.length);
    return isEditable && textControl(TEXT, { key: `${key}/${place}`, label: `Text of ${label}`, initial });
  });
  const args = calls.map((call, place) => call.args && jsonControl({ type: "object" }, {
    key: `${key}/call ${place}`, label: `Arguments of ${call.name} in ${label}`, initial: call.args, required: true,
  }));
  const dropped = remembered(el("input", { type: "checkbox", "aria-label": `Remove ${label}` }), `${key}/dropped`);

  function read() {
    if (dropped.checked) return [];
    const content = blocks.map((block, place) => {
      if (!texts[place]) return block;
      return typeof block === "string" ? texts[place].read() : { ...block, text: texts[place].read() };
    });
    const edited = { ...message, content: Array.isArray(message.content) ? content : content[0] };
    if (calls.length) edited.tool_calls = calls.map((call, place) => (args[place] ? { ...call, args: args[place].read() } : call));
    return [edited];
  }
  const element = el("div", { class: `message editable ${roleOf(message)}` },
    el("span", { class: "badge" }, roleOf(message)),
    el("div", { class: "items" },
      texts.map((text) => text && text.element),
      args.map((form, place) => form && el("label", { class: "item" }, el("code", {}, calls[place].name), form.element))),
    el("label", { class: "muted small" }, dropped, " Remove"));
  return { element, read };
}

/** Null if the value is not a list of messages. */
export function messageEditor({ key, label, initial: messages }) {
  if (!isMessageList(messages)) return null;
  const forms = [], earlier = Math.max(messages.length - LATEST, 0);
  const draw = (start, end) => messages.slice(start, end).map((message, offset) => {
    const place = start + offset;
    forms[place] = messageForm(message, `${key}/${place}`, `message ${place + 1}`);
    return forms[place].element;
  });
  const roles = ["user", "assistant", "system"].map((name) => el("option", {}, name));
  const role = remembered(el("select", { "aria-label": `Role of a new message in ${label}` }, roles), `${key}/new role`);
  const added = textControl(TEXT, { key: `${key}/new`, label: `A new message in ${label}` });
  added.element.placeholder = "Add a message";

  function read() {
    const kept = messages.flatMap((message, place) => forms[place]?.read() ?? [message]);
    return added.read() ? [...kept, { role: role.value, content: added.read() }] : kept;
  }
  const element = el("div", { class: "messages" },
    earlier > 0 && fold(`${key}/earlier`, el("span", { class: "muted" }, counted(earlier, "earlier message")), () => draw(0, earlier), { kind: "run" }),
    draw(earlier), el("div", { class: "item" }, role, added.element));
  return { element, read };
}
