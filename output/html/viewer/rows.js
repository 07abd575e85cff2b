// Which of an event's rows the filters keep, and how much of each lies in a range of time.

import { ROW_IS_IDLE } from './decode.js';

/** @import { EventData, Process, Side } from './decode.js' */
/** @import { TimeRange } from './source.js' */
/** @import { State } from './state.js' */

/** @param {Process} process */
export const processKey = ({ program, pid, host }) =>
  [program, pid > 0 && `pid ${pid}`, host && `on ${host}`].filter(Boolean).join(' ') || 'unknown';

/** @type {(side: Side, kind: string) => EventData | undefined} */
export const eventIn = (side, kind) => side.events.find((event) => event.kind === kind);

/** @type {(side: Side, process: number, labels: number) => [string, string][]} */
const labelsOf = (side, process, labels) =>
  Object.entries({ ...side.processes[process].labels, ...side.labels[labels - 1] });

/**
 * As "key=value", with those of the process.
 * @type {(side: Side, process: number, labels: number) => string[]}
 */
export function labelKeys(side, process, labels) {
  return labelsOf(side, process, labels).map(([key, value]) => `${key}=${value}`);
}

/**
 * The root that `prof convert --group-by` gives too.
 * @type {(side: Side, process: number, labels: number, key: string) => string}
 */
export function groupFrame(side, process, labels, key) {
  const label = labelsOf(side, process, labels).find(([other]) => other === key);
  return label ? `[${key}=${label[1]}]` : `[no ${key}]`;
}

/**
 * The keys of the labels that tell some samples apart.
 * @type {(sides: Side[]) => string[]}
 */
export function groupKeys(sides) {
  const processes = sides.flatMap((side) => side.processes.map(({ labels }) => labels));
  const varying = processes.flatMap(Object.keys)
    .filter((key) => processes.some((labels) => labels[key] !== processes[0][key]));
  return [...new Set([...varying, ...sides.flatMap((side) => side.labels.flatMap(Object.keys))])].sort();
}

/**
 * Chosen values of one label are alternatives, and different labels must all hold.
 * A thread of -1 is none in particular.
 * @type {(side: Side, state: State) => (thread: number, process: number, labels: number) => boolean}
 */
export function sampleFilter(side, state) {
  const [threads, processes, labels] = [state.thread, state.process, state.label]
    .map((list) => new Set(list));
  const keepsThread = side.threads.map((thread) => threads.has(thread.frame));
  const keepsProcess = side.processes.map((process) => processes.has(processKey(process)));
  const labelNames = new Set(state.label.map((label) => label.split('=')[0]));
  /** @type {Map<number, boolean>} */
  const keepsLabels = new Map();
  return (thread, process, labelSet) => {
    if (threads.size > 0 && !keepsThread[thread]) return false;
    if (processes.size > 0 && !keepsProcess[process]) return false;
    if (labels.size === 0) return true;
    const key = labelSet * side.processes.length + process;
    if (!keepsLabels.has(key)) {
      const met = labelKeys(side, process, labelSet).filter((label) => labels.has(label));
      keepsLabels.set(key, met.length >= labelNames.size);
    }
    return keepsLabels.get(key) === true;
  };
}

/** @type {(event: EventData, row: number, state: State) => boolean} */
export const isFolded = (event, row, state) =>
  state.foldIdle && (event.rows.flags[row] & ROW_IS_IDLE) !== 0;

/**
 * A slot counts if it starts within the range.
 * @type {(event: EventData, range: TimeRange | null) => {count: Float64Array, weight: Float64Array}}
 */
export function amountsWithin({ rows, cells }, range) {
  if (!range || !cells) return rows;
  const count = new Float64Array(rows.count.length);
  const weight = new Float64Array(rows.count.length);
  for (let row = 0; row < count.length; row++) {
    for (let cell = cells.begin[row]; cell < cells.begin[row + 1]; cell++) {
      if (cells.startMs[cell] < range[0] || cells.startMs[cell] >= range[1]) continue;
      count[row] += cells.count[cell];
      weight[row] += cells.weight[cell];
    }
  }
  return { count, weight };
}

/**
 * The recorded time that `amountsWithin` adds up.
 * @type {(side: Side, event: EventData | undefined, range: TimeRange | null) => number}
 */
export function secondsWithin(side, event, range) {
  const slotMs = event?.slotMs;
  const [start, end] = range && slotMs
    ? range.map((ms) => Math.ceil(ms / slotMs) * slotMs) : [side.startMs, side.endMs];
  return Math.max(0, Math.min(end, side.endMs) - Math.max(start, side.startMs)) / 1000;
}
