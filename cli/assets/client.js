// Asks the server. One question is open at a time: a new one ends the simulation of the last.

/** @import { Answer } from "./answer.js" */
/** @import { Configuration } from "./configuration.js" */
/** @import { Complaint } from "./form.js" */
/** @typedef {Answer | {errors: Complaint[], passing?: boolean}} Reply */

const REMEMBERED_ANSWERS = 50;

/**
 * @param {string} body
 * @param {AbortSignal} signal
 * @returns {Promise<Reply>}
 */
async function post(body, signal) {
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch("answer", { method: "POST", headers, body, signal });
    return { ...(await response.json()), ...(response.status >= 500 && { passing: true }) };
  } catch {
    const message = "the server does not answer; check that prerun ui is still running";
    return { errors: [{ field: null, message }], passing: true };
  }
}

export class Client {
  /** @type {Map<string, Answer>} */
  answers = new Map();
  open = new AbortController();

  /**
   * Gives undefined when a later question has overtaken this one.
   * @param {Configuration} configuration
   * @param {number} pauseMs lets the user finish typing first
   * @returns {Promise<Reply | undefined>}
   */
  async ask(configuration, pauseMs) {
    const body = JSON.stringify(configuration);
    this.open.abort();
    const { signal } = (this.open = new AbortController());
    if (this.answers.has(body)) return this.answers.get(body);
    await new Promise((resume) => setTimeout(resume, pauseMs));
    const reply = await post(body, signal);
    if (signal.aborted) return undefined;
    if ("result" in reply) this.answers.set(body, reply);
    for (const old of [...this.answers.keys()].slice(0, -REMEMBERED_ANSWERS)) this.answers.delete(old);
    return reply;
  }
}
