// Whose an import is, and what items and clients are called.

import { $, change, select, selection } from "./page.js";
import { askAbout } from "./questions.js";

const dialog = $("#assigning");
let assigning;

const renameOf = (button) => ({ json: { ...button.closest("li").dataset } });

async function assign(json) {
  const before = () => {
    dialog.close();
    select({ client: "", account: "", campaign: "" });
  };
  try {
    await change(`Changed ${assigning.file}.`, "POST", `/imports/${assigning.id}`, { json, before });
  } catch (error) {
    if (!error.question) throw error;
    const answer = await askAbout(error.question);
    if (answer) await assign({ ...json, ...answer });
  }
}

export const actions = {
  confirmRename: (button) => change("Confirmed. They count as one.", "POST", "/renames", renameOf(button)),
  undoRename: (button) => change("They count as two.", "POST", "/renames/undo", renameOf(button)),
  openAssign(button) {
    assigning = button.closest(".import").dataset;
    const { client, platform } = $("form", dialog).elements;
    $("h2 span", dialog).textContent = assigning.file;
    $(".failure", dialog).textContent = "";
    [client.value, platform.value] = [assigning.client, assigning.platform];
    dialog.showModal();
  },
};

export const forms = {
  assign(form) {
    const given = [...new FormData(form)].map(([name, value]) => [name, value.trim()]);
    return assign(Object.fromEntries(given.filter(([name, value]) => value !== assigning[name])));
  },
  renameItem(form) {
    const json = Object.fromEntries(new FormData(form));
    return change(`${json.old} is now ${json.new}.`, "POST", "/renames", { json, before: () => form.reset() });
  },
  renameClient(form) {
    const json = Object.fromEntries(new FormData(form));
    const before = () => {
      form.reset();
      if (selection.get("client") === json.old) select({ client: "", account: "", campaign: "" });
    };
    return change(`${json.old} is now ${json.new}.`, "POST", "/clients/rename", { json, before });
  },
};
