// The context under the timeline's heatmap: a lane each for CPU, memory, GC pauses, windows and triggers.

import { cssColor, h, swatch } from './dom.js';
import { formatAmount, formatRound } from './format.js';

/** @import { Context, Episodes, Period, Sign } from './context.js' */
/** @import { TimeRange } from './source.js' */

/**
 * @typedef {object} Series
 * @property {string} label
 * @property {string} color The name of a CSS variable.
 * @property {'area' | 'line' | 'bars'} shape
 * @property {Float64Array} values The highest for each pixel, or NaN.
 * @property {number} highest
 */

/** @typedef {{title: string, height: number, series: Series[], full: number, scale: string}} Lane */

const LANE_LABEL_HEIGHT = 17;
const CURVE_HEIGHT = 22;
const PAUSES_HEIGHT = 12;
const MARKS_HEIGHT = 5;

export class Lanes {
  /**
   * @param {Context} context
   * @param {TimeRange} range
   * @param {number} width
   */
  constructor(context, [start, end], width) {
    /** @type {<Item extends Period>(items: Item[], of: (item: Item) => number | null) => Series['values']} */
    const byPixel = (items, of) => {
      const values = new Float64Array(width).fill(NaN);
      for (const item of items) {
        const value = of(item);
        if (value === null || item.end < start || item.start >= end) continue;
        const [left, right] = [item.start, item.end].map((ms) => Math.floor(((ms - start) / (end - start)) * width));
        for (let x = Math.max(left, 0); x < Math.min(Math.max(right, left + 2), width); x++) {
          if (!(values[x] >= value)) values[x] = value;
        }
      }
      return values;
    };
    /** @type {(label: string, color: string, shape: Series['shape'], values: Series['values']) => Series} */
    const series = (label, color, shape, values) =>
      ({ label, color, shape, values, highest: values.reduce((most, value) => (value > most ? value : most), 0) });
    /** @type {(label: string, sign: Sign, color: string, shape: Series['shape']) => Series} */
    const curve = (label, sign, color, shape) =>
      series(label, color, shape, byPixel(context.vitals, (record) => record[sign]));
    // Merged ones are as high as the share of their time that they took.
    /** @type {(all: Episodes[], color: string) => Series} */
    const marks = (all, color) => series('', color, 'bars', byPixel(all, (one) =>
      (one.count > 1 ? Math.max(0.2, one.total / 1e6 / Math.max(one.end - one.start, 1)) : 1)));
    /** @type {(title: string, height: number, all: Series[], scale?: (full: number) => string) => Lane} */
    const lane = (title, height, all, scale) => {
      const full = Math.max(...all.map(({ highest }) => highest));
      return { title, height, series: all.filter(({ highest }) => highest > 0), full: scale ? full : 1,
        scale: scale?.(full) ?? '' };
    };

    this.lanes = [
      { ...lane('CPU', CURVE_HEIGHT, [curve('process, of its capacity', 'load', 'cpu', 'area'),
        curve('machine', 'machine', 'muted', 'line'), curve('throttled', 'throttled', 'stall', 'line')]),
      scale: 'to 100%' },
      lane('Memory', CURVE_HEIGHT, [curve('heap used', 'heap', 'heap', 'area'),
        curve('committed', 'committed', 'heap', 'line'), curve('RSS', 'rss', 'rss', 'line')],
      (full) => `to ${formatAmount(full, 'bytes')}`),
      lane('GC pauses', PAUSES_HEIGHT, [series('', 'stall', 'bars', byPixel(context.gcPauses, (one) => one.longest))],
        (full) => `to ${formatRound(full, 'ns')}`),
      lane('Windows', MARKS_HEIGHT, [marks(context.windows, 'cpu')]),
      lane('Triggers', MARKS_HEIGHT, [marks(context.triggers, 'rss')]),
    ].filter((one) => one.series.length > 0);
    this.height = this.lanes.reduce((sum, { height }) => sum + LANE_LABEL_HEIGHT + height, 0);
  }

  /** One for each lane, as high as it is, to lie over the canvas. */
  labels() {
    return this.lanes.map(({ title, height, series, scale }) => {
      const label = h('li', {}, h('b', {}, title), scale && h('span', {}, scale), ...series.map((one) =>
        one.label && h('span', { class: one.shape }, swatch(`var(--${one.color})`), one.label)));
      label.style.height = `${LANE_LABEL_HEIGHT + height}px`;
      return label;
    });
  }

  /** @type {(pen: CanvasRenderingContext2D, top: number, width: number) => void} */
  paint(pen, top, width) {
    let bottom = top;
    for (const { height, series, full } of this.lanes) {
      bottom += LANE_LABEL_HEIGHT + height;
      pen.fillStyle = cssColor('panel');
      pen.fillRect(0, bottom - height, width, height);
      for (const one of series) paintSeries(pen, one, bottom, (value) => Math.min(1, value / full) * height);
    }
  }
}

/** @type {(pen: CanvasRenderingContext2D, series: Series, bottom: number, of: (value: number) => number) => void} */
function paintSeries(pen, { color, shape, values }, bottom, heightOf) {
  pen.fillStyle = cssColor(color);
  pen.globalAlpha = shape === 'area' ? 0.45 : 1;
  const heights = values.map((value) => (value > 0 ? Math.max(1, Math.round(heightOf(value))) : NaN));
  heights.forEach((height, x) => {
    if (Number.isNaN(height)) return;
    const before = heights[x - 1] || height;
    const [high, low] = shape === 'line' ? [Math.max(height, before), Math.min(height, before) - 1] : [height, 0];
    pen.fillRect(x, bottom - high, 1, high - low);
  });
  pen.globalAlpha = 1;
}
