// Numbers the functions and frames of the profiles on show. Functions that read alike are one.

/** @import { Side } from './decode.js' */

/**
 * @typedef {object} Fn
 * @property {number} id
 * @property {string} key The name, with `_[k]` for the kernel: as `prof top` spells it.
 * @property {string} name
 * @property {string} kind java, native, kernel, class or synthetic
 * @property {string} group The package or library.
 * @property {string} file
 * @property {boolean} isGuess Whether the file was derived from the class's name.
 * @property {number} hash Of the key, so the same in every profile.
 */

// Frame types from 0 to 6 are those of profile/definitions.h.
export const TYPE_SYNTHETIC = 7;
const TYPE_CLASS = 8;
export const TYPE_COUNT = 9;

/** @param {string} text */
function hashOfText(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash >>> 0;
}

export class FrameTable {
  /** @type {Fn[]} */
  functions = [];
  /** @type {Map<string, Fn>} */
  byKey = new Map();
  // These three are indexed by frame.
  /** @type {number[]} */
  fn = [];
  /** @type {number[]} */
  line = [];
  /** @type {number[]} */
  type = [];
  /** @type {Map<Side | string, number>} */
  #firstFrames = new Map();

  /**
   * Returns what to add to the side's own frame numbers.
   * @param {Side} side
   */
  addSide(side) {
    return this.#once(side, () => {
      const functions = side.functions.map((described) => this.#intern(...described));
      side.frames.fn.forEach((index, frame) => {
        const { id, kind } = functions[index];
        const type = kind === 'class' ? TYPE_CLASS : kind === 'synthetic' ? TYPE_SYNTHETIC
          : Math.min(side.frames.type[frame], TYPE_SYNTHETIC);
        this.#addFrame(id, side.frames.line[frame], type);
      });
    });
  }

  /** @param {string} name */
  synthetic(name) {
    return this.#once(name, () =>
      this.#addFrame(this.#intern(name, 'synthetic', '', '', false).id, 0, TYPE_SYNTHETIC));
  }

  /** @type {(owner: Side | string, add: () => void) => number} */
  #once(owner, add) {
    const known = this.#firstFrames.get(owner);
    if (known !== undefined) return known;
    const first = this.fn.length;
    this.#firstFrames.set(owner, first);
    add();
    return first;
  }

  /** @type {(fn: number, line: number, type: number) => void} */
  #addFrame(fn, line, type) {
    this.fn.push(fn);
    this.line.push(line);
    this.type.push(type | 0);
  }

  /** @type {(name: string, kind: string, group: string, file: string, isGuess: boolean) => Fn} */
  #intern(name, kind, group, file, isGuess) {
    const key = kind === 'kernel' ? `${name}_[k]` : name;
    let fn = this.byKey.get(key);
    if (!fn) {
      fn = { id: this.functions.length, key, name, kind, group, file, isGuess, hash: hashOfText(key) };
      this.functions.push(fn);
      this.byKey.set(key, fn);
    }
    return fn;
  }
}

/**
 * Without the package, for where there is little room.
 * @param {Fn} fn
 */
export function shortName({ name, kind, group }) {
  const isQualified = kind === 'java' && group !== '' &&
    name.slice(0, group.length).replaceAll('/', '.') === group;
  return isQualified ? name.slice(group.length + 1) : name;
}
