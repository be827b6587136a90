// Adding exports, and reading one again with a choice made. The server keeps no copy, so this tab holds them.

import { el } from "../shared/dom.js";
import { uncover } from "./chat.js";
import { $, $$, NO_FILTERS, notify, refresh, rendered, request, select, selection } from "./page.js";
import { askAbout } from "./questions.js";

const picker = $("#picker");
const dialog = $("#settle");
/** Each upload is {name, file or held, options, card}, and is found by the id of an import or by its card. */
const uploads = new Map();
let settling, picking;
let latestBatch = Promise.resolve();

function heldAt(pressed) {
  const { name, held } = pressed.closest("[data-held]").dataset;
  return { name, held, options: {} };
}

const button = (action, text) => el("button", { "data-action": action }, text);

function showRefusal(upload, error) {
  const title = `${upload.name} ${error.question ? "needs an answer" : "was not imported"}`;
  const reason = el("p", {}, error.html ? rendered(error.html) : error.message);
  const next = error.question ? button("answerUpload", "Answer") : button("choose", "Adjust");
  upload.card.className = "card upload refused";
  upload.card.replaceChildren(
    el("div", {}, el("b", {}, title), reason),
    el("div", { class: "actions" }, next, button("dismiss", "Dismiss")),
  );
}

async function post(upload) {
  const { file, held } = upload;
  const options = JSON.stringify(upload.options);
  if (held) return request("POST", "/held", { query: { path: held, options } });
  const limit = Number(picker.dataset.limit);
  if (file.size > limit) throw new Error(`It is over the limit of ${limit / 1e9} GB. Zip it, or export it in parts.`);
  await file.slice(0, 1).arrayBuffer().catch(() => {
    upload.file = null;
    throw new Error("It is a folder, or has changed since you chose it. Add the file again.");
  });
  return request("POST", "/imports", { query: { name: file.name, options }, body: file });
}

/** Resolves to the clients of what was imported, or to null if nothing was. */
async function send(upload) {
  upload.card?.remove();
  upload.card = el("div", { class: "card upload working" }, `Reading ${upload.name}`);
  uploads.set(upload.card, upload);
  $("#uploads").append(upload.card);
  try {
    const { ids, clients } = await (await post(upload)).json();
    // These are about the other imports of that moment, so they do not hold for a later reading.
    const { overlap, renamed, replaces, ...options } = upload.options;
    for (const id of ids) {
      uploads.set(id, { ...upload, options });
      localStorage.setItem(`options ${id}`, JSON.stringify(options)); // So that a later choice adds to these.
    }
    upload.card.remove();
    return clients;
  } catch (error) {
    showRefusal(upload, error);
    const answer = error.question && (await askAbout(error.question));
    return answer ? send({ ...upload, options: { ...upload.options, ...answer } }) : null;
  }
}

async function sendAll(batch) {
  notify("");
  uncover();
  scrollTo(0, 0);
  const read = [];
  let client = selection.get("client");
  for (const upload of batch) {
    const clients = await send(upload);
    if (!clients) continue;
    read.push(upload.name);
    if (!clients.includes(client)) client = ""; // Or the filter would hide the new card.
  }
  if (!read.length) return;
  select({ ...NO_FILTERS, sample: "", client });
  history.pushState(null, "", "#data");
  await refresh();
  notify(`Read ${read.length === 1 ? read[0] : `${read.length} files`}. Check the figures below, then open the brief.`);
}

/** One batch at a time, since each may have a question to ask. */
const queue = (batch) => (latestBatch = latestBatch.catch(() => {}).then(() => sendAll(batch)));

function add(files, options = {}) {
  const client = $$(".drop input").find((input) => input.offsetParent)?.value.trim();
  return queue([...files].map((file) => ({ name: file.name, file, options: { ...(client && { client }), ...options } })));
}

function pick(options) {
  picking = options;
  picker.multiple = !options.replaces;
  picker.click();
}

function addColumn(field = "spend", header = "") {
  $("#columns").append($("#column").content.cloneNode(true));
  const row = $("#columns").lastElementChild;
  $("select", row).value = field;
  return Object.assign($("input", row), { value: header });
}

function openDialog(upload, option, field) {
  const form = $("form", dialog);
  const { columns = {}, period = [], overlap, renamed, replaces, ...others } = upload.options;
  settling = upload;
  form.reset();
  $("h2 span", dialog).textContent = upload.name;
  $("#again").hidden = Boolean(upload.file || upload.held);
  form.elements.file.required = !$("#again").hidden;
  for (const [name, value] of Object.entries(others)) form.elements[name].value = value;
  period.forEach((day, index) => (form.elements.period[index].value = day));
  $("#columns").replaceChildren();
  for (const pair of Object.entries(columns)) addColumn(...pair);
  dialog.showModal();
  if (field && !(field in columns)) addColumn(field).focus();
  else if ($("#again").hidden) $(`[name="${option}"]`, form)?.focus();
}

export const actions = {
  pick: () => pick({}),
  pickCorrection: (pressed) => pick({ replaces: pressed.closest(".import").dataset.id }),
  answerUpload: (pressed) => queue([uploads.get(pressed.closest(".upload"))]),
  async answerHeld(pressed) {
    const options = await askAbout($("template", pressed.closest("li")).innerHTML);
    if (options) await queue([{ ...heldAt(pressed), options }]);
  },
  addColumn: () => addColumn().focus(),
  dismiss: (pressed) => pressed.closest(".upload").remove(),
  choose(pressed) {
    const card = pressed.closest(".import, .upload, [data-held]");
    const { id, file: name } = card.dataset;
    const known = card.dataset.held ? heldAt(pressed) : uploads.get(id ?? card) ?? { name, options: JSON.parse(localStorage.getItem(`options ${id}`)) ?? {} };
    const { option, value, field } = pressed.dataset;
    const chosen = field ? { ...known.options.columns, [field]: value } : value;
    const upload = value ? { ...known, options: { ...known.options, [option]: chosen } } : known;
    return value && (upload.file || upload.held) ? queue([upload]) : openDialog(upload, option, field);
  },
  async removeImport(pressed) {
    const { id, file } = pressed.closest(".import").dataset;
    if (!confirm(`Remove ${file} from the analyst? The file itself is not touched.`)) return;
    await request("DELETE", `/imports/${id}`);
    localStorage.removeItem(`options ${id}`);
    select({ account: "", campaign: "" });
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
    const { overlap, renamed, replaces } = settling.options;
    const file = settling.file ?? data.get("file");
    dialog.close();
    return queue([{ ...settling, name: file.name || settling.name, file, options: { overlap, renamed, replaces, ...options } }]);
  },
};

export function acceptFiles(attempt) {
  if (!picker) return;
  picker.addEventListener("change", () => {
    const files = [...picker.files];
    picker.value = "";
    attempt(() => add(files, picking));
    picking = {};
  });
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if ($("dialog[open]") || !event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", type === "dragover");
      if (type === "drop") attempt(() => add(event.dataTransfer.files));
    });
  }
}
