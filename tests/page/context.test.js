// Traced calls and context in a browser. tests/output/traced_service.h says what is true.

import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { after, afterEach, test } from 'node:test';
import { launchChromium } from './browser.js';
import { Reader } from './reader.js';

const START_MS = 1_700_000_000_000;

const build = resolve(process.env.PROF_BUILD ?? 'build');
const folder = mkdtempSync(join(tmpdir(), 'libprof-context-'));
/** @param {string[]} words */
const prof = (...words) => execFileSync(join(build, 'prof'), words, { cwd: folder, encoding: 'utf8' });

execFileSync(join(build, 'tests/page/make_pages'), [folder]);
mkdirSync(join(folder, 'profiles'));
renameSync(join(folder, 'traced.jfr'), join(folder, 'profiles/traced.jfr'));
prof('convert', 'profiles', '-f', 'traced.html');
const server = spawn(join(build, 'prof'), ['serve', join(folder, 'profiles'), '--port', '0']);
process.on('exit', () => server.kill());
const url = String(await once(server.stdout, 'data')).trim();
const browser = await launchChromium();
const page = await browser.newPage({ viewport: { width: 1200, height: 800 }, timezoneId: 'UTC' });
const reader = new Reader(page);
/** @type {(name: string, fragment?: string) => Promise<void>} */
const open = (name, fragment) => reader.open(join(folder, `${name}.html`), fragment);

afterEach(() => assert.deepEqual(reader.problems.splice(0).filter((problem) => !problem.startsWith(url)), []));
after(async () => {
  await browser.close();
  server.kill();
  rmSync(folder, { recursive: true });
});

/** Each method's name, calls, total, p50, p99 and max. */
const shownCalls = () => page.locator('.calls tbody tr').evaluateAll((rows) => rows.map((row) => [
  row.querySelector('[data-name]')?.getAttribute('data-name'),
  ...[...row.querySelectorAll('[data-value]')].map((cell) => JSON.parse(cell.getAttribute('data-value') || 'null')),
]));

/** @param {string[]} flags */
function callsOfTop(...flags) {
  /** @type {Record<string, string | number>[]} */
  const methods = JSON.parse(prof('top', '--json', '-e', 'trace', ...flags)).events[0].methods;
  return methods.map((one) => [one.name, one.calls, one.total_ns, one.p50_ns, one.p99_ns, one.max_ns]);
}

/**
 * The place in a lane of a moment of the ten seconds.
 * @type {(title: string, second: number) => Promise<[number, number]>}
 */
async function placeIn(title, second) {
  const box = await page.locator('.lanes li', { hasText: title }).boundingBox();
  assert.ok(box, title);
  return [box.x + (second / 10) * box.width, box.y + box.height - 1];
}

/** @param {number} second */
async function hoverAt(second) {
  await page.mouse.move(...await placeIn('Memory', second));
  return reader.text('.tooltip');
}

/**
 * How many pixels high a lane is filled, from its bottom.
 * @type {(title: string, second: number) => Promise<number>}
 */
async function filledHeight(title, second) {
  return page.locator('.timeline canvas').evaluate((canvas, [x, y]) => {
    if (!(canvas instanceof HTMLCanvasElement)) return NaN;
    const { left, top } = canvas.getBoundingClientRect();
    /** @param {number} up */
    const isColoured = (up) => {
      const pixel = [...canvas.getContext('2d')?.getImageData(x - left, y - top - up, 1, 1).data ?? []].slice(0, 3);
      return Math.max(...pixel) - Math.min(...pixel) > 30;
    };
    let height = 0;
    while (isColoured(height)) height++;
    return height;
  }, await placeIn(title, second));
}

test('traced methods have the numbers of prof top, and follow the filters', async () => {
  await open('traced');
  assert.ok(await page.isHidden('.calls'));
  await reader.press('Traced calls 1,100');
  await reader.sees('.meaning', /calls from 1 ms ?1,100 calls/);
  await reader.sees('.calls p', /^100 calls ran inside traced methods.*threshold.*within 0\.8%/);
  assert.deepEqual(await shownCalls(), callsOfTop('profiles'));
  for (const [fragment, ...flags] of [['thread=[fast tid=1]', '--thread', 'fast'],
    ['label=tier=gold', '--label', 'tier=gold'], ['drop=shop/Db.query', '-X', '*query']]) {
    await open('traced', `event=trace&${fragment}`);
    assert.deepEqual(await shownCalls(), callsOfTop('profiles', ...flags), fragment);
  }
});

test('figures that do not follow the selection, or are not known, say so', async () => {
  await open('traced', `event=trace&a=${START_MS}-${START_MS + 5000}`);
  assert.deepEqual((await shownCalls())[0], ['shop/Cart.pay', 500, 25_250e6, ...callsOfTop('profiles')[0].slice(3)]);
  await reader.sees('.calls p', /of the whole recording, not of the selected time/);

  await open('pooled', 'event=trace&thread=[fast tid=1]');
  assert.deepEqual((await shownCalls())[0].slice(3), [...callsOfTop('profiles')[0].slice(3, 5), 100e6]);
  await reader.sees('.calls p', /p50 and p99 do not follow the filters/);

  prof('convert', 'profiles', '-e', 'trace', '-f', 'totals.pb.gz');
  prof('convert', 'totals.pb.gz', '-f', 'totals.html');
  await open('totals');
  assert.deepEqual((await shownCalls())[0], ['shop/Cart.pay', 1000, 75_750e6, null, null, null]);
  await reader.sees('.calls p', /only totals/);
});

test('the timeline draws the context in both themes, with its values on hover', async () => {
  for (const theme of ['light', 'dark']) {
    await open('traced', `theme=${theme}`);
    await reader.sees('.lanes', /^CPU .*throttled Memory to 400 MB .*RSS GC pauses to 19 ms Windows Triggers$/);
    const heights = [];
    for (const [title, second] of Object.entries({ CPU: 1.5, Memory: 0.5, 'GC': 9.49, Windows: 3, Triggers: 5 })) {
      heights.push(await filledHeight(title, second));
    }
    assert.deepEqual(heights, [6, 6, 12, 5, 0], theme);
  }
  assert.match(await hoverAt(2.45), new RegExp('CPU 25.0% of 2 cores Machine 50.0% busy Heap 120 MB ' +
    'Committed 300 MB RSS 400 MB GC pauses 1 · 12.0 ms Windows 1 · 1.00 s$'));
  assert.match(await hoverAt(6.85), /CPU 75.0% .* Throttled 20.0% of the time .* Triggers 1 · 2.00 s · cpu>70%$/);
  await reader.press('Context');
  assert.equal(await page.locator('.lanes li').count(), 0);
});

test('the context follows the processes on show, and leaves out what is unknown or zero', async () => {
  await open('fleet');
  await reader.sees('.caption', /highest of 2 processes/);
  assert.match(await hoverAt(0.45), /RSS 900 MB GC pauses 1 · 10.0 ms$/);
  await open('fleet', 'process=shop pid 78 on web-1');
  await reader.sees('.lanes', /^Memory to 900 MB RSS$/);
  await open('shop');
  assert.doesNotMatch(await reader.text('.timeline'), /Context/);
});

test('a served page has the context, and percentiles for each range', async () => {
  await page.goto(`${url}#event=trace&a=${START_MS}-${START_MS + 5000}`);
  await page.waitForSelector('body[aria-busy="false"]');
  assert.deepEqual(await shownCalls(), callsOfTop('profiles', '--to', String(START_MS + 5000)));
  assert.doesNotMatch(await reader.text('.calls p'), /whole recording/);
  assert.match(await hoverAt(6.85), /Heap 160 MB .*cpu>70%$/);
  await reader.drag([0.505, 10], [0.995, 10]);
  await page.locator('.calls', { hasText: '→' }).waitFor();
  await reader.sees('.calls', /500 → 500 .* 100 ms → 200 ms shop\/Cart.pay/);
});
