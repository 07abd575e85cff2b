// Finds the functions that a text or a regular expression matches, and how much is under them.

import { Amount } from './stacks.js';

/** @import { Stacks } from './stacks.js' */

/** @typedef {{matches: Uint8Array, amount: Amount}} Found `matches` is by function. */

/**
 * Whether a pattern cannot take long on any name. Others from a link wait for the reader's Enter,
 * since a match cannot be interrupted.
 * @param {string} pattern
 */
export function isQuickPattern(pattern) {
  /** @param {RegExp} sign */
  const times = (sign) => pattern.match(sign)?.length ?? 0;
  return times(/[*+?{]/g) <= 1 && times(/\(/g) <= 1 && !/\)[*+{]|\\[1-9k]/.test(pattern);
}

/**
 * Letter case counts only if the query has a capital. In plain text, `.` and `/` are alike.
 * @type {(query: string, isRegex: boolean) => (name: string) => boolean}
 */
function matcherFor(query, isRegex) {
  const pattern = isRegex ? query
    : query.replace(/[\\^$*+?()[\]{}|]/g, '\\$&').replace(/[./]/g, '[./]');
  const expression = new RegExp(pattern, query === query.toLowerCase() ? 'i' : '');
  return (name) => expression.test(name);
}

/**
 * Returns why not, if the query is no regular expression.
 * @type {(stacks: Stacks, query: string, isRegex: boolean) => Found | string}
 */
export function searchStacks(stacks, query, isRegex) {
  const { table, frames, begin } = stacks;
  let matches;
  try {
    const isMatch = matcherFor(query, isRegex);
    matches = Uint8Array.from(table.functions, (fn) => Number(isMatch(fn.key)));
  } catch {
    return 'Not a regular expression';
  }
  const amount = new Amount();
  for (let stack = 0; stack < stacks.size; stack++) {
    let at = begin[stack];
    while (at < begin[stack + 1] && !matches[table.fn[frames[at]]]) at++;
    if (at < begin[stack + 1]) amount.add(stacks, stack);
  }
  return { matches, amount };
}
