// All that follows from the data and the state. Each part is kept until what it depends on changes.

import { paletteFor } from './colors.js';
import { eventsOf, isSnapshot, unitOf } from './events.js';
import { eventIn, secondsWithin } from './rows.js';
import { searchStacks } from './search.js';
import { Stacks } from './stacks.js';
import { totalsByFunction } from './totals.js';
import { Tree } from './tree.js';

/** @import { Report, Side } from './decode.js' */
/** @import { Source } from './source.js' */
/** @import { Slice } from './stacks.js' */
/** @import { State } from './state.js' */

/** Remembers the last result under each name. */
export class Memo {
  /** @type {Map<string, {inputs: unknown[], result: any}>} */
  #last = new Map();

  /** @type {<Result>(name: string, inputs: unknown[], work: () => Result) => Result} */
  get(name, inputs, work) {
    const last = this.#last.get(name);
    if (last?.inputs.length === inputs.length && inputs.every((input, i) => input === last.inputs[i])) {
      return last.result;
    }
    const result = work();
    this.#last.set(name, { inputs, result });
    return result;
  }
}

export class Model {
  /**
   * @param {Report} report
   * @param {Side} timeline
   * @param {Slice[]} slices
   * @param {State} state
   * @param {Memo} memo
   * @param {boolean} holdsSearch Whether the search must wait for the reader.
   */
  constructor(report, timeline, slices, state, memo, holdsSearch) {
    this.report = report;
    this.timeline = timeline;
    this.slices = slices;
    this.state = state;
    this.memo = memo;
    this.events = eventsOf(report);
    this.event = this.events.find((event) => event.kind === state.event);
    this.unit = unitOf(report, state.event, state.samples);
    this.isDark = state.theme === 'auto'
      ? matchMedia('(prefers-color-scheme: dark)').matches : state.theme === 'dark';

    const seconds = report.diff?.processSeconds ??
      slices.map(({ side, range }) => secondsWithin(side, eventIn(side, state.event), range));
    this.hasOnlyShares = !isSnapshot(state.event) && !seconds.every((length) => length > 0);
    const basis = state.shares || this.hasOnlyShares ? 'share' : isSnapshot(state.event) ? 'level' : seconds;
    const { event, samples, byThread, group, foldIdle, collapse, hide, drop, thread, process, label } = state;
    const settings = JSON.stringify([event, samples, byThread, group, foldIdle, collapse, hide, drop, thread,
      process, label, basis, slices.map(({ range }) => range)]);
    const stacks = memo.get('stacks', [settings, ...slices.map(({ side }) => side)],
      () => new Stacks(slices, state, this.unit, basis));
    this.stacks = stacks;
    this.tree = memo.get('tree', [stacks, state.reverse], () => new Tree(stacks, state.reverse));
    this.zoomed = this.tree.find(state.zoom);
    this.palette = memo.get('palette', [stacks, state.color, this.isDark],
      () => paletteFor(stacks, state.color, this.isDark));

    const result = holdsSearch ? 'Press Enter to run this pattern' : state.search &&
      memo.get('found', [stacks, state.search, state.regex],
        () => searchStacks(stacks, state.search, state.regex));
    this.found = typeof result === 'string' ? null : result;
    this.searchProblem = typeof result === 'string' ? result : '';
  }

  get totals() {
    return this.memo.get('totals', [this.stacks], () => totalsByFunction(this.stacks));
  }

  /** The addresses of the search's matches in the tree. */
  get places() {
    const { tree, found } = this;
    return this.memo.get('places', [tree, found], () => (found ? tree.placesOf(found.matches) : []));
  }
}

/**
 * Two sides are compared whole. One side gives one slice, or one for each of two ranges.
 * @type {(source: Source, report: Report, state: State) => Promise<Slice[]>}
 */
export function loadSlices(source, report, { a, b, event }) {
  const [first] = report.sides;
  const ranges = report.sides.length > 1 ? [null, null]
    : !a || !eventIn(first, event)?.cells ? [null] : b ? [a, b] : [a];
  return Promise.all(ranges.map(async (range, index) =>
    ({ side: await source.stacks(Math.min(index, report.sides.length - 1), range), range })));
}
