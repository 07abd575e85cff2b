// What each kind of event is called, and what its width means.

import { formatRound } from './format.js';

/** @import { EventData, Report } from './decode.js' */
/** @import { Unit } from './format.js' */

/** @typedef {{label: string, meaning: string, whenEmpty: string, waiters?: string}} KindText */

const WAITERS_TEXT = {
  meaning: 'Width is time spent waiting for a lock, under the stack that waited.',
  whenEmpty: 'No thread waited for a lock.',
};
const HOLDERS_TEXT = {
  meaning: 'Width is time that other threads waited, under the stack that held the lock.',
  whenEmpty: 'No holder of a lock was seen.',
};
const LIVE_TEXT = {
  meaning: 'Width is bytes still alive at the end, under the stack that allocated them.',
  whenEmpty: 'None of the sampled allocations was still alive.',
};
const TOO_FEW_BYTES = 'Too little was allocated for a sample. Record for longer, or lower the interval.';

/** @type {Map<string, KindText>} */
const KIND_TEXTS = new Map(Object.entries({
  cpu: {
    label: 'CPU',
    meaning: 'Width is time spent running on a CPU.',
    whenEmpty: 'The process used too little CPU time for a sample. To see where it waits, record event=wall.',
  },
  wall: {
    label: 'Wall clock',
    meaning: 'Width is thread time, running or waiting: ten threads for one second make ten seconds.',
    whenEmpty: 'No thread was sampled. Record for longer, or check filter=.',
  },
  alloc: {
    label: 'Allocations',
    meaning: 'Width is bytes allocated on the Java heap, freed or not. The leaf is the class.',
    whenEmpty: TOO_FEW_BYTES,
  },
  live: { label: 'Live objects', ...LIVE_TEXT },
  lock: { label: 'Locks', ...WAITERS_TEXT },
  lockholder: { label: 'Locks', waiters: 'lock', ...HOLDERS_TEXT },
  nativemem: {
    label: 'Native allocations',
    meaning: 'Width is bytes asked of malloc and its kin, freed or not.',
    whenEmpty: TOO_FEW_BYTES,
  },
  nativelive: { label: 'Live native memory', ...LIVE_TEXT },
  nativelock: { label: 'Native locks', ...WAITERS_TEXT },
  nativelockholder: { label: 'Native locks', waiters: 'nativelock', ...HOLDERS_TEXT },
  trace: {
    label: 'Traced calls',
    meaning: 'Width is the length of calls, under the stack that made them. The leaf is the traced method.',
    whenEmpty: 'No call of a traced method ended, or none took as long as its threshold.',
  },
}));

/** @type {(event: EventData) => KindText} */
export function textsOf(event) {
  const texts = KIND_TEXTS.get(event.kind) ??
    { label: event.kind, meaning: 'Width is the weight of the samples.', whenEmpty: '' };
  if (event.askedAs !== 'offcpu') return texts;
  return { ...texts, label: 'Off CPU', meaning: 'Width is thread time spent blocked.' };
}

/** @param {string} kind */
export const isSnapshot = (kind) => kind === 'live' || kind === 'nativelive';

/**
 * Waiters and holders share a tab.
 * @param {EventData} event
 */
export const tabOf = (event) => textsOf(event).waiters ?? event.kind;

/**
 * One for each kind that any side has, in the order of the tabs.
 * @param {Report} report
 */
export function eventsOf(report) {
  const byKind = new Map(report.sides.flatMap((side) => side.events).map((one) => [one.kind, one]));
  const order = [...KIND_TEXTS.keys(), ...byKind.keys()];
  return [...byKind.values()].sort((a, b) => order.indexOf(a.kind) - order.indexOf(b.kind));
}

/**
 * Some inputs have no weights, and then only counts can be compared.
 * @type {(report: Report, kind: string, wantsSamples: boolean) => Unit}
 */
export function unitOf(report, kind, wantsSamples) {
  const events = report.sides.flatMap((side) => side.events.filter((event) => event.kind === kind));
  const isWeighted = events.length > 0 && events.every(({ hasWeights }) => hasWeights);
  return wantsSamples || !isWeighted ? 'samples' : events[0].unit;
}

/** @param {EventData} event */
export function rateOf(event) {
  if (event.interval === 0) return '';
  const interval = formatRound(event.interval, event.unit);
  const lowered = event.slowdown > 1 ? `, lowered by the budget to 1/${event.slowdown} at most` : '';
  if (event.kind === 'trace') return `calls from ${interval}${lowered}`;
  return (event.kind.includes('lock') ? `all waits from ${interval}` : `every ${interval}`) + lowered;
}
