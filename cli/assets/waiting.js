// The bar that tells how long work is going, with the button that cancels it.
import { byId, setText } from "./dom.js";

/** @import { Listener, News, Progress } from "./client.js" */
/** @typedef {Listener & {stop: () => void}} Wait */

const TICK_MS = 1000;

/** @type {Map<AbortController, {progress: Progress, startMs: number}>} */
const open = new Map();
let ticker = 0;

function draw() {
  const latest = [...open.values()].at(-1);
  byId("waiting").hidden = !latest;
  clearTimeout(ticker);
  if (!latest) return;
  const { stage, done, total } = latest.progress;
  const seconds = Math.floor((performance.now() - latest.startMs) / 1000);
  const bar = /** @type {HTMLProgressElement} */ (byId("progress"));
  bar.value = total > 1 ? done / total : 0;
  const parts = [stage, total > 1 && `${done} of ${total}`, seconds > 0 && `${seconds} s`];
  setText(byId("stage"), parts.filter(Boolean).join(" · "));
  ticker = window.setTimeout(draw, TICK_MS);
}

/**
 * @param {string} stage until the server names one
 * @param {(news: News) => void} onNews
 * @returns {Wait}
 */
export function beginWait(stage, onNews = () => {}) {
  const controller = new AbortController();
  const state = { progress: { stage, done: 0, total: 0 }, startMs: performance.now() };
  open.set(controller, state);
  controller.signal.addEventListener("abort", () => {
    open.delete(controller);
    draw();
  });
  draw();
  return {
    signal: controller.signal,
    stop: () => controller.abort(),
    hear(news) {
      state.progress = news.progress ?? state.progress;
      draw();
      onNews(news);
    },
  };
}

export function cancelWaits() {
  for (const controller of [...open.keys()]) controller.abort();
}
