// The dialog for what the importer must ask before it changes anything.

import { $, $$, rendered } from "./page.js";

const dialog = $("#asking");
let answer;

/** Resolves to the import options that the user chose, or to null for "not now". */
export function askAbout(html) {
  $("form", dialog).replaceChildren(rendered(html));
  answer = null;
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(answer), { once: true }));
}

export const forms = {
  answerQuestion(form) {
    const data = new FormData(form);
    answer = JSON.parse(data.get("choice"));
    for (const name of ["client", "platform"]) if (data.has(name)) answer[name] = data.get(name).trim();
    if (data.has("period")) answer.period = data.getAll("period");
    dialog.close();
  },
};

// Only the chosen answer's fields are asked for.
dialog?.addEventListener("change", ({ target }) => {
  if (target.name !== "choice") return;
  const chosen = target.closest("div");
  for (const input of $$(".needed input", dialog)) input.disabled = !chosen.contains(input);
});
