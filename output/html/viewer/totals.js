// How much each function accounts for: by itself, and with what it calls.

import { Amount } from './stacks.js';

/** @import { Fn } from './frames.js' */
/** @import { Stacks } from './stacks.js' */

/** @typedef {{fn: Fn, type: number, self: Amount, total: Amount}} Totals */

/**
 * A function counts once in a stack, however often it recurs. The roots for threads and labels are not functions.
 * @type {(stacks: Stacks) => Totals[]}
 */
export function totalsByFunction(stacks) {
  const { table, frames, begin } = stacks;
  const totals = table.functions.map((fn) => ({ fn, type: 0, self: new Amount(), total: new Amount() }));
  const lastStack = new Int32Array(totals.length).fill(-1);
  const frameWidths = new Float64Array(table.fn.length);
  for (let stack = 0; stack < stacks.size; stack++) {
    const end = begin[stack + 1];
    const first = begin[stack] + (end - begin[stack] > stacks.addedRoots ? stacks.addedRoots : 0);
    if (first < end) totals[table.fn[frames[end - 1]]].self.add(stacks, stack);
    for (let at = first; at < end; at++) {
      const fn = table.fn[frames[at]];
      if (lastStack[fn] === stack) continue;
      lastStack[fn] = stack;
      totals[fn].total.add(stacks, stack);
      frameWidths[frames[at]] += stacks.width[stack];
    }
  }
  const widest = new Float64Array(totals.length);
  frameWidths.forEach((width, frame) => {
    const fn = table.fn[frame];
    if (width <= widest[fn]) return;
    widest[fn] = width;
    totals[fn].type = table.type[frame];
  });
  return totals.filter(({ fn }) => lastStack[fn.id] >= 0);
}
