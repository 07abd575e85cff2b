// The HTML report in a browser. make_pages.cpp says what the made-up profiles hold.

import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { after, afterEach, test } from 'node:test';
import { promisify } from 'node:util';
import { launchChromium } from './browser.js';
import { Reader } from './reader.js';

const SAMPLE_NS = 10e6;
const START_MS = 1_700_000_000_000;
const PARSE = 'shop/text/Parser$Lexer.parse';

const build = resolve(process.env.PROF_BUILD ?? 'build');
const folder = mkdtempSync(join(tmpdir(), 'libprof-page-'));
/** @type {(program: string, words: string[], env?: object) => Promise<string>} */
const run = async (program, words, env = {}) => (await promisify(execFile)(program, words,
  { cwd: folder, env: { ...process.env, ...env }, maxBuffer: 1 << 28 })).stdout;
/** @param {string[]} words */
const prof = (...words) => run(join(build, 'prof'), words);

// The real recordings are made while the browser starts.
const [browser] = await Promise.all([
  launchChromium(),
  run(join(build, 'tests/page/make_pages'), [folder]),
  run('java', [`-agentpath:${build}/libprof.so=start,event=cpu+wall+alloc+lock,file=java.jfr`,
    '-jar', `${build}/examples/example-service.jar`, '--load', '2']),
  run(`${build}/examples/example-service`, ['--load', '1'], {
    LD_PRELOAD: `${build}/libprof.so`, PROF_OPTIONS: 'start,cpu=1ms,alloc,live,version=7,file=native.html',
    OTEL_SERVICE_NAME: 'storefront',
  }),
]);
const page = await browser.newPage({
  viewport: { width: 1200, height: 700 }, timezoneId: 'UTC', offline: true,
  permissions: ['clipboard-read', 'clipboard-write'],
});
const reader = new Reader(page);
/** @type {(name: string, fragment?: string) => Promise<void>} */
const open = (name, fragment) => reader.open(join(folder, `${name}.html`), fragment);
const shownSamples = async () => await reader.selectedAmount() / SAMPLE_NS;
/** @type {(label: string) => Promise<[string, number, number][]>} */
const rowsInSamples = async (label) =>
  (await reader.rows(label)).map(([name, first, second]) => [name, first / SAMPLE_NS, second / SAMPLE_NS]);

afterEach(() => assert.deepEqual(reader.problems.splice(0), []));
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

/**
 * Checks every function's self and total, as weights and as samples.
 * @type {(fragment: string, flags: string[]) => Promise<void>}
 */
async function assertTableEqualsTop(fragment, flags) {
  const { events } = JSON.parse(await prof('top', 'java.jfr', '--json', '--limit', '0', ...flags));
  /** @type {{name: string, self: Record<string, number>, total: Record<string, number>}[]} */
  const rows = events[0].rows;
  assert.ok(rows.length > 0);
  for (const unit of ['weight', 'samples']) {
    await page.evaluate((hash) => (location.hash = hash), `view=table&samples=${+(unit === 'samples')}&${fragment}`);
    await page.evaluate(() => new Promise(requestAnimationFrame));
    while (await page.isVisible('button.more')) await page.dispatchEvent('button.more', 'click');
    assert.deepEqual((await reader.rows('Functions')).sort(),
      rows.map(({ name, self, total }) => [name, self[unit], total[unit]]).sort(), `${fragment} in ${unit}`);
  }
}

test('the numbers of a real recording are those of prof top', async () => {
  await prof('convert', 'java.jfr', '-f', 'java.html');
  await open('java');
  await reader.sees('.tabs', /^CPU .* Wall clock .* Allocations .* Locks /);
  await reader.sees('.facts', /Host \S+ Pid \d+ JDK \d/);
  await assertTableEqualsTop('event=alloc', ['-e', 'alloc']);
  await assertTableEqualsTop('event=lock', ['-e', 'lock']);
  await assertTableEqualsTop('event=lockholder', ['-e', 'lock', '--holders']);
  await assertTableEqualsTop('event=wall&foldIdle=1', ['-e', 'wall', '--foldidle']);
  await assertTableEqualsTop('event=cpu', ['-e', 'cpu']);

  const { from } = JSON.parse(await prof('top', 'java.jfr', '--json'));
  const second = Math.ceil(Date.parse(from) / 1000) * 1000;
  const [start, end] = [second, second + 1000].map((ms) => new Date(ms).toISOString());
  await assertTableEqualsTop(`event=cpu&a=${second}-${second + 1000}`, ['-e', 'cpu', '--from', start, '--to', end]);
});

test('the agent writes every event to one page, with a timeline and the service’s name', async () => {
  await open('native', 'search=ScanWholeCatalog');
  await reader.sees('.title-bar', /^storefront Version 7 /);
  await reader.sees('.tabs', /^CPU .* Native allocations .* Live native memory /);
  await reader.sees('.matched', /% matched/);
  assert.ok(await page.isVisible('.timeline'));
});

test('collapsed stacks have counts, and no timeline', async () => {
  writeFileSync(join(folder, 'plain.collapsed'), 'main;a 3\nmain;b 1\n');
  await prof('convert', 'plain.collapsed', '-f', 'plain.html', '--title', 'Plain', '--inverted');
  await open('plain');
  assert.match(await reader.hover(-3, 0.1), /^a Total 3 samples · 75.0%/);
  assert.equal(await reader.text('h1'), 'Plain');
  assert.ok(await page.isHidden('.timeline'));
});

test('the header is evidence, and each event has its tab and its meaning', async () => {
  await open('shop');
  await reader.sees('.title-bar', new RegExp('^checkout Version 2.4.1 Commit abc123 Host web-1 Processes 2 ' +
    'JDK 17.0.1 Recorded 2023-11-14 22:13:20 – 22:13:30 UTC \\(10.0 s\\)'));
  await reader.sees('.tabs', /^CPU 8.00 s Wall clock 20.0 s Allocations 10.0 MB Locks 100 ms$/);
  await reader.sees('.meaning', /running on a CPU.*ctimer.*every 10 ms.*800 samples.*10 dropped \(1.3%\)/);
  await reader.press('Details');
  await reader.sees('dialog', /shop pid 77 on web-1.*Options start,event=cpu.*perf is denied/);
  await reader.keys('Escape');

  await reader.press('Wall clock');
  await reader.press('Fold idle');
  assert.match(await reader.hover(1, 0.25) + await reader.hover(1, 0.75), /\[idle\] Total 10.0 s · 50.0%/);
  await reader.press('Leave them out');
  assert.equal(await reader.selectedAmount(), 10e9);
  await reader.press('Locks');
  assert.match(await reader.hover(3, 0.5), /^shop\/Rates.read/);
  await reader.press('Holders');
  assert.match(await reader.hover(1, 0.5), /^shop\/Rates.refresh/);
  await reader.sees('.meaning', /the stack that held the lock/);
});

test('a frame has details, zooms, and is copied, linked and hidden', async () => {
  await open('shop');
  assert.equal(await reader.hover(3, 0.1), `${PARSE} Total 4.00 s · 50.0% · 400 samples ` +
    'Self 4.00 s · 50.0% · 400 samples Kind C2 compiled (75.0%), Inlined (25.0%) Lines 10 (75.0%), 20 (25.0%) ' +
    'File shop/text/Parser.java (guessed from the class)');
  assert.match(await reader.hover(1, 0.995), /^\[dropped\]/);
  await reader.click(3, 0.1);
  assert.match(await reader.hover(3, 0.99), /Lexer.parse/);
  assert.equal(await page.getAttribute('footer a:text("Source (guess)")', 'href'),
    'https://git.test/shop/abc123/shop/text/Parser.java#L10');
  await reader.press('Copy name');
  await page.waitForSelector('.toast:text("Copied")');
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), PARSE);
  await reader.press('Reset zoom');

  await reader.click(2, 0.1, 'right');
  await page.click('.context :text("Hide frame")');
  assert.match(await reader.hover(2, 0.1), /Lexer.parse/);
  assert.equal(await shownSamples(), 800);
  await reader.click(2, 0.1, 'right');
  await page.click('.context :text("Hide stacks")');
  assert.equal(await shownSamples(), 400);
  await page.goBack();
  assert.equal(await shownSamples(), 800);
});

test('the graph turns over, reverses, collapses recursion and changes colour', async () => {
  await open('shop');
  await reader.sees('.legend', /^Interpreted C1 compiled C2 compiled Inlined Native Kernel$/);
  const byKind = await reader.colorAt(3, 0.1);
  assert.deepEqual((await reader.hover(3, 0.85)).split(' ')[0], 'shop/Tree.walk');
  await reader.press('View');
  await reader.press('Collapse recursion');
  await reader.press('Package');
  await reader.keys('Escape');
  assert.match(await reader.hover(3, 0.85), /^memcpy .* Library libapp.so/);
  await reader.sees('.legend', /^shop shop.text /);
  assert.notDeepEqual(await reader.colorAt(3, 0.1), byKind);
  await reader.keys('i');
  assert.match(await reader.hover(-2, 0.1), /^shop\/Server.main/);
  await reader.keys('i', 'r');
  assert.match(await reader.hover(-2, 0.1), /Lexer.parse Total 4.00 s/);
  assert.match(await reader.hover(-3, 0.1), /^shop\/Server.handle Total 4.00 s/);
});

test('a search counts each stack once, and steps through its matches', async () => {
  await open('shop');
  const unmatched = await reader.colorAt(2, 0.85);
  await reader.keys('/');
  await page.keyboard.type('shop.tree');
  await page.waitForSelector('.matched:text("12.5% matched · 1.00 s")');
  assert.notDeepEqual(await reader.colorAt(2, 0.85), unmatched);
  await page.click('[aria-label="Regular expression"]');
  await page.fill('.search input', '(rank|parse)$');
  await reader.keys('Enter');
  await reader.sees('.matched', /^68.8% matched · 5.50 s · 1 of 2$/);
  assert.equal(await shownSamples(), 400);
  await page.click('[aria-label="Next match"]');
  assert.equal(await shownSamples(), 150);
  await reader.keys('N');
  assert.equal(await shownSamples(), 400);
  await page.fill('.search input', '(');
  await page.waitForSelector('.matched:text("Not a regular expression")');
});

test('the table sorts, and leads to callers and callees', async () => {
  await open('shop');
  await reader.press('Table');
  assert.deepEqual((await rowsInSamples('Functions')).slice(0, 2), [[PARSE, 400, 400], ['shop/Ranker.rank', 150, 150]]);
  await reader.press('Total');
  assert.deepEqual((await rowsInSamples('Functions'))[0], ['shop/Server.handle', 0, 650]);
  await reader.press('Function');
  assert.equal((await rowsInSamples('Functions'))[0][0], '[dropped]');
  await page.click('[data-name="shop/Server.handle"]');
  assert.deepEqual(await rowsInSamples('Called by'), [['shop/Server.handle', 650, 0], ['shop/Server.main', 650, 0]]);
  assert.deepEqual(await rowsInSamples('Calls'), [['shop/Server.handle', 650, 0], [PARSE, 400, 400],
    ['shop/Ranker.rank', 150, 150], ['shop/Legacy.encode', 100, 100]]);
});

test('the call tree opens along its widest path, and by keys', async () => {
  await open('shop', 'view=tree');
  assert.deepEqual((await rowsInSamples('Call tree')).map(([name]) => name.replace(/.*\//, '')),
    ['all', 'Server.main', 'Server.handle', 'Parser$Lexer.parse', 'Ranker.rank', 'Legacy.encode', 'Worker.run',
      'Job.run', '[dropped]']);
  await reader.keys('ArrowDown', 'ArrowDown', 'ArrowLeft', 'ArrowDown', 'ArrowRight');
  assert.deepEqual((await rowsInSamples('Call tree')).slice(6, 8), [['memcpy', 100, 0], ['page_fault_[k]', 100, 100]]);
});

test('filters by thread, process and label narrow every view', async () => {
  await open('shop');
  await reader.press('Filter');
  for (const [choice, samples] of Object.entries({ 'main tid': 650, 'shop pid 78': 50, 'endpoint=/search': 100 })) {
    await page.locator('.menu').getByLabel(choice).check();
    assert.equal(await shownSamples(), samples, choice);
    await page.locator('.menu').getByLabel(choice).uncheck();
  }
  await page.fill('.filters > input', 'tid=10');
  await reader.press('Keep these 2');
  assert.equal(await shownSamples(), 750);
  await open('shop', 'thread=[job tid=200]&label=endpoint=/search');
  await reader.sees('main', /No samples match the filters/);
  await reader.press('Clear the filters');
  assert.equal(await shownSamples(), 800);
});

test('a label groups the stacks', async () => {
  await open('shop');
  await reader.press('View');
  await reader.press('A root for each endpoint');
  await reader.keys('Escape');
  assert.match(await reader.hover(1, 0.1), /^\[no endpoint\]/);
  await reader.click(1, 0.95);
  await reader.sees('.selection', /\[endpoint=\/search\]/);
  assert.equal(await shownSamples(), 100);
  await open('shop', 'group=endpoint&byThread=1&view=table');
  assert.deepEqual((await reader.rows('Functions')).filter(([name]) => /endpoint|tid=/.test(name)), []);
});

test('one drag selects a time, and a second compares', async () => {
  await open('shop');
  // Over the bars, a drag takes columns of 100 ms; below them, cells of 20 ms and 10 pixels.
  /** @param {number} index */
  const column = (index) => (index + 0.5) / 100;
  await reader.drag([column(0), 30], [column(0), 75]);
  await reader.sees('.chips', /22:13:20.00 – 22:13:20.10 \(100 ms\)/);
  assert.equal(await shownSamples(), 3 + 1 + 2 + 1 + 1);
  await reader.keys('Escape');

  await reader.drag([column(0), 10], [column(49), 10]);
  assert.equal(await shownSamples(), 5 * 74);
  await reader.drag([column(99), 10], [column(60), 10]);
  await reader.sees('.chips', /Before 22:13:20 – 22:13:25 \(5 s\) . After 22:13:26 – 22:13:30 \(4 s\)/);
  await reader.sees('.findings ol', /^▲ \+300 ms\/s .*new.* Ranker.rank ▼ −200 ms\/s .*gone.* Legacy.encode$/);
  assert.match(await reader.hover(3, 0.1), /parse Total 400 ms\/s → 400 ms\/s/);
  await reader.press('Shares');
  assert.match(await reader.hover(3, 0.1), /parse Total 54.1% → 47.6% .* within noise/);
  await reader.press('Swap');
  await reader.sees('.findings li:first-child', /^▼ .*gone.* Ranker.rank/);
  await reader.press('Magnify');
  await reader.sees('.chips', /Show the whole timeline/);
  await reader.drag([0.5, 10], [0.5, 10]);
  assert.equal(await shownSamples(), 800);

  await open('shop', `event=wall&a=${START_MS + 200}-${START_MS + 700}`);
  assert.equal(await reader.selectedAmount(), 2 * 500e6, 'long waits count only for their part in the range');
});

test('a comparison of two profiles shows vanished frames beside the findings', async () => {
  await open('diff');
  await reader.sees('.sides', /Before old.jfr .* After new.jfr /);
  await reader.sees('.findings', /▲ \+300 ms\/s .* Ranker.rank .* Ranked by prof diff/);
  assert.match(await reader.hover(3, 0.8), /^shop\/Legacy.encode Total 200 ms\/s → 0 −200 ms\/s \(gone\)/);
  const [grew, shrank, steady] = await Promise.all([0.6, 0.8, 0.1].map((across) => reader.colorAt(3, across)));
  // Along the axis from yellow to blue, which red-green colour blindness keeps.
  /** @param {number[]} color */
  const warmth = ([red, green, blue]) => (red + green) / 2 - blue;
  assert.ok(warmth(grew) > 60 && warmth(shrank) < -20 && Math.abs(warmth(steady)) < 10, `${[grew, shrank, steady]}`);
  await page.click('.findings li:has-text("Ranker.rank") button');
  await reader.sees('.matched', /^0% → 37.5% matched · new/);
  await reader.press('Table');
  assert.deepEqual(await rowsInSamples('Functions'), [['shop/Ranker.rank', 150, 150]]);
});

test('the keyboard does it all, and the address keeps it', async () => {
  await open('shop');
  await page.focus('.timeline canvas');
  await reader.keys('ArrowRight', ...Array(9).fill('Shift+ArrowRight'), 'Enter');
  await page.focus('.flame');
  await reader.keys('ArrowUp', 'ArrowUp', 'ArrowUp', 'ArrowRight', 'Enter', 't');
  await reader.sees('.selection', /^Legacy.encode 200 ms/);
  await open('shop', await reader.fragment());
  await reader.sees('.selection', /^Legacy.encode 200 ms/);
  assert.equal(await page.getAttribute('html', 'data-theme'), 'dark');
  await reader.keys(']', '2', '?');
  await reader.sees('.tabs [aria-pressed="true"]', /^Wall clock/);
  await reader.sees('dialog', /Next or previous match/);
  assert.ok(await page.isVisible('table'));
});

test('options say how the page opens', async () => {
  await open('options');
  assert.equal(await reader.text('h1'), 'Friday');
  await reader.sees('.chips', /Written without batch\/\*/);
  assert.deepEqual((await reader.rows('Call tree')).slice(0, 5).map(([name, total]) => `${name} ${total}`),
    ['all 760', `${PARSE} 400`, 'shop/Server.handle 400', 'shop/Server.main 400', '[main tid=100] 400']);
  await reader.keys('1');
  assert.match(await reader.hover(-2, 0.6), /^shop\/Ranker.rank/);
  assert.match(await reader.hover(-2, 0.8), /too narrow to draw/);
});

test('a very deep graph opens on its root, and scrolls to its leaf', async () => {
  await open('deep');
  assert.match(await reader.hover(1, 0.5), /^level0 /);
  await reader.sees('.beyond', /^↑ 2,9\d\d more rows$/);
  await page.locator('.flame').evaluate((flame) => new Promise((done) => {
    flame.scrollTop = 0;
    requestAnimationFrame(done);
  }));
  assert.match(await reader.hover(-1, 0.5), /^level2999 /);
});

test('a narrow window has no sideways scrolling, and follows a dark system', async () => {
  await page.setViewportSize({ width: 380, height: 700 });
  await page.emulateMedia({ colorScheme: 'dark' });
  for (const name of ['shop', 'diff', 'hostile']) {
    await open(name);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 380, name);
  }
  assert.equal(await page.getAttribute('html', 'data-theme'), 'dark');
  await page.setViewportSize({ width: 1200, height: 700 });
  await page.emulateMedia({ colorScheme: 'light' });
});

test('an empty page and a damaged one say so', async () => {
  await open('empty');
  await reader.sees('main', /^No samples of cpu .* record event=wall/);
  await reader.sees('.facts', /Host web-1/);
  writeFileSync(join(folder, 'cut.html'), readFileSync(join(folder, 'shop.html')).subarray(0, -200));
  await open('cut');
  await reader.sees('body', /cannot be shown .* cut short/);
});

test('text from a profile stays text', async () => {
  const text = '</script><img src=x onerror="alert(\'x\')">🔥\ufffd';
  await open('hostile');
  assert.equal(await reader.text('h1'), text);
  assert.ok((await page.title()).startsWith(text));
  assert.ok((await reader.hover(1, 0.5)).startsWith(text));
  await reader.click(4, 0.5);
  assert.equal(await page.getAttribute('footer a', 'href'), 'https://git.test/src/%40evil.test/a%20b%3F%23.c');
  await reader.press('Filter');
  await page.waitForSelector('.choices label');
  assert.ok((await reader.text('.choices')).includes(text));
  await reader.keys('Escape', '2');
  assert.ok((await reader.rows('Functions')).some(([name]) => name === text));
  await reader.press('Details');
  assert.equal(await page.locator('img').count(), 0);
});

test('a hostile fragment does nothing', async () => {
  const markup = encodeURIComponent('"><img src=x onerror=alert(1)>');
  for (const fragment of [
    'event=__proto__&view=constructor&sort=x&theme=x&color=x&minWidth=-1&__proto__=x&sourceUrl=javascript:alert(1)',
    `zoom=99999999999.zz&a=1-1e99&b=NaN-NaN&span=0-1&focus=${markup}&hide=${markup}&search=${markup}&%E0%A4%A`,
    `search=${'x'.repeat(200_000)}`,
    `regex=1&search=${encodeURIComponent('(a+)+$')}`,
  ]) {
    await open('hostile', fragment);
    assert.equal(await shownSamples(), 5);
    assert.equal(await page.locator('img').count(), 0);
  }
  await reader.sees('.matched', /^Press Enter to run this pattern$/);
});
