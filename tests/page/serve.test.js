// The pages of `prof serve` and `prof diff -f` in a browser. The tests run in order, on one server.

import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { after, afterEach, test } from 'node:test';
import { launchChromium } from './browser.js';
import { Reader } from './reader.js';

const build = resolve(process.env.PROF_BUILD ?? 'build');
const folder = mkdtempSync(join(tmpdir(), 'libprof-serve-'));
const profiles = join(folder, 'profiles');
mkdirSync(profiles);
/** @param {string[]} words */
const prof = (...words) => spawnSync(join(build, 'prof'), words, { cwd: folder, encoding: 'utf8' });

const browser = await launchChromium();
const server = spawn(join(build, 'prof'), ['serve', profiles, '--port', '0', '--title', 'Shop']);
process.on('exit', () => server.kill());
const url = String(await once(server.stdout, 'data')).trim();
const page = await browser.newPage({ viewport: { width: 1200, height: 700 }, timezoneId: 'UTC' });
const reader = new Reader(page);

afterEach(() => assert.deepEqual(reader.problems.splice(0).filter((problem) => !problem.startsWith(url)), []));
after(async () => {
  server.kill();
  await browser.close();
  rmSync(folder, { recursive: true });
});

const settle = () => page.waitForSelector('body[aria-busy="false"]');
/** @param {string | RegExp} hasText */
const barSays = (hasText) => page.locator('.served', { hasText }).waitFor();

/** Two seconds of the example service, in windows of one. Ends once the page has them all. */
async function record() {
  const service = spawn(join(build, 'examples/example-service'), ['--load', '2'], {
    cwd: folder,
    stdio: 'ignore',
    env: { ...process.env, LD_PRELOAD: `${build}/libprof.so`, PROF_OPTIONS: 'start,cpu=1ms,loop=1s' },
  });
  await once(service, 'exit');
  const total = JSON.parse(prof('top', profiles, '--json').stdout).events[0].samples;
  await page.locator('.meaning', { hasText: `${total.toLocaleString('en-US')} samples` }).waitFor();
  await settle();
}

/** @param {string[]} flags */
async function assertTableEqualsTop(...flags) {
  const top = prof('top', profiles, '--json', '--limit', '0', ...flags);
  assert.equal(top.status, 0, top.stderr);
  /** @type {{name: string, self: {weight: number}, total: {weight: number}}[]} */
  const rows = JSON.parse(top.stdout).events[0].rows;
  await settle();
  while (await page.isVisible('button.more')) await page.dispatchEvent('button.more', 'click');
  assert.deepEqual((await reader.rows('Functions')).sort(),
    rows.map(({ name, self, total }) => [name, self.weight, total.weight]).sort());
}

/** @param {string} name */
const rangeInAddress = async (name) => new URLSearchParams(await reader.fragment()).get(name) ?? '';

test('a served page waits for the first window, and then follows', async () => {
  await page.goto(url);
  await barSays('Waiting for the first file');
  await record();
  await reader.sees('h1', /^Shop$/);
  assert.equal(await reader.selectedAmount(), JSON.parse(prof('top', profiles, '--json').stdout).events[0].weight);
});

test('new windows reach the timeline, but not the stacks that are being studied', async () => {
  await reader.click(1, 0.02);
  await page.mouse.move(0, 0);
  await settle();
  const seen = async () => [await reader.fragment(), await reader.text('.selection'), await reader.text('.stretch')];
  const before = await seen();
  await record();
  assert.deepEqual(await seen(), before);
  assert.equal(await page.getByLabel('Follow').isChecked(), false);

  await reader.press('Table');
  await settle();
  await reader.press('Show newer');
  await assertTableEqualsTop();
});

test('a served range has the numbers of prof top, and two compare', async () => {
  await reader.drag([0.02, 10], [0.3, 10]);
  const [from, to] = (await rangeInAddress('a')).split('-').map((ms) => new Date(Number(ms)).toISOString());
  await assertTableEqualsTop('--from', from, '--to', to);
  await reader.press('Magnify');
  await settle();
  await page.reload();
  await assertTableEqualsTop('--from', from, '--to', to);

  await reader.press('Show the whole');
  await settle();
  await reader.drag([0.7, 10], [0.95, 10]);
  await settle();
  await reader.press('Flame graph');
  await settle();
  assert.notEqual(await rangeInAddress('b'), '');
  await reader.sees('.findings', /Largest changes/);
});

test('the page tells of deleted files, bad files, and a server that has stopped', async () => {
  await page.goto(`${url}?again#view=table`);
  await settle();
  const names = readdirSync(profiles).sort();
  rmSync(join(profiles, names[0]));
  await barSays(new RegExp(`(?<!\\d)${names.length - 1} files`));
  await assertTableEqualsTop();
  writeFileSync(join(profiles, 'junk.jfr'), 'junk');
  await barSays('1 left out or damaged');

  // The page itself is refused its answers, so that it never calls a port that is no longer ours.
  await page.route('**/api/**', (route) => route.abort());
  await barSays('prof serve does not answer');
  assert.ok((await reader.rows('Functions')).length > 0);
  await page.goto('about:blank');
  reader.problems = reader.problems.filter((problem) => !problem.includes('ERR_FAILED'));
});

test('prof diff -f draws what vanished beside its findings, and still judges', async () => {
  /** @type {(name: string, clone: string, own: string) => void} */
  const write = (name, clone, own) =>
    writeFileSync(join(folder, name), `main;${clone};parse 500\nmain;${clone};${own}\nmain;log 300\n`);
  write('old.collapsed', 'serve.isra.1', 'cache 200');
  write('new.collapsed', 'serve.isra.7', 'rank 600');
  const words = ['diff', 'old.collapsed', 'new.collapsed', '--json', '--fail-above', '5%'];
  const result = prof(...words, '-f', 'diff.html');
  assert.deepEqual([result.status, result.stdout], [7, prof(...words).stdout]);

  await reader.open(join(folder, 'diff.html'));
  await reader.sees('.sides', /Before old.collapsed.*After new.collapsed/);
  await reader.sees('.findings', /▲.* rank .*▼.*gone.*Ranked by prof diff/);
  assert.match(await reader.hover(2, 0.01), /^serve /);
  assert.match(await reader.hover(3, 0.69), /^cache .*gone/i);
  await reader.press('▲');
  await reader.sees('.matched', /42\.9%/);
});
