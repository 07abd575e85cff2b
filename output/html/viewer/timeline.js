// The timeline: a bar for each column of time, over a heatmap of the moments within it, and the context.
// One drag selects a range, and a second one compares.

import { contextFacts, contextOf } from './context.js';
import { checkbox, cssColor, fill, h, prepareCanvas } from './dom.js';
import { formatAmount, formatClock, formatDay, formatRange, formatRound } from './format.js';
import { factList } from './header.js';
import { Lanes } from './lanes.js';
import { eventIn } from './rows.js';
import { ROUND_TIMES_MS, TimeGrid } from './time_grid.js';

/** @import { App } from './app.js' */
/** @import { Context } from './context.js' */
/** @import { Model } from './model.js' */
/** @import { TimeRange } from './source.js' */

const BARS_HEIGHT = 26;
const HEAT_TOP = BARS_HEIGHT + 2;
const HEAT_HEIGHT = 50;
const AXIS_TOP = HEAT_TOP + HEAT_HEIGHT;
const LANES_TOP = AXIS_TOP + 17;
const NARROWEST_COLUMN = 4;
const TICK_ROOM = 96;
const LEAST_DRAG = 4;

export class Timeline {
  canvas = h('canvas', {
    tabindex: 0, role: 'application',
    'aria-label': 'Timeline. Arrows move, Shift and arrows extend, Enter selects.',
  });
  caption = h('div', { class: 'caption' });
  laneLabels = h('ul', { class: 'lanes', 'aria-label': 'Context' });
  element = h('section', { class: 'timeline' }, this.caption, this.canvas, this.laneLabels);
  /** @type {Context | null} */
  context = null;
  /** @type {Lanes | null} */
  lanes = null;
  /** @type {TimeGrid | null} */
  grid = null;
  // Runs of cells: where a selection that is being made began, and where the pointer or cursor is.
  /** @type {number[] | null} */
  anchor = null;
  /** @type {number[] | null} */
  cursor = null;
  pressedAt = { x: 0, y: 0 };

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    const { canvas } = this;
    canvas.addEventListener('pointerdown', (event) => {
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.pressedAt = event;
      this.anchor = this.cursor = this.#runAt(event);
    });
    canvas.addEventListener('pointermove', (event) => this.#point(event));
    canvas.addEventListener('pointerup', (event) => {
      if (!this.anchor) return;
      if (Math.hypot(event.x - this.pressedAt.x, event.y - this.pressedAt.y) >= LEAST_DRAG) {
        this.#select();
      } else {
        this.anchor = null;
        app.go({ a: null, b: null });
      }
    });
    for (const name of ['pointerleave', 'pointercancel', 'blur']) {
      canvas.addEventListener(name, () => {
        if (name === 'blur' && canvas.matches(':hover')) return;
        this.anchor = this.cursor = null;
        app.tooltip.hide();
        this.#paint();
      });
    }
    canvas.addEventListener('keydown', (event) => this.#onKey(event));
  }

  /** @param {Model} model */
  render({ timeline, state, unit, report, memo, stacks }) {
    const event = eventIn(timeline, state.event);
    const hasAxis = report.sides.length === 1 && event?.cells && event.cells.count.length > 0;
    this.element.hidden = !hasAxis;
    this.grid = null;
    if (!hasAxis) return;
    const width = this.caption.clientWidth;
    const { span, thread, process, label, foldIdle } = state;
    const settings = JSON.stringify([span, thread, process, label, foldIdle, unit, width]);
    const grid = memo.get('grid', [event, settings],
      () => new TimeGrid(timeline, event, state, unit, Math.max(1, width / NARROWEST_COLUMN)));
    this.grid = grid;
    const context = memo.get('context', [event, settings], () => contextOf(timeline, event, state));
    const lanes = memo.get('lanes', [context, grid],
      () => new Lanes(context, [grid.startMs, grid.timeOf(grid.values.length)], width));
    this.context = context;
    this.lanes = state.context ? lanes : null;
    fill(this.laneLabels, ...this.lanes?.labels() ?? []);
    const contextLabel = context.processes > 1 ? `Context: highest of ${context.processes} processes` : 'Context';
    const [column, cell] = [grid.columnMs, grid.cellMs].map((ms) => formatRound(ms * 1e6, 'ns'));
    fill(this.caption,
      h('span', {}, stacks.isComparison ? 'Click to clear the ranges.'
        : state.a ? 'Drag a second range to compare, or click to clear.' : 'Drag to select a range of time.'),
      h('span', {}, `${foldIdle && event.kind === 'wall' ? 'Without idle threads. ' : ''}A column is ${column}`,
        grid.rows > 1 && `, top to bottom in cells of ${cell}`),
      lanes.height > 0 && checkbox(contextLabel, state.context, (isOn) => this.app.update({ context: isOn })));
    this.#paint();
  }

  /**
   * Over the bars, a whole column.
   * @param {PointerEvent} event
   */
  #runAt({ x, y }) {
    const { grid } = this;
    if (!grid) return null;
    const box = this.canvas.getBoundingClientRect();
    /** @type {(fraction: number, count: number) => number} */
    const indexAt = (fraction, count) => Math.max(0, Math.min(count - 1, Math.floor(fraction * count)));
    const run = grid.runOfColumn(indexAt((x - box.left) / box.width, grid.columns));
    const down = (y - box.top - HEAT_TOP) / HEAT_HEIGHT;
    const cell = run[0] + indexAt(down, grid.rows);
    return down < 0 || down >= 1 ? run : [cell, cell];
  }

  /** @param {PointerEvent} event */
  #point(event) {
    const { grid, app } = this;
    this.cursor = this.#runAt(event);
    if (!grid || !this.cursor) return;
    const ends = [...this.cursor, ...this.anchor ?? []];
    const run = [Math.min(...ends), Math.max(...ends)];
    const range = grid.rangeOf(run, run);
    const facts = this.lanes && this.context ? contextFacts(this.context, range).filter(([, value]) => value) : [];
    app.tooltip.show(event, h('strong', {}, formatRange(range)),
      h('div', {}, formatAmount(grid.sumOf(run), app.model.unit)), facts.length > 0 && factList(facts, 'pairs'));
    this.#paint();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const { grid } = this;
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!grid || (!step && event.key !== 'Enter')) return;
    event.preventDefault();
    if (!step) return this.#select();
    this.anchor = event.shiftKey ? this.anchor ?? this.cursor ?? grid.runOfColumn(0) : null;
    const column = this.cursor ? Math.floor(this.cursor[0] / grid.rows) + step : 0;
    this.cursor = grid.runOfColumn(Math.max(0, Math.min(grid.columns - 1, column)));
    this.#paint();
  }

  /**
   * The state's ranges, with the one that is being made.
   * @returns {{a: TimeRange | null, b: TimeRange | null}}
   */
  #ranges() {
    const { a, b } = this.app.state;
    if (!this.grid || !this.anchor || !this.cursor) return { a, b };
    const made = this.grid.rangeOf(this.anchor, this.cursor);
    return a ? { a, b: made } : { a: made, b: null };
  }

  #select() {
    this.anchor ??= this.cursor;
    const ranges = this.#ranges();
    this.anchor = null;
    this.app.go(ranges);
  }

  #paint() {
    const { grid } = this;
    if (!grid) return;
    const width = this.caption.clientWidth;
    const pen = prepareCanvas(this.canvas, width, LANES_TOP + (this.lanes?.height ?? 0));
    this.lanes?.paint(pen, LANES_TOP, width);
    const { a, b } = this.#ranges();
    const [accent, muted, before, after] = ['accent', 'muted', 'shrank', 'grew'].map(cssColor);
    /** @param {number} index */
    const colorOf = (index) => {
      const time = grid.timeOf(index);
      if (a && b && time >= b[0] && time < b[1]) return after;
      if (a && (time < a[0] || time >= a[1])) return muted;
      return a && b ? before : accent;
    };
    /** @param {number} column */
    const leftOf = (column) => Math.round((column * width) / grid.columns);
    const gap = width / grid.columns >= 7 ? 1 : 0;
    const sums = Array.from({ length: grid.columns }, (_, column) => grid.sumOf(grid.runOfColumn(column)));
    const tallest = Math.max(...sums);
    // A rare spike must not wash out the rest, nor a steady load look like one.
    const filled = grid.values.filter(Boolean).sort();
    const hottest = Math.max(filled[Math.floor(filled.length * 0.98)], 2 * filled[filled.length >> 1]);

    sums.forEach((sum, column) => {
      const x = leftOf(column);
      const w = leftOf(column + 1) - x - gap;
      const bar = sum > 0 ? Math.max(1, (sum / tallest) * (BARS_HEIGHT - 1)) : 0;
      const barColor = colorOf(column * grid.rows + (grid.rows >> 1));
      pen.fillStyle = barColor;
      pen.globalAlpha = barColor === muted ? 0.25 : 0.45;
      pen.fillRect(x, BARS_HEIGHT - bar, w, bar);
      for (let row = 0; row < grid.rows; row++) {
        const index = column * grid.rows + row;
        const heat = grid.values[index] > 0 ? 0.14 + 0.86 * Math.min(1, grid.values[index] / hottest) : 0.05;
        const [top, bottom] = [row, row + 1].map((edge) => Math.round((edge * HEAT_HEIGHT) / grid.rows));
        pen.fillStyle = colorOf(index);
        pen.globalAlpha = heat * (colorOf(index) === muted ? 0.45 : 1);
        pen.fillRect(x, HEAT_TOP + top, w, bottom - top);
      }
    });
    pen.globalAlpha = 1;
    if (this.cursor) {
      const [first, last] = this.cursor;
      const column = Math.floor(first / grid.rows);
      const cellHeight = HEAT_HEIGHT / grid.rows;
      pen.strokeStyle = cssColor('text');
      pen.strokeRect(leftOf(column) + 0.5, HEAT_TOP + (first % grid.rows) * cellHeight - 0.5,
        leftOf(column + 1) - leftOf(column) - 1 - gap, (last - first + 1) * cellHeight + 1);
      pen.fillStyle = cssColor('text');
      pen.globalAlpha = 0.12;
      pen.fillRect(leftOf(column), LANES_TOP, leftOf(column + 1) - leftOf(column), this.lanes?.height ?? 0);
      pen.globalAlpha = 1;
    }
    const { defaultRange } = this.app.source;
    if (!a && defaultRange) {
      const [left, right] = defaultRange.map((ms) => leftOf((ms - grid.startMs) / grid.columnMs));
      pen.fillStyle = cssColor('text');
      pen.fillRect(Math.min(left, right - 3), AXIS_TOP, Math.max(3, right - left), 3);
    }
    pen.fillStyle = muted;
    paintAxis(pen, grid, width);
  }
}

/** @type {(pen: CanvasRenderingContext2D, grid: TimeGrid, width: number) => void} */
function paintAxis(pen, { startMs, columns, columnMs }, width) {
  const msPerPixel = (columns * columnMs) / width;
  const stepMs = ROUND_TIMES_MS.find((ms) => ms % columnMs === 0 && ms / msPerPixel >= TICK_ROOM) ??
    columnMs * Math.ceil((TICK_ROOM * msPerPixel) / columnMs);
  pen.font = pen.font.replace('12px', '11px');
  for (let time = Math.ceil(startMs / stepMs) * stepMs; ; time += stepMs) {
    const x = Math.round((time - startMs) / msPerPixel);
    const label = stepMs >= 86_400_000 ? formatDay(time) : formatClock(time, stepMs);
    if (x + 4 + pen.measureText(label).width > width) return;
    pen.fillRect(x, AXIS_TOP + 2, 1, 12);
    pen.fillText(label, x + 4, AXIS_TOP + 10);
  }
}
