import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { renderReport } from '../../src/report/index.js';
import { fileOf, newStore } from '../files/files.js';
import { cpuBoundRuns, labelledRuns, START, wavySamples } from '../report/history.js';
import { findProgram } from './servers/process.js';

const HOSTILE = '</script><script>alert(1)</script><!--<img src=x onerror="alert(2)">';
let browser;

beforeAll(async () => {
  const executablePath = process.env.FORERUN_TEST_CHROMIUM ?? findProgram('chromium');
  browser = await chromium.launch({ executablePath });
});
afterAll(() => browser?.close());

/** Opens a store's report. The test fails on any error, dialog or request that the page makes. */
async function open(store, options = {}) {
  const url = pathToFileURL(fileOf(await renderReport(store), 'report.html')).href;
  const page = await browser.newPage({ offline: true, ...options });
  const trouble = [];
  page.on('pageerror', (error) => trouble.push(error.stack));
  page.on('console', (message) => message.type() === 'error' && trouble.push(message.text()));
  page.on('dialog', (dialog) => trouble.push('dialog') && dialog.dismiss());
  page.on('request', (request) => request.url() !== url && trouble.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(trouble).toEqual([]);
  });
  await page.goto(url);
  return page;
}

async function busyStore(name = 'etl') {
  const store = await newStore(':memory:');
  await store.appendAll(
    (await cpuBoundRuns(300, 260)).map((run) => ({ job: name, run: { ...run, host: name } })),
  );
  await store.appendSamples(name, wavySamples(300));
  await store.appendEvent(name, { type: 'profile', time: START, profile: 'cpu' });
  await store.appendEvent(name, { type: 'move', time: START + 200_000, from: name, to: name, reason: name });
  return store;
}

/** How many pixels of a canvas have exactly one of the page's colours. */
function pixelsOf(page, canvas, colour) {
  return page
    .locator('canvas')
    .nth(canvas)
    .evaluate((node, name) => {
      const hex = getComputedStyle(node).getPropertyValue(`--${name}`).trim();
      const wanted = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
      const { data } = node.getContext('2d').getImageData(0, 0, node.width, node.height);
      let count = 0;
      for (let at = 0; at < data.length; at += 4)
        if (data[at + 3] > 128 && wanted.every((part, index) => Math.abs(part - data[at + index]) < 4))
          count++;
      return count;
    }, colour);
}

test('draws runs, probes, use and forecasts, and follows the theme', async () => {
  const page = await open(await busyStore());
  const backgrounds = new Set();
  for (const colorScheme of ['light', 'dark']) {
    await page.emulateMedia({ colorScheme });
    for (const [canvas, colour] of [
      [0, 'ink'],
      [0, 'predicted'],
      [0, 'replayed'],
      [1, 'cpu'],
      [2, 'cpu'],
      [2, 'predicted'],
    ])
      await expect
        .poll(() => pixelsOf(page, canvas, colour), { timeout: 20_000, message: `${canvas} ${colour}` })
        .toBeGreaterThan(50);
    backgrounds.add(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
  }
  expect(backgrounds.size).toBe(2);
});

test('pointing tells a run, and a zoom holds for the probes too', async () => {
  const page = await open(await busyStore());
  const runAt = async (plot, share) => {
    const over = page.locator('.u-over').nth(plot);
    await over.hover({ position: { x: share * (await over.boundingBox()).width, y: 20 } });
    return page.locator('.readout').first().innerText();
  };
  expect(await runAt(0, 0.995)).toMatch(/^Run 300 .*took.* predicted .*CPU/);
  await page.getByRole('button', { name: 'All' }).first().click();
  expect(await runAt(1, 0.3)).toMatch(/^Run 9[01] .* replayed /);
  await page.mouse.down();
  await runAt(1, 0.4);
  await page.mouse.up();
  expect(await runAt(0, 0.01)).toMatch(/^Run 9[0-2] /);
});

test('draws memory, cores and a timeline, on a phone too', async () => {
  const store = await newStore(':memory:');
  const hostile = (run) => ({
    ...run,
    execution: HOSTILE,
    labels: { [HOSTILE]: run.labels.codec + HOSTILE },
  });
  await store.appendAll(labelledRuns().map((run) => ({ job: HOSTILE, run: hostile(run) })));
  const page = await open(store, { viewport: { width: 360, height: 740 } });
  for (const [canvas, colour] of [
    [1, 'memory'],
    [1, 'bad'],
    [2, 'cpu'],
  ])
    await expect.poll(() => pixelsOf(page, canvas, colour), { timeout: 20_000 }).toBeGreaterThan(10);
  expect(await page.locator('.steps i').count()).toBe(120);
  expect(await page.locator('img').count()).toBe(0);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
});

test('hostile names are text, and fit a phone', async () => {
  const name = HOSTILE + 'x'.repeat(200);
  const page = await open(await busyStore(name), { viewport: { width: 360, height: 740 }, hasTouch: true });
  expect(await page.locator('h2').allTextContents()).toEqual([name, name]);
  expect(await page.locator('canvas').count()).toBe(3);
  expect(await page.locator('img').count()).toBe(0);
  await page.locator('.u-over').first().tap();
  expect(await page.locator('.readout').first().textContent()).toContain(name);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
});

test('a phone shows every column of the overview', async () => {
  const store = await newStore(':memory:');
  for (const job of ['etl', 'backup'])
    for (const seconds of [0.9, 0.1, 0.362]) await store.append(job, { seconds });
  const page = await open(store, { viewport: { width: 375, height: 740 } });
  const hidden = await page.locator('nav .table').evaluate((box) => box.scrollWidth - box.clientWidth);
  expect(hidden).toBe(0);
});

test('odd histories draw, down to the last of many', async () => {
  const store = await newStore(':memory:');
  await store.append('failed', { seconds: 0, outcome: 'failed' });
  for (const seconds of [1e-9, 1e12, 1]) await store.append('wide', { seconds, probe: { cpu: seconds } });
  for (let job = 0; job < 12; job++) await store.append(`single ${job}`, { seconds: 1 });
  await store.appendEvent('events only', { type: 'profile', time: START, profile: 'idle' });
  await store.appendSamples(
    'flat',
    wavySamples(100).map(({ time }) => ({ time, io: 0 })),
  );
  await store.appendSamples('one', [{ time: 0, cpu: 0 }]);
  const page = await open(store);
  for (const figure of await page.locator('.chart').all()) {
    await figure.scrollIntoViewIfNeeded();
    await figure.locator('canvas').first().waitFor();
  }
  expect(await page.locator('main').innerText()).not.toMatch(/NaN|undefined|Infinity/);
});

test('an empty store says how to start', async () => {
  const page = await open(await newStore(':memory:'));
  expect(await page.locator('main').innerText()).toContain('forerun run --job');
});

test('100,000 runs are all there', async () => {
  const store = await newStore(':memory:');
  await store.appendAll((await cpuBoundRuns(100_000)).map((run) => ({ job: 'big', run })));
  const page = await open(store);
  await page.getByRole('button', { name: 'All' }).click();
  await page.locator('.u-over').first().hover();
  expect(await page.locator('.readout').innerText()).toMatch(/^Run (49|50),\d{3} /);
  expect(await pixelsOf(page, 0, 'replayed')).toBeGreaterThan(100);
});
