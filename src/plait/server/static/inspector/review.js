// The form for one tool call that awaits review. Its decision is worked out from the screen at each `read`.
import { el } from "../dom.js";
import { FieldError, textControl } from "./controls.js";
import { recall, remember } from "./drafts.js";
import { formFor, formOrJson } from "./forms.js";
import { inline, isRecord, own, same } from "./json.js";

function changesTo(args, edited) {
  const names = [...new Set([...Object.keys(args), ...Object.keys(edited)])];
  const shown = (value) => (value === undefined ? "nothing" : inline(value));
  return names.filter((name) => !same(own(args, name), own(edited, name)))
    .map((name) => `${name}: ${shown(own(args, name))} → ${shown(own(edited, name))}`);
}

export function reviewForm({ name, args, description, allowed, schema }, key) {
  const field = { key: `${key}/args`, label: `Arguments of ${name}`, initial: args, definitions: schema?.$defs, readonly: !allowed.includes("edit") };
  const editor = (field.readonly ? formFor : formOrJson)(schema ?? {}, field);
  const note = textControl({ type: "string" }, { key: `${key}/message`, label: `Message about ${name}` });

  // Approving and editing are one choice. As two, "Approve" could run arguments that are no longer on screen.
  const offered = { run: allowed.includes("approve") || allowed.includes("edit"), reject: allowed.includes("reject"), respond: allowed.includes("respond") };
  const labels = { run: el("span"), reject: "Reject", respond: "Answer for the tool" };
  const radios = Object.keys(offered).filter((choice) => offered[choice]).map((choice) => el("input", {
    type: "radio", name: key, value: choice, checked: recall(`${key}/choice`) === choice, input: () => remember(`${key}/choice`, choice),
  }));
  const chosen = () => radios.find((radio) => radio.checked)?.value;

  function editedArguments() {
    const edited = editor.read();
    if (!isRecord(edited)) throw new FieldError(field, editor.element.querySelector("textarea"), "must be an object.");
    return edited;
  }

  function read() {
    const message = note.read();
    if (!chosen()) throw new FieldError({ label: name }, radios[0], "needs a decision.");
    if (chosen() === "reject") return message ? { type: "reject", message } : { type: "reject" };
    if (chosen() === "respond") {
      if (!message) throw new FieldError({ label: `The answer for ${name}` }, note.element, "is empty.");
      return { type: "respond", message };
    }
    const edited = editedArguments();
    if (!changesTo(args, edited).length && allowed.includes("approve")) return { type: "approve" };
    return { type: "edit", edited_action: { name, args: edited } };
  }

  const effect = el("p", { class: "small text effect" });
  function explain() {
    let changes;
    try {
      changes = changesTo(args, editedArguments());
    } catch (error) {
      changes = [error.message];
    }
    const isDeclined = ["reject", "respond"].includes(chosen());
    labels.run.textContent = changes.length ? "Approve as edited" : "Approve";
    effect.textContent = isDeclined ? "" : changes.join("\n");
    editor.element.classList.toggle("unused", isDeclined);
    note.element.hidden = chosen() === "run" || !(offered.reject || offered.respond);
    note.element.placeholder = chosen() === "respond" ? "The result that the model is to get" : "A reason for the model, if you reject";
  }
  explain();

  const remark = typeof description === "string" && description.split("\n\nTool: ")[0];
  const element = el("div", { class: "review stack", role: "group", "aria-label": `Review of ${name}`, input: explain },
    el("div", { class: "row" }, el("code", {}, el("b", {}, name)), el("span", { class: "muted text grow" }, remark), editor.toggle),
    editor.element, effect,
    el("div", { class: "choices" }, radios.map((radio) => el("label", { class: radio.value }, radio, labels[radio.value]))),
    note.element);
  return { element, read };
}
