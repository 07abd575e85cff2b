// An event's samples on a grid: time runs down each column, and then on to the next.

import { isFolded, sampleFilter } from './rows.js';

/** @import { EventData, Side } from './decode.js' */
/** @import { Unit } from './format.js' */
/** @import { TimeRange } from './source.js' */
/** @import { State } from './state.js' */

const SECOND_MS = 1000;
const DAY_MS = 86_400 * SECOND_MS;
export const ROUND_TIMES_MS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600,
  43_200, 86_400, 7 * 86_400, 28 * 86_400].map((seconds) => seconds * SECOND_MS);
const MOST_GRID_ROWS = 25;
const FEWEST_GRID_ROWS = 5;
const SAMPLES_IN_A_CELL = 4;
// Columns of a second show best what recurs; shorter ones are only for short recordings.
const MOST_SUBSECOND_COLUMNS = 170;

export class TimeGrid {
  /**
   * @param {Side} side
   * @param {EventData} event It must have cells.
   * @param {State} state
   * @param {Unit} unit
   * @param {number} mostColumns
   */
  constructor(side, event, state, unit, mostColumns) {
    const { slotMs } = event;
    const whole = [side.startMs, Math.max(side.endMs, side.startMs + 1)];
    const { span } = state;
    const [start, end] = span && span[0] < whole[1] && span[1] > whole[0]
      ? [Math.max(span[0], whole[0]), Math.min(span[1], whole[1])] : whole;
    this.columnMs = ROUND_TIMES_MS.find((ms) => ms % slotMs === 0 &&
      (end - start) / ms <= (ms < SECOND_MS ? Math.min(mostColumns / 2, MOST_SUBSECOND_COLUMNS) : mostColumns)) ??
      Math.ceil((end - start) / mostColumns / DAY_MS) * DAY_MS;
    // A cell that is short beside the time between samples would show mere chance.
    const sampleGapMs = (whole[1] - whole[0]) / event.rows.count.reduce((sum, count) => sum + count, 0);
    const finestMs = event.kind === 'wall' ? event.interval / 1e6
      : Math.min(SAMPLES_IN_A_CELL * sampleGapMs, this.columnMs / FEWEST_GRID_ROWS);
    this.rows = MOST_GRID_ROWS;
    while (this.rows > 1 && ((this.columnMs / slotMs) % this.rows !== 0 || this.columnMs / this.rows < finestMs)) {
      this.rows--;
    }
    this.cellMs = this.columnMs / this.rows;
    this.startMs = Math.floor(start / this.columnMs) * this.columnMs;
    this.columns = Math.max(1, Math.ceil((end - this.startMs) / this.columnMs));
    this.values = new Float64Array(this.columns * this.rows);
    this.#addUp(side, event, state, unit);
  }

  /** @type {(side: Side, event: EventData, state: State, unit: Unit) => void} */
  #addUp(side, event, state, unit) {
    const { rows, cells } = event;
    if (!cells) return;
    const amounts = unit === 'samples' ? cells.count : cells.weight;
    const keeps = sampleFilter(side, state);
    for (let row = 0; row < rows.count.length; row++) {
      if (!keeps(rows.thread[row], rows.process[row], rows.labels[row]) || isFolded(event, row, state)) continue;
      for (let cell = cells.begin[row]; cell < cells.begin[row + 1]; cell++) {
        const index = Math.floor((cells.startMs[cell] - this.startMs) / this.cellMs);
        if (index >= 0 && index < this.values.length) this.values[index] += amounts[cell];
      }
    }
  }

  /** @param {number} index */
  timeOf(index) {
    return this.startMs + index * this.cellMs;
  }

  /**
   * Each argument is a run of cells, as its first and its last; the result covers both.
   * @type {(one: number[], other: number[]) => TimeRange}
   */
  rangeOf(one, other) {
    return [this.timeOf(Math.min(one[0], other[0])), this.timeOf(Math.max(one[1], other[1]) + 1)];
  }

  /** @param {number[]} run */
  sumOf([first, last]) {
    return this.values.subarray(first, last + 1).reduce((sum, value) => sum + value, 0);
  }

  /** @type {(column: number) => number[]} */
  runOfColumn(column) {
    return [column * this.rows, (column + 1) * this.rows - 1];
  }
}
