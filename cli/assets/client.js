// Talks to the server, which tells of its progress line by line. A request that is given up ends
// the work that it started.
import { toJson } from "./saving.js";

/** @import { Configuration } from "./configuration.js" */
/** @typedef {{field: string | null, message: string, file?: string, remedy?: string}} Complaint */
/** @typedef {{read: string[], assumed: string[], unused?: string}} FileReport */
/**
 * What the server derives from the user's choices; cli/web/question/hints.h describes it.
 * @typedef {object} Derived
 * @property {Record<string, string>} suggested
 * @property {Record<string, string>} notes
 * @property {string[]} absent
 * @property {Record<string, string>} machines
 * @property {Record<string, string>} reasons
 * @property {Record<string, FileReport>} files
 * @property {Record<string, string>} launches
 */
/** @typedef {{stage: string, done: number, total: number}} Progress */
/** @typedef {{form?: Derived, progress?: Progress}} News */
/** @typedef {{command: string, page: string, shown_page: string, result: any, cautions: Complaint[], form: Derived}} Answer */
/** @typedef {{errors: Complaint[], form?: Derived, passing?: boolean}} Refusal */
/** @typedef {{signal: AbortSignal, hear: (news: News) => void}} Listener */
/** @typedef {import("./configuration.js").KeptFile & {task?: string, tells_job?: boolean, tells_model?: boolean}} Uploaded */
/** @typedef {{name: string, zip_hex: string, files: string[], notes: string[]}} Archive */

const REMEMBERED_ANSWERS = 50;
const LINES = "application/x-ndjson";
const JSON_TYPE = "application/json";

/** @type {Map<string, Answer>} */
const answers = new Map();

/**
 * @param {ReadableStream<BufferSource>} body
 * @param {Listener} listener
 */
async function lastLine(body, listener) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let last, rest = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines.filter(Boolean)) {
      last = JSON.parse(line);
      if (!last.reply && !listener.signal.aborted) listener.hear(last);
    }
  }
  if (!last?.reply) throw new Error("the reply was cut short");
  return last;
}

/**
 * @param {string} url
 * @param {string} type
 * @param {BodyInit} body
 * @param {Listener} listener
 * @returns {Promise<any>}
 */
async function post(url, type, body, listener) {
  try {
    const headers = { "Content-Type": type, Accept: LINES };
    const response = await fetch(url, { method: "POST", headers, body, signal: listener.signal });
    const { status, reply } =
      response.body && response.headers.get("Content-Type") === LINES
        ? await lastLine(response.body, listener)
        : { status: response.status, reply: await response.json() };
    return { ...reply, ...(status >= 500 && { passing: true }) };
  } catch {
    const message = "the server does not answer; check that prerun ui is still running";
    return { errors: [{ field: null, message }], passing: true };
  }
}

/**
 * @param {Configuration} configuration
 * @param {number} pauseMs lets the user finish typing first
 * @param {Listener} listener
 * @returns {Promise<Answer | Refusal>}
 */
export async function ask(configuration, pauseMs, listener) {
  const body = JSON.stringify(toJson(configuration));
  const known = answers.get(body);
  if (known) return known;
  await new Promise((resume) => setTimeout(resume, pauseMs));
  const reply = await post("answer", JSON_TYPE, body, listener);
  if ("result" in reply) answers.set(body, reply);
  for (const old of [...answers.keys()].slice(0, -REMEMBERED_ANSWERS)) answers.delete(old);
  return reply;
}

/**
 * @param {File} file
 * @param {Listener} listener
 * @returns {Promise<Uploaded | Refusal>}
 */
export function upload(file, listener) {
  return post(`upload?${new URLSearchParams({ name: file.name })}`, "application/octet-stream", file, listener);
}

/**
 * @param {Configuration} configuration
 * @param {Record<string, string>} wanted
 * @param {Listener} listener
 * @returns {Promise<Archive | Refusal>}
 */
export function fetchArchive(configuration, wanted, listener) {
  return post(`download?${new URLSearchParams(wanted)}`, JSON_TYPE, JSON.stringify(toJson(configuration)), listener);
}
