// The dialog that starts a new branch from a step. It opens on that step's values, and sends those that differ.
import { $, el } from "../dom.js";
import { get, path } from "./api.js";
import { forget, remembered } from "./drafts.js";
import { formOrJson } from "./forms.js";
import { isRecord, own, same } from "./json.js";
import { messageEditor } from "./message-editor.js";
import { fieldName } from "./values.js";
import { alertBox, guarded } from "./widgets.js";

function changedFields(before, after) {
  if (!isRecord(after)) throw new Error("The state must be an object of fields.");
  const dropped = Object.keys(before).find((name) => !Object.hasOwn(after, name));
  if (dropped) throw new Error(`${dropped} cannot be left out. Give it a value, such as null.`);
  return Object.fromEntries(Object.entries(after).filter(([name, value]) => !same(value, own(before, name))));
}

/** `submit` gets {namespace, checkpoint, values, goto}. */
export async function offerFork(line, step, title, submit) {
  const address = { namespace: line.namespace, checkpoint: step.id }, key = `fork/${step.id}`;
  const offer = await get(path`inspector/threads/${line.thread}/fork`, address);
  const form = formOrJson({ type: "object", properties: offer.fields }, {
    key, label: "The state", initial: offer.values, definitions: offer.definitions, isPartial: true, keepsGiven: true, editorFor: messageEditor,
  });
  const due = [...new Set(offer.next)].join(", ") || "the end";
  const next = remembered(el("select", { "aria-label": "Then run" },
    el("option", { value: "" }, offer.self_routing.length ? `as before (${due})` : "wherever the graph now leads"),
    offer.nodes.map((node) => el("option", { value: node }, node))), `${key}/next`);

  const dialog = $("fork"), alert = alertBox(), changes = el("span", { class: "muted small grow" });
  function listChanges() {
    try {
      const names = Object.keys(changedFields(offer.values, form.read())).map(fieldName);
      changes.textContent = names.length ? `Changes ${names.join(", ")}` : "No changes";
    } catch (error) {
      changes.textContent = error.message;
    }
  }
  const fork = guarded(alert, async () => {
    await submit({ ...address, values: changedFields(offer.values, form.read()), goto: next.value ? [next.value] : null });
    forget(key);
    dialog.close();
  });
  listChanges();
  dialog.replaceChildren(el("div", { class: "stack", input: listChanges },
    el("div", { class: "row" }, el("h2", { id: "fork-title", class: "grow" }, `Fork after ${title}`), form.toggle),
    el("p", { class: "muted" }, "The graph goes on from these values on a new branch. The present branch is kept."),
    el("div", { class: "scrolls" }, form.element),
    offer.self_routing.length > 0 && el("p", { class: "notice warn" },
      `${offer.self_routing.join(", ")} chose what comes next in its own code, which does not run again. To take another route, choose it here, or fork from the step before.`),
    el("label", { class: "row" }, "Then run", next),
    alert,
    el("div", { class: "row" }, changes, el("button", { click: () => dialog.close() }, "Cancel"), el("button", { class: "primary", click: fork }, "Fork and run"))));
  dialog.showModal();
}
