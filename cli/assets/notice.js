// The line that comes up for a moment, to say what a button did.
import { byId } from "./dom.js";

const NOTICE_MS = 3500;

let timer = 0;

/**
 * @param {string} text
 * @param {number} lastingMs
 */
export function notify(text, lastingMs = NOTICE_MS) {
  byId("notice").textContent = text;
  clearTimeout(timer);
  timer = window.setTimeout(() => byId("notice").replaceChildren(), lastingMs);
}

/**
 * @param {string} what
 * @param {unknown} error
 */
export function notifyUnreadable(what, error) {
  const reason = error instanceof SyntaxError ? "it is not JSON" : /** @type {Error} */ (error).message;
  notify(`${what} cannot be loaded: ${reason}.`, 3 * NOTICE_MS);
}

/**
 * @param {string} what
 * @param {string} text
 */
export async function copy(what, text) {
  try {
    await navigator.clipboard.writeText(text);
    notify(`${what} copied`);
  } catch {
    prompt(`${what} to copy:`, text);
  }
}
