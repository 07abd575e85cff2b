// What went on around the samples: the vital signs and episodes of the processes on show.

import { formatAmount, formatCount, formatRange, formatShare, plural } from './format.js';
import { sampleFilter } from './rows.js';

/** @import { EpisodesRecord, EventData, Side } from './decode.js' */
/** @import { TimeRange } from './source.js' */
/** @import { State } from './state.js' */

/** @typedef {{process: number, start: number, end: number}} Period In ms since the epoch. */
/** @typedef {'cores' | 'capacity' | 'load' | 'machine' | 'throttled' | 'rss' | 'heap' | 'committed'} Sign */
/** @typedef {Period & Record<Sign, number | null>} Vitals `load` is the share of the capacity that was used. */
/** @typedef {Period & {count: number, total: number, longest: number, condition: string}} Episodes */

/**
 * @typedef {object} Context
 * @property {number} processes
 * @property {Vitals[]} vitals
 * @property {Episodes[]} gcPauses
 * @property {Episodes[]} windows
 * @property {Episodes[]} triggers
 */

/**
 * Of the processes that the filters leave a sample of, or of all if there is no filter.
 * @type {(side: Side, event: EventData, state: State) => Context}
 */
export function contextOf(side, { rows }, state) {
  const keeps = sampleFilter(side, state);
  const isFiltered = state.thread.length + state.process.length + state.label.length > 0;
  const shown = new Set(isFiltered
    ? rows.process.filter((process, row) => keeps(rows.thread[row], process, rows.labels[row]))
    : side.processes.keys());
  /** @type {(process: number, offset: number, length: number) => Period} */
  const period = (process, offset, length) =>
    ({ process, start: side.startMs + offset, end: side.startMs + offset + length });
  /** @type {(records?: EpisodesRecord[]) => Episodes[]} */
  const episodes = (records = []) => records.filter(([process]) => shown.has(process))
    .map(([process, offset, length, count, total, longest, condition]) =>
      ({ ...period(process, offset, length), count, total, longest, condition }));
  const vitals = (side.context?.vitals ?? []).filter(([process]) => shown.has(process))
    .map(([process, offset, length, cores, own, machine, throttled, rss, heap, committed]) => {
      const capacity = own || side.processes[process].cpus || null;
      const load = cores !== null && capacity ? cores / capacity : null;
      return { ...period(process, offset, length), cores, capacity, load, machine, throttled, rss, heap, committed };
    });
  const [gcPauses, windows, triggers] =
    [side.context?.gcPauses, side.context?.windows, side.context?.triggers].map(episodes);
  const processes = new Set([vitals, gcPauses, windows, triggers].flat().map(({ process }) => process)).size;
  return { processes, vitals, gcPauses, windows, triggers };
}

/** @type {(period: Period, range: TimeRange) => number} */
const overlapOf = ({ start, end }, range) => Math.min(Math.max(end, start + 1), range[1]) - Math.max(start, range[0]);

/**
 * The mean of each process over the range.
 * @type {(vitals: Vitals[], range: TimeRange, sign: Sign) => Map<number, number>}
 */
function meansOf(vitals, range, sign) {
  /** @type {Map<number, number[]>} */
  const sums = new Map();
  for (const record of vitals) {
    const [value, time] = [record[sign], overlapOf(record, range)];
    const [sum, all] = sums.get(record.process) ?? [0, 0];
    if (value !== null) sums.set(record.process, [sum + value * time, all + time]);
  }
  return new Map([...sums].map(([process, [sum, time]]) => [process, sum / time]));
}

/** @type {(all: Vitals[], range: TimeRange) => [string, string | false][]} */
function vitalsFacts(all, range) {
  const vitals = all.filter((record) => overlapOf(record, range) > 0);
  /** @param {Sign} sign */
  const highest = (sign) => [...meansOf(vitals, range, sign)].sort((a, b) => b[1] - a[1]).at(0);
  /** @param {Sign} sign */
  const peak = (sign) => {
    const bytes = vitals.reduce((most, record) => Math.max(most, record[sign] ?? 0), 0);
    return bytes > 0 && formatAmount(bytes, 'bytes');
  };
  const [load, machine, throttled] = [highest('load'), highest('machine'), highest('throttled')];
  const capacity = load && meansOf(vitals, range, 'capacity').get(load[0]);
  return [
    ['CPU', !!load && `${formatShare(load[1])} of ${plural(capacity ?? 0, 'core')}`],
    ['Machine', !!machine && `${formatShare(machine[1])} busy`],
    ['Throttled', !!throttled?.[1] && `${formatShare(throttled[1])} of the time`],
    ['Heap', peak('heap')], ['Committed', peak('committed')], ['RSS', peak('rss')],
  ];
}

/** @type {(all: Episodes[], range: TimeRange) => string | false} */
function episodesText(all, range) {
  const met = all.filter((record) => overlapOf(record, range) > 0);
  if (met.length === 0) return false;
  const [count, total] = [met.reduce((sum, one) => sum + one.count, 0), met.reduce((sum, one) => sum + one.total, 0)];
  const conditions = [...new Set(met.map(({ condition }) => condition))].filter(Boolean);
  // Records that were merged cannot be split again, so the time that they cover is said.
  const isWider = met.some(({ count: merged, start, end }) => merged > 1 && (start < range[0] || end > range[1]));
  /** @type {TimeRange} */
  const covered = [Math.min(...met.map(({ start }) => start)), Math.max(...met.map(({ end }) => end))];
  return [
    formatCount(count), total > 0 && formatAmount(total, 'ns'),
    total > 0 && count > 1 && `longest ${formatAmount(Math.max(...met.map(({ longest }) => longest)), 'ns')}`,
    ...conditions.slice(0, 3), isWider && `within ${formatRange(covered)}`,
  ].filter(Boolean).join(' · ');
}

/**
 * Names and values for a range. An episode that reaches into it counts whole.
 * @type {(context: Context, range: TimeRange) => [string, string | false][]}
 */
export function contextFacts({ vitals, gcPauses, windows, triggers }, range) {
  return [...vitalsFacts(vitals, range), ['GC pauses', episodesText(gcPauses, range)],
    ['Windows', episodesText(windows, range)], ['Triggers', episodesText(triggers, range)]];
}
