// Sends dropped files to the server, one after another.
import { upload } from "./client.js";
import { MAX_FILE_MIB, MOST_FILES } from "./files.js";
import { beginWait } from "./waiting.js";

/** @import { Listener, Uploaded } from "./client.js" */
/** @import { Refused } from "./files.js" */

/**
 * @param {File} file
 * @param {Listener} listener
 * @returns {Promise<Uploaded | string>} the reason, when it is not taken
 */
async function send(file, listener) {
  if (file.size > MAX_FILE_MIB * 2 ** 20)
    return `the form takes files of up to ${MAX_FILE_MIB} MiB; give a larger one to the command line`;
  const isReadable = await file.slice(0, 1).arrayBuffer().then(() => true, () => false);
  if (!isReadable) return "it cannot be read; of a folder, drop the files themselves";
  const reply = await upload(file, listener);
  return "errors" in reply ? reply.errors[0].message : reply;
}

/**
 * Takes none of them when it is cancelled.
 * @param {File[]} files
 * @param {number} kept how many the form has already
 */
export async function sendFiles(files, kept) {
  /** @type {Uploaded[]} */
  const taken = [];
  /** @type {Refused[]} */
  const refused = [];
  if (kept + files.length > MOST_FILES)
    return { taken, refused: [{ name: `A drop of ${files.length}`, message: `the form holds up to ${MOST_FILES} files` }] };
  const wait = beginWait("Reading");
  for (const [done, file] of files.entries()) {
    wait.hear({ progress: { stage: `Reading ${file.name}`, done, total: files.length } });
    const sent = await send(file, wait);
    if (wait.signal.aborted) return { taken: [], refused: [] };
    if (typeof sent === "string") refused.push({ name: file.name, message: sent });
    else taken.push(sent);
  }
  wait.stop();
  return { taken, refused };
}
