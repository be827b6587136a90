// Adding exports, and reading one again with a choice made. The server keeps no copy, so this tab holds them.

import { el } from "../shared/dom.js";
import { uncover } from "./chat.js";
import { $, $$, NO_FILTERS, notify, refresh, rendered, request, select } from "./page.js";

const picker = $("#picker");
const dialog = $("#settle");
/** Each upload is {name, file, options, card}, and is found by the id of an import or by its card. */
const uploads = new Map();
let settling;

const button = (action, text) => el("button", { "data-action": action }, text);

async function send(upload) {
  const { file, options } = upload;
  upload.card?.remove();
  const card = (upload.card = el("div", { class: "card upload working" }, `Reading ${file.name}`));
  uploads.set(card, upload);
  $("#uploads").append(card);
  try {
    const limit = Number(picker.dataset.limit);
    if (file.size > limit) {
      throw new Error(`It is over the limit of ${limit / 1e9} GB. Zip it, or export it in parts.`);
    }
    await file.slice(0, 1).arrayBuffer().catch(() => {
      upload.file = null;
      throw new Error("It is a folder, or has changed since you chose it. Add the file again.");
    });
    const query = { name: file.name, options: JSON.stringify(options) };
    const { ids } = await (await request("POST", "/imports", { query, body: file })).json();
    for (const id of ids) {
      uploads.set(id, upload);
      localStorage.setItem(`options ${id}`, query.options); // So that a later choice adds to these.
    }
    card.remove();
    return true;
  } catch (error) {
    const reason = el("p", {}, error.html ? rendered(error.html) : error.message);
    card.className = "card upload refused";
    card.replaceChildren(
      el("div", {}, el("b", {}, `${file.name} was not imported`), reason),
      el("div", { class: "actions" }, button("choose", "Adjust"), button("dismiss", "Dismiss")),
    );
    return false;
  }
}

async function sendAll(batch) {
  notify("");
  uncover();
  scrollTo(0, 0);
  const read = [];
  for (const upload of batch) if (await send(upload)) read.push(upload.name);
  if (!read.length) return;
  select({ sample: "", ...NO_FILTERS });
  history.pushState(null, "", "#data");
  await refresh();
  notify(`Read ${read.length === 1 ? read[0] : `${read.length} files`}. Check the figures below, then open the brief.`);
}

/** Oldest first, because a later import replaces the days that it shares with an earlier one. */
const add = (files) =>
  sendAll([...files].sort((a, b) => a.lastModified - b.lastModified).map((file) => ({ name: file.name, file, options: {} })));

function addColumn(field = "spend", header = "") {
  $("#columns").append($("#column").content.cloneNode(true));
  const row = $("#columns").lastElementChild;
  $("select", row).value = field;
  return Object.assign($("input", row), { value: header });
}

function openDialog(upload, option, field) {
  const form = $("form", dialog);
  const { columns = {}, period = [], ...others } = upload.options;
  settling = upload;
  form.reset();
  $("h2 span", dialog).textContent = upload.name;
  $("#again").hidden = Boolean(upload.file);
  form.elements.file.required = !upload.file;
  for (const [name, value] of Object.entries(others)) form.elements[name].value = value;
  period.forEach((day, index) => (form.elements.period[index].value = day));
  $("#columns").replaceChildren();
  for (const pair of Object.entries(columns)) addColumn(...pair);
  dialog.showModal();
  if (field && !(field in columns)) addColumn(field).focus();
  else if (upload.file) $(`[name="${option}"]`, form)?.focus();
}

export const actions = {
  pick: () => picker.click(),
  addColumn: () => addColumn().focus(),
  closeDialog: () => dialog.close(),
  dismiss: (pressed) => pressed.closest(".upload").remove(),
  choose(pressed) {
    const card = pressed.closest(".import, .upload");
    const { id, file: name } = card.dataset;
    const known = uploads.get(id ?? card) ?? { name, options: JSON.parse(localStorage.getItem(`options ${id}`)) ?? {} };
    const { option, value, field } = pressed.dataset;
    const chosen = field ? { ...known.options.columns, [field]: value } : value;
    const upload = value ? { ...known, options: { ...known.options, [option]: chosen } } : known;
    return value && upload.file ? sendAll([upload]) : openDialog(upload, option, field);
  },
  async removeImport(pressed) {
    const { id, file } = pressed.closest(".import").dataset;
    if (!confirm(`Remove ${file} from the analyst? The file itself is not touched.`)) return;
    await request("DELETE", `/imports/${id}`);
    localStorage.removeItem(`options ${id}`);
    select(NO_FILTERS);
    await refresh();
    notify(`Removed ${file}.`);
  },
};

export const forms = {
  settle(form) {
    const data = new FormData(form);
    const options = Object.fromEntries(
      $$(":scope > .fields [name]", form).filter((input) => input.value).map(({ name, value }) => [name, value.trim()]),
    );
    const [first, last] = data.getAll("period");
    if (first || last) options.period = [first || last, last || first];
    const headers = data.getAll("header");
    options.columns = Object.fromEntries(data.getAll("field").map((field, index) => [field, headers[index].trim()]));
    const file = settling.file ?? data.get("file");
    dialog.close();
    return sendAll([{ ...settling, name: file.name, file, options }]);
  },
};

export function acceptFiles(attempt) {
  if (!picker) return;
  picker.addEventListener("change", () => {
    const files = [...picker.files];
    picker.value = "";
    attempt(() => add(files));
  });
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (dialog.open || !event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", type === "dragover");
      if (type === "drop") attempt(() => add(event.dataTransfer.files));
    });
  }
}
