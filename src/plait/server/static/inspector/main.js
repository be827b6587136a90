// The page as a whole: it opens what the address names, and notices when the server has been reloaded.
import { $, el } from "../dom.js";
import { addressOf, readAddress } from "./address.js";
import { get, post } from "./api.js";
import { Graph } from "./graph.js";
import { keepsNumbers } from "./json.js";
import { findThread } from "./session.js";
import { secret, signOut } from "./sign-in.js";
import { ThreadList } from "./thread-list.js";
import { ThreadView } from "./thread-view.js";
import { guarded, ignoreDoubleClicks } from "./widgets.js";

const POLL_MS = 1000, SLOW_MS = 700;

const list = new ThreadList();
let server = null; // the status of the process that the page was last made from
let graphIds = [];
let view = null;
let turn = 0; // a navigation that has been overtaken stops

async function navigate({ isReload = false } = {}) {
  const wanted = readAddress(), own = ++turn, open = view?.session;
  if (!isReload && open?.thread && open.thread === wanted.thread && open.graph.id === wanted.graph) return view.turnTo(wanted);

  // A thread knows its own graph, whatever a link says.
  const named = (wanted.thread && (await findThread(wanted.thread))?.metadata.graph_id) || wanted.graph;
  const id = graphIds.includes(named) ? named : graphIds[0];
  const isLost = named && named !== id;
  $("graphs").value = id; // before loading it, so that another can be chosen if this one is broken
  const graph = !isReload && open?.graph.id === id ? open.graph : await Graph.load(id);
  if (own !== turn) return;

  $("problem").textContent = isLost ? `This server has no graph called “${named}”.` : "";
  const position = isReload && $("scroller").scrollHeight - $("scroller").scrollTop;
  let listed;
  function updateList(about) {
    const now = JSON.stringify([about, view?.session.line.steps.length > 0]);
    if (now !== listed) list.turnTo(id, about?.thread_id).catch(() => {}); // the next poll reports what is wrong
    listed = now;
  }
  view?.close();
  view = new ThreadView({ ...wanted, graph, thread: isLost ? null : wanted.thread, isDev: server.dev }, updateList);
  await view.session.refresh();
  $("scroller").scrollTop = $("scroller").scrollHeight - position;
}

async function connect(status) {
  const { user } = await get("info");
  $("user").textContent = user ?? "";
  $("sign-out").hidden = !secret();
  const assistants = await post("assistants/search", { metadata: { created_by: "system" }, limit: 1000, select: ["graph_id"] });
  graphIds = [...new Set(assistants.map((assistant) => assistant.graph_id))];
  $("graphs").replaceChildren(...graphIds.map((id) => el("option", { value: id }, id)));
  if (server) $("reloaded").textContent = `Reloaded at ${new Date().toLocaleTimeString()}`;
  server = status;
  await guarded($("problem"), () => navigate({ isReload: true }))();
}

async function poll() {
  // During a reload, a request waits for the new process.
  const slow = setTimeout(() => server?.dev && !$("sign-in").open && ($("connection").textContent = "Reloading…"), SLOW_MS);
  try {
    const status = await get("inspector/status", {}, { signsIn: true }).finally(() => clearTimeout(slow));
    $("connection").textContent = "";
    $("dev").hidden = !status.dev;
    $("broken").hidden = !status.error;
    if ($("broken-report").textContent !== (status.error ?? "")) $("broken-report").textContent = status.error ?? "";
    if (status.error) return;
    if (status.started !== server?.started) await connect(status);
    else if (view && !document.hidden) await Promise.all([view.session.poll(), list.poll()]);
  } catch (error) {
    $("connection").textContent = error.status ? error.message.split("\n")[0] : "The server cannot be reached. Trying again.";
    if (error.status === undefined) throw error;
  } finally {
    setTimeout(poll, POLL_MS);
  }
}

const focusInput = () => $("composer").querySelector("textarea, input, select")?.focus();
const openAddress = () => guarded($("problem"), navigate)();

ignoreDoubleClicks();
window.onhashchange = () => server && openAddress();
$("skip").onclick = focusInput;
$("sign-out").onclick = signOut;
$("graphs").onchange = () => (location.hash = addressOf({ graph: $("graphs").value }));
$("new").onclick = async () => {
  history.pushState(null, "", addressOf({ graph: $("graphs").value }));
  await openAddress();
  focusInput();
};
$("widen").onclick = () => ($("widen").textContent = document.body.classList.toggle("widened") ? "Narrower" : "Wider");

if (keepsNumbers) poll();
else $("problem").textContent = "This browser would round large numbers. Use Chrome 114, Firefox 135, Safari 18.4 or later.";
