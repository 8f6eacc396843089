// The web form as a user meets it, against the built program. An argument runs only the tests whose
// names hold it.
import assert from "node:assert/strict";
import { tests as choices } from "./form/choices.js";
import { faults, field, page, server, settled, stop } from "./form/driver.js";
import { tests as errors } from "./form/errors.js";
import { tests as files } from "./form/files.js";
import { tests as views } from "./form/views.js";

/** @type {import("./form/driver.js").Tests} */
const last = {
  async "a stopped server is reported"() {
    await page.goto(server.url);
    await settled();
    await server.stop();
    await field("Global batch").fill("16");
    await settled("failed");
    assert.match(await page.innerText("#problems"), /still running/);
  },

  async "no script failed, and nothing came from outside"() {
    assert.deepEqual(faults, []);
  },
};

for (const [name, test] of Object.entries({ ...choices, ...errors, ...files, ...views, ...last })) {
  if (!name.includes(process.argv[2] ?? "")) continue;
  try {
    await test();
    console.log(`ok: ${name}`);
  } catch (error) {
    console.error(`FAILED: ${name}\n`, error);
    process.exitCode = 1;
  }
}
await stop();
