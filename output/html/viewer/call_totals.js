// For each traced method, its calls and how long they took: the numbers of `prof top`.

import { amountsWithin, eventIn, groupFrame, sampleFilter } from './rows.js';

/** @import { Side } from './decode.js' */
/** @import { Slice } from './stacks.js' */
/** @import { State } from './state.js' */

/**
 * @typedef {object} MethodCalls Lengths are in ns, and null if they are not known.
 * @property {number} calls
 * @property {number | null} total
 * @property {number | null} p50
 * @property {number | null} p99
 * @property {number | null} max
 */

/**
 * @typedef {object} SliceCalls
 * @property {Map<string, MethodCalls>} methods By name.
 * @property {number} nested The calls with a traced method among their callers.
 * @property {boolean} ignoresRange Whether p50, p99 and max are of all the time instead.
 * @property {boolean} ignoresFilters Whether p50 and p99 are of calls that a filter leaves out too.
 */

// As in profile/call_lengths.h.
const BUCKETS_IN_A_DOUBLING = 64;
export const PERCENTILE_ERROR = 1 / (2 * BUCKETS_IN_A_DOUBLING);

/** @param {number} index */
function middleOfBucket(index) {
  const shift = Math.max(Math.floor(index / BUCKETS_IN_A_DOUBLING), 1) - 1;
  return (index - shift * BUCKETS_IN_A_DOUBLING) * 2 ** shift + Math.floor(2 ** shift / 2);
}

/** The lengths of some rows' calls. */
class Lengths {
  calls = 0;
  timed = 0;
  longest = 0;
  /** @type {Map<number, number>} */
  #buckets = new Map();

  /** @type {(calls: number, numbers: number[]) => void} */
  add(calls, numbers) {
    this.calls += calls;
    this.timed += numbers[0];
    this.longest = Math.max(this.longest, numbers[1]);
    for (let at = 2, index = 0; at < numbers.length; at += 2) {
      index += numbers[at];
      this.#buckets.set(index, (this.#buckets.get(index) ?? 0) + numbers[at + 1]);
    }
  }

  /** @param {number} percent */
  percentile(percent) {
    const buckets = [...this.#buckets].sort((a, b) => a[0] - b[0]);
    if (buckets.reduce((sum, [, calls]) => sum + calls, 0) !== this.calls) return null;
    const rank = Math.ceil((this.calls * percent) / 100);
    let seen = 0;
    const [index] = buckets.find(([, calls]) => (seen += calls) >= rank) ?? [0];
    return rank === this.calls ? this.longest : Math.min(middleOfBucket(index), this.longest);
  }
}

/**
 * The names in a stack, root first.
 * @type {(side: Side, stack: number) => string[]}
 */
function namesIn({ stacks, frames, functions }, stack) {
  return Array.from(stacks.frames.subarray(stacks.begin[stack], stacks.begin[stack + 1]),
    (frame) => functions[frames.fn[frame]][0]);
}

/** @type {(slice: Slice, state: State) => SliceCalls} */
export function callsIn({ side, range }, state) {
  const event = eventIn(side, 'trace');
  /** @type {SliceCalls} */
  const result = { methods: new Map(), nested: 0, ignoresRange: !!range && !!event?.cells, ignoresFilters: false };
  if (!event?.lengths) return result;
  const { rows, lengths } = event;
  const { count, weight } = amountsWithin(event, range);
  const keeps = sampleFilter(side, state);
  const dropped = new Set(state.drop);
  /** @param {number} stack */
  const leafOf = (stack) => side.frames.fn[side.stacks.frames[side.stacks.begin[stack + 1] - 1]];
  const traced = new Set(rows.stack.map(leafOf));

  /** @type {Map<string, {calls: number, total: number, kept: Lengths, all: Lengths}>} */
  const sums = new Map();
  let shape = { stack: -1, name: '', isDropped: false, isNested: false };
  rows.stack.forEach((stack, row) => {
    if (stack !== shape.stack) {
      const names = namesIn(side, stack);
      const callers = side.stacks.frames.subarray(side.stacks.begin[stack]).subarray(0, Math.max(0, names.length - 1));
      shape = {
        stack, name: names.at(-1) ?? '[no stack]', isDropped: names.some((name) => dropped.has(name)),
        isNested: callers.some((frame) => traced.has(side.frames.fn[frame])),
      };
    }
    const sum = sums.get(shape.name) ?? { calls: 0, total: 0, kept: new Lengths(), all: new Lengths() };
    sums.set(shape.name, sum);
    if (lengths.isPooled) sum.all.add(rows.count[row], lengths.rows[row]);
    const [thread, process, labels] = [rows.thread[row], rows.process[row], rows.labels[row]];
    const hasDroppedRoot = (state.byThread && dropped.has(side.threads[thread].frame)) ||
      (state.group !== '' && dropped.has(groupFrame(side, process, labels, state.group)));
    if (shape.isDropped || hasDroppedRoot || !keeps(thread, process, labels)) return;
    sum.kept.add(rows.count[row], lengths.rows[row]);
    sum.calls += count[row];
    sum.total += weight[row];
    if (shape.isNested) result.nested += count[row];
  });

  for (const [name, { calls, total, kept, all }] of sums) {
    if (calls === 0) continue;
    const spread = lengths.isPooled ? all : kept;
    const isTimed = kept.timed === kept.calls;
    result.ignoresFilters ||= spread.calls !== kept.calls;
    result.methods.set(name, {
      calls, total: event.hasWeights ? total : null, max: isTimed ? kept.longest : null,
      p50: isTimed ? spread.percentile(50) : null, p99: isTimed ? spread.percentile(99) : null,
    });
  }
  return result;
}
