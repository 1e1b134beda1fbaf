import { chromium } from "playwright-core";
import { afterAll, beforeAll, expect, test } from "vitest";
import { planHtml } from "../../src/plan/report/html.ts";
import { fleetPlan, hostilePlan, hugePlan, planOf, poolPlan } from "../plan/sample-plans.ts";
import { describeWith, program } from "../support/needs.ts";

describeWith(["chromium"], "the HTML report in Chromium", () => {
  let browser;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: program("chromium"), args: ["--disable-gpu", "--disable-quic"] });
  });
  afterAll(() => browser?.close());

  async function open(plan, options = {}) {
    const page = await browser.newPage(options);
    const noise: unknown[] = [];
    for (const event of ["request", "dialog", "console", "pageerror"]) page.on(event, (one) => noise.push(one));
    await page.setContent(planHtml(plan));
    expect(noise).toEqual([]);
    return page;
  }

  test("shows each machine's phases where they fall in time, and says them in words", async () => {
    const page = await open(planOf([poolPlan("web")]));
    const name = "Provisioning from 4m 30s to 7m 30s; Up to date from 7m 30s";
    const bar = await page.getByRole("img", { name }).locator(".creating").boundingBox();
    const tick = await page.locator(".axis b", { hasText: /^6m$/ }).boundingBox();
    expect(bar.x + bar.width / 2).toBeCloseTo(tick.x, -0.5);
    expect(await page.getByRole("img", { name: "Lowest availability 3, against a floor of 3" }).count()).toBe(1);
  });

  test("keeps hostile names as text, and inside a phone's screen", async () => {
    const page = await open(hostilePlan, { viewport: { width: 375, height: 700 } });
    expect(await page.locator("img, script, a[href^=http]").count()).toBe(0);
    expect(await page.locator(".finding p").textContent()).toContain("<script>alert(1)</script>");
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(375);
  });

  test("fits 5,000 machines on a screen, and opens to any one of them", async () => {
    const page = await open(hugePlan);
    expect(await page.evaluate("document.body.scrollHeight")).toBeLessThan(1000);
    await page.locator("summary", { hasText: "Every machine" }).press("Enter");
    await page.locator("summary").last().press("Enter");
    expect(await page.locator('[title="web-old-4999"]').isVisible()).toBe(true);
  });

  test.each(["light", "dark"])("has readable text in the %s scheme", async (colorScheme) => {
    const findings = ["blocker", "unknown", "warning"].map((severity) => ({ ...hostilePlan.findings[0], severity }));
    const page = await open({ ...fleetPlan, findings }, { colorScheme });
    const { background, colours } = await page.evaluate(`({
      background: getComputedStyle(document.body).backgroundColor,
      colours: [...new Set([...document.querySelectorAll("h1, p, a, .badge, b")].map((one) => getComputedStyle(one).color))],
    })`);
    const luminance = (colour) =>
      [0.2126, 0.7152, 0.0722].reduce(
        (sum, weight, i) => sum + weight * ((colour.match(/\d+/g)[i] / 255 + 0.055) / 1.055) ** 2.4,
        0.05,
      );
    expect(luminance(background) < 0.5).toBe(colorScheme === "dark");
    for (const ratio of colours.map((colour) => luminance(colour) / luminance(background))) {
      expect(Math.max(ratio, 1 / ratio)).toBeGreaterThan(4.5);
    }
  });
});
