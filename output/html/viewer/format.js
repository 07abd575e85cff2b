// Numbers and times for people, in the same units as the `prof` command.

/** @import { TimeRange } from './source.js' */

/** @typedef {'ns' | 'bytes' | 'events' | 'samples'} Unit */

/** @type {Record<'ns' | 'bytes', [symbol: string, size: number][]>} */
const UNIT_STEPS = {
  ns: [['ns', 1], ['µs', 1e3], ['ms', 1e6], ['s', 1e9], ['min', 60e9], ['h', 3600e9]],
  bytes: ['B', 'kB', 'MB', 'GB', 'TB', 'PB'].map((symbol, power) => [symbol, 1024 ** power]),
};
const GROUPED_DIGITS = new Intl.NumberFormat('en-US', { maximumFractionDigits: 1 });

/** @param {number} count */
export const formatCount = (count) => GROUPED_DIGITS.format(count);

/** @type {(count: number, one: string, many?: string) => string} */
export const plural = (count, one, many = `${one}s`) =>
  `${formatCount(count)} ${count === 1 ? one : many}`;

/** @type {(value: number, unit: Unit) => string} */
export function formatAmount(value, unit) {
  if (unit === 'samples') return plural(value, 'sample');
  if (unit === 'events') return plural(value, 'event');
  if (value === 0) return '0';
  const steps = UNIT_STEPS[unit];
  const [symbol, size] = steps.find(([, step]) => value / step < 999.5) ?? steps[steps.length - 1];
  const scaled = value / size;
  const decimals = size === 1 || scaled >= 99.95 ? 0 : scaled >= 9.995 ? 1 : 2;
  return `${scaled.toFixed(decimals)} ${symbol}`;
}

/**
 * For a setting, which is round: "10 ms".
 * @type {(value: number, unit: Unit) => string}
 */
export const formatRound = (value, unit) => formatAmount(value, unit).replace(/\.0+ /, ' ');

/** @param {number} fraction */
export function formatShare(fraction) {
  if (!(fraction > 0)) return '0%';
  return fraction < 0.0001 ? '<0.01%' : `${(fraction * 100).toFixed(fraction < 0.01 ? 2 : 1)}%`;
}

/** @type {(value: number, digits?: number) => string} */
const padded = (value, digits = 2) => String(value).padStart(digits, '0');

/**
 * In the reader's time zone, with as much of a second as `stepMs` needs.
 * @type {(ms: number, stepMs?: number) => string}
 */
export function formatClock(ms, stepMs = 1000) {
  const time = new Date(ms);
  const digits = stepMs % 1000 === 0 ? 0 : stepMs % 100 === 0 ? 2 : 3;
  const fraction = `.${padded(time.getMilliseconds(), 3)}`.slice(0, digits);
  return [time.getHours(), time.getMinutes(), time.getSeconds()].map((part) => padded(part))
    .join(':') + fraction;
}

/** @param {number} ms */
export function formatDay(ms) {
  const time = new Date(ms);
  return `${time.getFullYear()}-${padded(time.getMonth() + 1)}-${padded(time.getDate())}`;
}

/** @param {TimeRange} range */
export function formatWindow([start, end]) {
  const zone = new Intl.DateTimeFormat('en-US', { timeZoneName: 'short' })
    .formatToParts(start).find((part) => part.type === 'timeZoneName')?.value;
  const endDay = formatDay(end) === formatDay(start) ? '' : `${formatDay(end)} `;
  return `${formatDay(start)} ${formatClock(start)} – ${endDay}${formatClock(end)} ${zone}`;
}

/** @param {TimeRange} range */
export function formatRange([start, end]) {
  const step = start % 1000 === 0 && end % 1000 === 0 ? 1000 : 10;
  const length = formatRound((end - start) * 1e6, 'ns');
  return `${formatClock(start, step)} – ${formatClock(end, step)} (${length})`;
}
