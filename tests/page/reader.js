// Uses a report as a reader would: by mouse and keyboard, and by what is on the screen.

import assert from 'node:assert/strict';
import { pathToFileURL } from 'node:url';

/** @import { Page } from 'playwright-core' */

const ROW_HEIGHT = 18;

export class Reader {
  /**
   * Errors, breaches of the page's security policy, dialogs, and requests for anything but a file.
   * @type {string[]}
   */
  problems = [];

  /** @param {Page} page */
  constructor(page) {
    this.page = page;
    page.on('pageerror', (error) => this.problems.push(String(error.stack)));
    page.on('console', (message) => message.type() === 'error' && this.problems.push(message.text()));
    page.on('request', (request) => request.url().startsWith('file:') || this.problems.push(request.url()));
    page.on('dialog', (dialog) => {
      this.problems.push(`a dialog: ${dialog.message()}`);
      dialog.dismiss();
    });
  }

  /** @type {(file: string, fragment?: string) => Promise<void>} */
  async open(file, fragment = '') {
    // A new query makes a new load of what would only be a new fragment.
    await this.page.goto(`${pathToFileURL(file)}?${performance.now()}#${fragment}`);
    await this.page.waitForSelector('body[aria-busy="false"]');
  }

  /** @param {string} selector */
  async text(selector) {
    return (await this.page.locator(selector).innerText()).replace(/\s+/g, ' ').trim();
  }

  /** @type {(selector: string, pattern: RegExp) => Promise<void>} */
  async sees(selector, pattern) {
    assert.match(await this.text(selector), pattern);
  }

  /**
   * Presses the first visible button, summary or checkbox whose text starts so.
   * @param {string} text
   */
  async press(text) {
    const box = await this.page.locator('button:visible, summary, label:visible')
      .filter({ hasText: new RegExp(`^${text}`) }).first().boundingBox();
    assert.ok(box, text);
    await this.page.mouse.click(box.x + box.width / 2, box.y + box.height / 2);
  }

  /** @param {string[]} keys */
  async keys(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  /**
   * @param {number} depth Rows from the bottom; or if negative, from the top, starting at -1.
   * @param {number} across From 0 to 1.
   * @returns {Promise<[number, number]>}
   */
  async pointAt(depth, across) {
    const box = await this.page.locator('.flame canvas').boundingBox();
    assert.ok(box);
    return [box.x + across * box.width, box.y + (depth < 0 ? 0 : box.height) - (depth + 0.5) * ROW_HEIGHT];
  }

  /**
   * Returns the tooltip's text, which is empty if there is none.
   * @type {(depth: number, across: number) => Promise<string>}
   */
  async hover(depth, across) {
    await this.page.mouse.move(...await this.pointAt(depth, across));
    return await this.page.isVisible('.tooltip') ? this.text('.tooltip') : '';
  }

  /** @type {(depth: number, across: number, button?: 'left' | 'right') => Promise<void>} */
  async click(depth, across, button = 'left') {
    await this.page.mouse.click(...await this.pointAt(depth, across), { button });
  }

  /**
   * As red, green and blue, near the top of the row, where no text is.
   * @type {(depth: number, across: number) => Promise<number[]>}
   */
  colorAt(depth, across) {
    return this.page.locator('.flame canvas').evaluate((canvas, [x, y]) => {
      if (!(canvas instanceof HTMLCanvasElement)) return [];
      return [...canvas.getContext('2d')?.getImageData(x * canvas.width, canvas.height - y, 1, 1).data ?? []];
    }, [across, (depth + 1) * ROW_HEIGHT - 1]);
  }

  /**
   * Each end is a fraction of the timeline's width, and pixels from its top.
   * @type {(from: number[], to: number[]) => Promise<void>}
   */
  async drag(from, to) {
    const box = await this.page.locator('.timeline canvas').boundingBox();
    assert.ok(box);
    const { mouse } = this.page;
    await mouse.move(box.x + from[0] * box.width, box.y + from[1]);
    await mouse.down();
    await mouse.move(box.x + to[0] * box.width, box.y + to[1]);
    await mouse.up();
  }

  /** From the page itself: the driver hears of a new address a little later. */
  fragment() {
    return this.page.evaluate('location.hash.slice(1)').then(String);
  }

  /**
   * Each row's function, and its two exact amounts in the order of the columns.
   * @type {(label: string) => Promise<[string, number, number][]>}
   */
  rows(label) {
    return this.page.locator(`table[aria-label="${label}"] tbody tr`).evaluateAll((rows) => rows.map((row) => {
      const [first, second] = [...row.querySelectorAll('[data-value]')].map((cell) => cell.getAttribute('data-value'));
      return [row.querySelector('[data-name]')?.getAttribute('data-name') ?? '', Number(first), Number(second)];
    }));
  }

  /** The exact amount of the selected frame, which at first is everything on show. */
  async selectedAmount() {
    return Number(await this.page.getAttribute('.selection [data-value]', 'data-value'));
  }
}
