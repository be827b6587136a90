// Small parts that the whole page uses.
import { el } from "../dom.js";
import { recall, remember } from "./drafts.js";

const TONES = { busy: "busy", running: "busy", interrupted: "warn", paused: "warn", error: "bad", failed: "bad" };
const WORDS = { busy: "running", interrupted: "paused", error: "failed" };

export const badge = (status) => el("span", { class: `badge ${TONES[status] ?? ""}` }, WORDS[status] ?? status);

export const alertBox = () => el("p", { class: "notice bad text", role: "alert" });

export const quietButton = (label, click, attributes = {}) => el("button", { type: "button", class: "quiet", click, ...attributes }, label);

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const moment = (time) => new Date(time).toLocaleString([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

export function duration(seconds) {
  const ms = seconds * 1000;
  return ms >= 1000 ? `${(ms / 1000).toFixed(1)} s` : `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
}

/** Its content is made when it is first opened, and it stays as the person left it. `build` may be async. */
export function fold(key, summary, build, { open = false, kind = "" } = {}) {
  const details = el("details", { class: kind }, el("summary", { "data-key": key }, summary));
  let isBuilt = false;
  function fill() {
    if (!details.open || isBuilt) return;
    isBuilt = true;
    const add = (content) => details.append(el("div", { class: "folded" }, content));
    const content = build();
    if (content instanceof Promise) content.then(add, (error) => add(el("p", { class: "notice bad" }, error.message)));
    else add(content);
  }
  details.open = recall(`fold/${key}`) ?? open;
  fill();
  details.addEventListener("toggle", () => {
    remember(`fold/${key}`, details.open);
    fill();
  });
  return details;
}

/** An event handler that runs one `action` at a time, and shows its failure in `alert`. */
export function guarded(alert, action) {
  let isAtWork = false;
  return async (event) => {
    event?.preventDefault();
    if (isAtWork) return;
    isAtWork = true;
    alert.textContent = "";
    try {
      await action(event);
    } catch (error) {
      alert.textContent = error.message;
      for (let closed; (closed = error.control?.closest("details:not([open])")); ) closed.open = true;
      error.control?.focus();
    } finally {
      isAtWork = false;
    }
  };
}

/** A quick run is over before the second click of a double click, which would then start another. */
export function ignoreDoubleClicks() {
  const ignore = (event) => {
    if (event.detail < 2 || !event.target.closest("button:not(.quiet)")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  document.addEventListener("click", ignore, { capture: true });
}
