// On a served page: which stretch is shown when no range is selected, and how the folder is doing.

import { button, checkbox, fill, h, segments } from './dom.js';
import { formatClock, formatDay, plural } from './format.js';

/** @import { TimeRange } from './source.js' */

const MINUTE_MS = 60_000;
/** @type {[number, string][]} */
const STRETCHES = [[MINUTE_MS, '1 min'], [10 * MINUTE_MS, '10 min'], [60 * MINUTE_MS, '1 h'], [Infinity, 'All']];
const STILL_MS = 700;
const TOOLTIP_MS = 15_000;

export class ServedBar {
  element = h('div', { class: 'served' });
  facts = {
    lengthMs: 10 * MINUTE_MS,
    follows: true,
    shown: /** @type {TimeRange} */ ([0, 0]),
    hasOwnRange: false,
    endMs: 0,
    files: 0,
    badFiles: 0,
    isReading: false,
    problem: '',
  };
  #drawn = '';
  #isPressed = false;
  #lastInputMs = -Infinity;

  /** @param {() => void} showLatest */
  constructor(showLatest) {
    this.showLatest = showLatest;
    for (const name of ['pointerdown', 'pointermove', 'pointerup', 'pointercancel', 'keydown', 'wheel']) {
      addEventListener(name, (event) => this.#onInput(event), { capture: true, passive: true });
    }
  }

  /** @param {Event} event */
  #onInput(event) {
    this.#lastInputMs = performance.now();
    if (event instanceof PointerEvent) this.#isPressed = event.buttons !== 0;
    // One who has begun to study these stacks does not want others in their place.
    const isStudy = ['pointerdown', 'keydown', 'wheel'].includes(event.type) && !this.facts.hasOwnRange &&
      event.target instanceof Element && event.target.closest('main');
    if (isStudy) this.show({ follows: false });
  }

  /** Whether to draw the page again now would get in the way. */
  isReaderBusy() {
    const stillMs = performance.now() - this.#lastInputMs;
    return this.#isPressed || stillMs < STILL_MS || document.body.ariaBusy === 'true' ||
      getSelection()?.isCollapsed === false ||
      document.querySelector('details[open], .context:not([hidden])') !== null ||
      (stillMs < TOOLTIP_MS && document.querySelector('.tooltip:not([hidden])') !== null);
  }

  /** @param {Partial<ServedBar['facts']>} change */
  show(change) {
    const facts = Object.assign(this.facts, change);
    if (JSON.stringify(facts) === this.#drawn) return;
    this.#drawn = JSON.stringify(facts);
    const { files, badFiles, isReading, problem, hasOwnRange } = facts;
    fill(this.element, ...files > 0 && !hasOwnRange ? this.#latestControls() : [],
      h('div', { class: 'sampling', role: 'status' },
        h('span', {}, files > 0 ? plural(files, 'file') : 'Waiting for the first file'),
        badFiles > 0 && h('span', { class: 'warning', title: 'prof serve has named each on its terminal.' },
          `${badFiles} left out or damaged`),
        isReading && h('span', { class: 'warning' }, 'still reading older ones: the timeline and its totals will grow'),
        problem && h('span', { class: 'warning' }, problem)));
  }

  #latestControls() {
    const { lengthMs, follows, shown: [start, end], endMs } = this.facts;
    /** @param {Partial<ServedBar['facts']>} change */
    const choose = (change) => {
      this.show(change);
      if (change.follows !== false) this.showLatest();
    };
    /** @param {number} ms */
    const timeOf = (ms) => (formatDay(start) === formatDay(end) ? '' : `${formatDay(ms)} `) + formatClock(ms);
    return [
      h('b', {}, 'Latest'),
      segments('The latest stretch', STRETCHES, lengthMs, (length) => choose({ lengthMs: length })),
      h('span', { class: 'stretch' }, `${timeOf(start)} – ${timeOf(end)}`),
      checkbox('Follow', follows, (isOn) => choose({ follows: isOn }), 'Move on as new windows are written'),
      !follows && endMs > end && button('Show newer', () => choose({}), { class: 'link' }),
    ];
  }
}
