// The form's downloads in Firefox, which saves files in its own way. reports.js lends its browser.
import assert from "node:assert/strict";
import { startServer } from "../harness.js";
import { unzipped } from "./zip.js";

/** @param {Awaited<ReturnType<import("../browsers.js").startPage>>} browser */
export async function checkDownloads({ page, download }) {
  const server = await startServer();
  const savedBy = (/** @type {string} */ id) => download(() => page.click(`#${id}`));
  await page.goto(`${server.url}#view=scale&model=llama3-1b&layers=2&gpus=8,16&global_batch=16`);
  await page.waitForSelector("body[data-state=answered]");
  assert.equal(JSON.parse(String((await savedBy("save")).bytes)).values.model, "llama3-1b");
  assert.equal(JSON.parse(String((await savedBy("save-json")).bytes)).points.length, 2);
  assert.match(String((await savedBy("save-report")).bytes), /<h1>.*llama3-1b/);
  const kit = await savedBy("save-kit");
  assert.equal(kit.name, "prerun-kit.zip");
  assert.match(unzipped(kit.bytes)["prerun-kit/nccl-2-nodes.sbatch"], /#SBATCH --nodes=2/);
  await page.select("#launch-target", "torchtitan");
  assert.match(unzipped((await savedBy("save-launch")).bytes)["torchtitan-8-gpus/job.toml"], /global_batch_size = 16/);
  await server.stop();
  console.log("ok: Firefox saves the form, the result, the report, the kit and the launch files");
}
