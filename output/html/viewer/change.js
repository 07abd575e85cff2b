// How an amount differs between the two sides of a comparison.

import { formatAmount, formatShare } from './format.js';

/** @import { Unit } from './format.js' */
/** @import { Amount, Stacks } from './stacks.js' */

/** @typedef {{before: number, after: number, delta: number, isClear: boolean}} Change Scaled. */

// In standard deviations of the sample counts.
const NOISE_LIMIT = 3;

/** @type {(stacks: Stacks, amount: Amount) => Change} */
export function changeOf({ scale }, amount) {
  const before = amount.before * scale[0];
  const after = amount.after * scale[1];
  // If nothing changed, both sides would sample the pooled amount: so a short side with no samples
  // is no evidence.
  const pooled = (amount.before + amount.after) / (1 / scale[0] + 1 / scale[1]);
  // Weighted by size, since a few long waits are less certain than many short ones.
  const perSample = amount.squares / (amount.before + amount.after);
  const noise = Math.sqrt(pooled * perSample * (scale[0] + scale[1]));
  const delta = after - before;
  return { before, after, delta, isClear: Math.abs(delta) > NOISE_LIMIT * noise };
}

/** @type {(value: number, how: {basis: string, unit: Unit}) => string} */
export function formatScaled(value, { basis, unit }) {
  if (basis === 'share') return formatShare(value);
  return formatAmount(value, unit) + (basis === 'rate' && value > 0 ? '/s' : '');
}

/** @type {(delta: number, how: {basis: string, unit: Unit}) => string} */
export function formatDelta(delta, how) {
  return (delta > 0 ? '+' : delta < 0 ? '−' : '') + formatScaled(Math.abs(delta), how);
}

/**
 * "new", "gone", "+35%" or "×4.2"
 * @param {{before: number, after: number}} change
 */
export function formatRatio({ before, after }) {
  if (before === 0 || after === 0) return after > 0 ? 'new' : before > 0 ? 'gone' : '';
  const ratio = after / before;
  if (ratio >= 3) return `×${ratio.toFixed(ratio < 10 ? 1 : 0)}`;
  return `${ratio < 1 ? '−' : '+'}${Math.min(Math.abs(ratio - 1) * 100, ratio < 1 ? 99 : 200).toFixed(0)}%`;
}

/**
 * A class for the style sheet.
 * @param {Change} change
 */
export const trendOf = ({ isClear, delta }) => (!isClear ? 'steady' : delta > 0 ? 'grew' : 'shrank');
