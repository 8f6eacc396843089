// The heads of the three views, and their downloads.
import assert from "node:assert/strict";
import { checkedResult, errorBeside, field, open, page, press, savedBy, settled, shownCommand, shownResult } from "./driver.js";
import { unzipped } from "./zip.js";

const SMALL = "model=gpt2&layers=2&global_batch=16&seq_len=256";

/** @type {import("./driver.js").Tests} */
export const tests = {
  async "the chart's figures are the report's, and a sized job goes on to the band"() {
    await open("model=qwen3-4b&global_batch=8&seq_len=512&gpus=4,8");
    for (const [measure, column] of [["Time", "time"], ["Cost", "cost"]]) {
      await page.locator(`.segments label:has-text("${measure}") input`).check();
      const index = (await page.locator("#report th").allInnerTexts()).indexOf(column);
      const cells = page.locator("#report tbody tr", { hasText: "best mix, no offload" }).first().locator("> *");
      assert.equal(await page.innerText(".bars .leading .value"), await cells.nth(index).innerText());
    }
    const sized = (await shownResult()).techniques.at(-1);
    await press("See how it scales →");
    await settled();
    const { points, doublings } = await shownResult();
    const { step_time_s } = points.find((/** @type {any} */ { gpus }) => gpus === sized.gpus);
    assert.ok(step_time_s.low < sized.step_time_s && sized.step_time_s < step_time_s.high);
    assert.equal(await page.locator(".band circle").count(), points.length + doublings.length);
    await page.goBack();
    await page.getByText("Each technique").waitFor();
  },

  async "a slow network shows its knee, and the kit and the launch files are for that job"() {
    await open("view=scale&server=ethernet-100g&gpus=8,32&global_batch=32&weak=true&seq_len=1024");
    assert.match(await page.innerText("#cards"), /Knee\s+16 GPUs/, "the first count that leaves the server");
    const kit = unzipped(await savedBy("Download the kit"));
    assert.match(kit["prerun-kit/nccl-4-nodes.sbatch"], /#SBATCH --nodes=4/);
    assert.doesNotMatch(Object.values(kit).join(), /prerun-ui-/);
    await page.selectOption("#launch-target", "torchtitan");
    await page.selectOption("#launch-gpus", "32");
    const launch = unzipped(await savedBy("Download the files"));
    assert.match(launch["torchtitan-32-gpus/job.toml"], /global_batch_size = 128/);
  },

  async "machines are compared side by side"() {
    await open(`view=compare&${SMALL}`);
    await field("Server", "Machine 2").selectOption("dgx-h100");
    await settled("failed");
    assert.match(await errorBeside("Server", "Machine 2"), /same as machine 1/);
    const added = await page.locator(".adder").evaluate((/** @type {HTMLElement} */ adder) => {
      let clicks = 0;
      for (; !adder.hidden && clicks < 9; clicks++) adder.click();
      for (const machine of [4, 5]) document.querySelector(`[aria-label="Machine ${machine}"] button`)?.dispatchEvent(new Event("click"));
      return clicks;
    });
    assert.equal(added, 4);
    await press("Remove");
    await page.locator('[aria-label="Machine 2"] summary').click();
    await field("Transport", "Machine 2").selectOption("tcp");
    await settled();
    const { cases, best_value } = await checkedResult();
    assert.match(await shownCommand(), /--replan/);
    assert.ok(cases[1].step_time_s > cases[0].step_time_s, "TCP is slower than InfiniBand");
    const cards = await page.locator(".machines li").allInnerTexts();
    assert.equal(cards.length, 3);
    assert.match(cards[1], /^dgx-h100, tcp[^]*Best layout[^]*Capital\s+\$[^]*Power\s+[\d.]+ kW[^]*Network\s+.*tcp[^]*Placement/);
    assert.equal(await page.innerText(".machines .leading h3"), best_value);
    assert.match(String(await savedBy("Save the buyer's page")), /^<!doctype html>[^]*dgx-h100, tcp/i);
  },

  async "every view fits a narrow window"() {
    await page.setViewportSize({ width: 320, height: 640 });
    for (const view of ["size", "scale", "compare"]) {
      await open(`view=${view}&${SMALL}`);
      await page.locator('[aria-label="Server"] summary').click();
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
      const [peek, finding] = [await page.textContent("#peek"), await page.textContent("#finding")];
      assert.ok(peek && finding?.startsWith(peek));
    }
  },
};
