// The colours of frames, and their legend.

import { changeOf } from './change.js';

/** @import { Fn } from './frames.js' */
/** @import { Amount, Stacks } from './stacks.js' */

/**
 * @typedef {object} Palette
 * @property {(fn: Fn, type: number, amount: Amount) => string} colorOf
 * @property {{label: string, color: string, isHatched?: boolean}[]} legend
 */

/** @typedef {[hue: number, saturation: number, lightness: number]} Tone For the light theme. */

/** @type {Tone} */
const GREY_TONE = [220, 10, 84];

// By frame type. The hues are those that flame graphs of Java have long had.
/** @type {[label: string, tone: Tone][]} */
export const FRAME_TYPES = [
  ['Interpreted', [208, 78, 80]],
  ['C2 compiled', [138, 48, 68]],
  ['Inlined', [176, 48, 70]],
  ['Native', [6, 78, 79]],
  ['C++', [48, 80, 70]],
  ['Kernel', [27, 92, 70]],
  ['C1 compiled', [84, 52, 74]],
  ['Not code', GREY_TONE],
  ['Class', [262, 66, 83]],
];
const LEGEND_ORDER = [0, 6, 1, 2, 3, 4, 5, 8];

/** @type {Tone[]} */
const GROUP_TONES = [
  [208, 74, 76], [30, 90, 72], [140, 46, 69], [340, 70, 82], [262, 62, 81],
  [50, 80, 69], [178, 48, 68], [8, 70, 73], [84, 50, 70], [296, 40, 76],
];

// Orange and blue stay apart under every common colour blindness.
const GREW_HUE = 27;
const SHRANK_HUE = 210;

/**
 * The dark theme's are a little dimmer.
 * @type {(tone: Tone, isDark: boolean, shade?: number) => string}
 */
function toneColor([hue, saturation, lightness], isDark, shade = 0) {
  return isDark ? `hsl(${hue} ${saturation * 0.72}% ${0.5 * lightness + 24 + shade}%)`
    : `hsl(${hue} ${saturation}% ${lightness + shade}%)`;
}

/**
 * Neighbours of one colour differ a little.
 * @param {Fn} fn
 */
const shadeOf = (fn) => (fn.hash % 7) - 3;

/** @type {(stacks: Stacks, isDark: boolean) => Palette} */
function kindPalette({ table, frames, begin, size }, isDark) {
  const isUsed = new Uint8Array(FRAME_TYPES.length);
  for (let at = 0; at < begin[size]; at++) isUsed[table.type[frames[at]]] = 1;
  return {
    colorOf: (fn, type) => toneColor(FRAME_TYPES[type][1], isDark, shadeOf(fn)),
    legend: LEGEND_ORDER.filter((type) => isUsed[type]).map((type) =>
      ({ label: FRAME_TYPES[type][0], color: toneColor(FRAME_TYPES[type][1], isDark) })),
  };
}

/** @param {Fn} fn */
const groupLabel = (fn) =>
  (fn.kind === 'kernel' ? 'kernel' : fn.group || (fn.kind === 'java' ? 'default package' : ''));

/**
 * The packages and libraries that cover most of the graph get a colour each.
 * @type {(stacks: Stacks, isDark: boolean) => Palette}
 */
function packagePalette({ table, frames, begin, width }, isDark) {
  const areaOfFn = new Float64Array(table.functions.length);
  width.forEach((value, stack) => {
    for (let at = begin[stack]; at < begin[stack + 1]; at++) areaOfFn[table.fn[frames[at]]] += value;
  });
  /** @type {Map<string, number>} */
  const areas = new Map();
  for (const fn of table.functions) {
    const group = groupLabel(fn);
    if (group && areaOfFn[fn.id] > 0) areas.set(group, (areas.get(group) ?? 0) + areaOfFn[fn.id]);
  }
  const tones = new Map([...areas].sort((a, b) => b[1] - a[1]).slice(0, GROUP_TONES.length)
    .map(([group], rank) => [group, GROUP_TONES[rank]]));
  return {
    colorOf: (fn) => toneColor(tones.get(groupLabel(fn)) ?? GREY_TONE, isDark, shadeOf(fn)),
    legend: [...tones, /** @type {const} */ (['other', GREY_TONE])]
      .map(([label, tone]) => ({ label, color: toneColor(tone, isDark) })),
  };
}

/** @type {(stacks: Stacks, isDark: boolean) => Palette} */
function changePalette(stacks, isDark) {
  /**
   * From -1, for gone, to 1, for new.
   * @param {number} lean
   */
  const colorAt = (lean) => {
    if (lean === 0) return `hsl(220 10% ${isDark ? 25 : 88}%)`;
    const strength = Math.sqrt(Math.abs(lean));
    const hue = lean > 0 ? GREW_HUE : SHRANK_HUE;
    return isDark ? `hsl(${hue} ${30 + 50 * strength}% ${26 + 14 * strength}%)`
      : `hsl(${hue} 90% ${90 - 27 * strength}%)`;
  };
  return {
    colorOf(_fn, _type, amount) {
      const { before, after, delta, isClear } = changeOf(stacks, amount);
      return colorAt(isClear ? delta / (before + after) : 0);
    },
    legend: [
      { label: 'Gone', color: colorAt(-1), isHatched: true },
      { label: 'Shrank', color: colorAt(-0.3) },
      { label: 'Within sampling noise', color: colorAt(0) },
      { label: 'Grew', color: colorAt(0.3) },
      { label: 'New', color: colorAt(1) },
    ],
  };
}

/** @type {(stacks: Stacks, color: string, isDark: boolean) => Palette} */
export function paletteFor(stacks, color, isDark) {
  if (stacks.isComparison) return changePalette(stacks, isDark);
  return (color === 'package' ? packagePalette : kindPalette)(stacks, isDark);
}
