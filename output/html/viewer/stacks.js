// The stacks on show: one event's, filtered and rewritten as the state says. Every view reads these.

import { ROW_IS_BLOCKED } from './decode.js';
import { FrameTable } from './frames.js';
import { amountsWithin, eventIn, groupFrame, isFolded, sampleFilter } from './rows.js';

/** @import { Side } from './decode.js' */
/** @import { Unit } from './format.js' */
/** @import { TimeRange } from './source.js' */
/** @import { State } from './state.js' */

/** @typedef {{side: Side, range: TimeRange | null}} Slice */

/** A sum of stacks. A single profile has only `after`. */
export class Amount {
  before = 0;
  after = 0;
  beforeCount = 0;
  afterCount = 0;
  // The two sides together, each scaled, so that what only one of them has is drawn too.
  width = 0;
  // The sum of each sample's value squared, taking those of one stack as equal. Only in comparisons.
  squares = 0;

  /** @type {(stacks: Stacks, stack: number) => void} */
  add(stacks, stack) {
    if (stack < stacks.firstAfter) {
      this.before += stacks.value[stack];
      this.beforeCount += stacks.count[stack];
    } else {
      this.after += stacks.value[stack];
      this.afterCount += stacks.count[stack];
    }
    this.width += stacks.width[stack];
    if (stacks.isComparison) this.squares += stacks.value[stack] ** 2 / stacks.count[stack];
  }
}

export class Stacks {
  table = new FrameTable();
  // Stack `s` is `frames` from `begin[s]` up to `begin[s + 1]`, root first.
  frames = new Int32Array(1 << 16);
  begin = [0];
  /** @type {number[]} */
  value = [];
  /** @type {number[]} */
  count = [];
  /** @type {number[]} */
  blocked = [];
  /** @type {number[]} */
  width = [];
  // Earlier stacks are those of the side before.
  firstAfter = 0;
  all = new Amount();
  // What makes the two sides' values comparable.
  scale = [1, 1];
  /** @type {'level' | 'rate' | 'share'} */
  basis = 'level';
  #end = 0;

  /**
   * @param {Slice[]} slices One; or two, to compare.
   * @param {State} state
   * @param {Unit} unit
   * @param {'level' | 'share' | number[]} basis For rates, each side's seconds.
   */
  constructor(slices, state, unit, basis) {
    this.unit = unit;
    this.isComparison = slices.length > 1;
    this.addedRoots = Number(state.byThread) + Number(state.group !== '');
    // Whether it means anything that a thread was blocked.
    this.hasStates = state.event === 'wall' || state.event.endsWith('holder');
    for (const slice of slices) {
      this.firstAfter = this.size;
      this.#addSlice(slice, state);
    }
    this.#weigh();
    if (!this.isComparison || basis === 'level') return;
    this.basis = basis === 'share' ? basis : 'rate';
    const divisors = basis === 'share' ? [this.all.before, this.all.after] : basis;
    this.scale = divisors.map((divisor) => (divisor > 0 ? 1 / divisor : 0));
    this.#weigh();
  }

  get size() {
    return this.value.length;
  }

  #weigh() {
    this.width = this.value.map((value, stack) => value * this.scale[stack < this.firstAfter ? 0 : 1]);
    this.all = new Amount();
    for (let stack = 0; stack < this.size; stack++) this.all.add(this, stack);
  }

  /** @type {(slice: Slice, state: State) => void} */
  #addSlice({ side, range }, state) {
    const event = eventIn(side, state.event);
    if (!event) return;
    const { table } = this;
    const { stack, thread, process, labels, flags } = event.rows;
    const { count, weight } = amountsWithin(event, range);
    const keeps = sampleFilter(side, state);
    const offset = table.addSide(side);
    const [idle, dropped, noStack] = ['[idle]', '[dropped]', '[no stack]']
      .map((name) => table.synthetic(name));
    const roots = state.byThread ? side.threads.map(({ frame }) => table.synthetic(frame)) : null;
    // All frames must be known before the appender is made.
    const groups = state.group === '' ? null
      : labels.map((set, row) => table.synthetic(groupFrame(side, process[row], set, state.group)));
    const append = this.#appender(state);
    if (!range) this.#reserve(side.stacks.frames.length);

    // Rows come in order of stack, so those that differ only in what is not shown are neighbours.
    let previous = { stack: -1, group: -1, root: -1, isKept: false };
    for (let row = 0; row < count.length; row++) {
      if (count[row] === 0 || !keeps(thread[row], process[row], labels[row])) continue;
      const folds = isFolded(event, row, state);
      const root = roots && !folds ? roots[thread[row]] : -1;
      const group = groups && !folds ? groups[row] : -1;
      const shown = folds ? Infinity : stack[row];
      if (shown !== previous.stack || group !== previous.group || root !== previous.root) {
        const { begin, frames } = side.stacks;
        const own = frames.subarray(begin[stack[row]], begin[stack[row] + 1]);
        const isKept = folds || own.length === 0
          ? append(group, root, Int32Array.of(folds ? idle : noStack), 0) : append(group, root, own, offset);
        previous = { stack: shown, group, root, isKept };
      }
      if (previous.isKept) this.#count(count[row], weight[row], (flags[row] & ROW_IS_BLOCKED) !== 0);
    }

    // Dropped samples have no time, thread or labels of their own.
    event.drops.forEach((drop, index) => {
      if (drop.count === 0 || (range && event.cells) || !keeps(-1, index, 0)) return;
      if (append(-1, -1, Int32Array.of(dropped), 0)) this.#count(drop.count, drop.weight, false);
    });
  }

  /**
   * The result starts a stack with no samples yet, unless the state leaves that stack out.
   * @type {(state: State) => (group: number, root: number, own: Int32Array, offset: number) => boolean}
   */
  #appender(state) {
    const [keep, hide, drop] = [0, 1, 2];
    const { fn: fnOf, functions, byKey } = this.table;
    const fates = new Uint8Array(functions.length);
    for (const key of state.hide) fates[byKey.get(key)?.id ?? -1] = hide;
    for (const key of state.drop) fates[byKey.get(key)?.id ?? -1] = drop;
    // Where each function was last put. It may be stale, so it is checked before use.
    const places = new Int32Array(functions.length).fill(-1);

    const rewrites = state.collapse || fates.some(Boolean);

    return (group, root, own, offset) => {
      this.#reserve(own.length + 2);
      if (!rewrites && group < 0 && root < 0 && offset === 0) {
        this.frames.set(own, this.#end);
        return this.#endStackAt(this.#end + own.length);
      }
      const { frames } = this;
      const begin = this.#end;
      let end = begin;
      for (let i = -2; i < own.length; i++) {
        const frame = i >= 0 ? own[i] + offset : i === -2 ? group : root;
        if (frame < 0) continue;
        const fn = fnOf[frame];
        if (fates[fn] === drop) return false;
        if (fates[fn] !== keep) continue;
        if (state.collapse) {
          // A call back into a function on the stack goes on from that function's first frame.
          const place = places[fn];
          if (place >= begin && place < end && fnOf[frames[place]] === fn) end = place;
          places[fn] = end;
        }
        frames[end++] = frame;
      }
      return this.#endStackAt(end);
    };
  }

  /** @param {number} end */
  #endStackAt(end) {
    this.#end = end;
    this.begin.push(end);
    this.value.push(0);
    this.count.push(0);
    this.blocked.push(0);
    return true;
  }

  /** @param {number} more */
  #reserve(more) {
    if (this.#end + more <= this.frames.length) return;
    const larger = new Int32Array(2 * (this.#end + more));
    larger.set(this.frames);
    this.frames = larger;
  }

  /** @type {(count: number, weight: number, isBlocked: boolean) => void} */
  #count(count, weight, isBlocked) {
    const last = this.size - 1;
    const value = this.unit === 'samples' ? count : weight;
    this.value[last] += value;
    this.count[last] += count;
    if (isBlocked) this.blocked[last] += value;
  }
}
