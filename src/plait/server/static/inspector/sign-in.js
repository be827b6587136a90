// The secret that goes with every request: an API key, or whatever the project's own `auth` looks for.
import { $ } from "../dom.js";

const KEY = "plait-secret";
let asking = null;

export const secret = () => sessionStorage.getItem(KEY) ?? "";

export function credentials() {
  const [, name, value] = secret().match(/^([\w-]+): +(.+)$/) ?? [];
  if (name) return { [name]: value };
  const token = secret().replace(/^Bearer +/i, "");
  return token ? { Authorization: `Bearer ${token}`, "X-Api-Key": token } : {};
}

export function askForSecret(reason) {
  const dialog = $("sign-in");
  asking ??= new Promise((resolve) => {
    const refusal = `That was not accepted. ${typeof reason === "string" ? reason : ""}`;
    dialog.querySelector("[role=alert]").textContent = secret() ? refusal : "";
    dialog.onclose = () => {
      sessionStorage.setItem(KEY, dialog.querySelector("input").value.replace(/[^ -~]/g, "").trim());
      asking = null;
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

/** The drafts go too, since the next person in this tab must not see them. */
export function signOut() {
  sessionStorage.clear();
  location.hash = "";
  location.reload();
}
