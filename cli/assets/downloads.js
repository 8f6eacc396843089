// The scaling view's last panel: what to take to a cluster, and how to bring measurements back.
import { fetchArchive } from "./client.js";
import { byId, download, html, sentence } from "./dom.js";
import { plural } from "./units.js";
import { beginWait } from "./waiting.js";

/** @import { Answer } from "./client.js" */
/** @import { Configuration } from "./configuration.js" */

/** @type {import("./waiting.js").Wait | undefined} */
let fetching;

/** @param {string} id */
function list(id) {
  return /** @type {HTMLSelectElement} */ (byId(id));
}

/**
 * Keeps what the user picked, while the list stays the same.
 * @param {string} id
 * @param {[value: string, text: string][]} options
 */
function offer(id, options) {
  if (list(id).textContent !== options.map(([, text]) => text).join(""))
    list(id).replaceChildren(...options.map(([value, text]) => html("option", { value }, text)));
}

/** @param {Answer} answer */
export function showDownloads({ result, form }) {
  byId("cluster").hidden = !result.points;
  byId("launch").hidden = Object.keys(form.launches).length === 0;
  byId("saved").replaceChildren();
  offer("launch-target", Object.entries(form.launches));
  /** @type {{gpus: number}[]} */
  const points = result.points ?? [];
  offer("launch-gpus", points.map(({ gpus }) => [`${gpus}`, `on ${plural(gpus, "GPU")}`]));
}

/** A download is for the question that it was asked of. */
export function stopDownload() {
  fetching?.stop();
}

/**
 * @param {Configuration} configuration
 * @param {Record<string, string>} wanted
 */
async function save(configuration, wanted) {
  stopDownload();
  const wait = (fetching = beginWait("Writing the files"));
  const reply = await fetchArchive(configuration, wanted, wait);
  if (wait.signal.aborted) return;
  wait.stop();
  byId("saved").classList.toggle("faulty", "errors" in reply);
  if ("errors" in reply)
    return byId("saved").replaceChildren(...reply.errors.map(({ message }) => html("p", {}, sentence(message))));
  download(reply.name, "application/zip", Uint8Array.from(reply.zip_hex.match(/../g) ?? [], (pair) => parseInt(pair, 16)));
  const head = html("p", {}, "Saved ", html("strong", {}, reply.name), `, with ${reply.files.join(", ")}.`);
  byId("saved").replaceChildren(head, ...reply.notes.map((note) => html("p", {}, sentence(note))));
}

/** @param {Configuration} configuration */
export function saveKit(configuration) {
  return save(configuration, { what: "kit" });
}

/** @param {Configuration} configuration */
export function saveLaunch(configuration) {
  return save(configuration, { what: list("launch-target").value, gpus: list("launch-gpus").value });
}
