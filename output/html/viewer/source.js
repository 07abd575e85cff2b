// Where the viewer's data comes from. Nothing else in it knows whether that is the page or a server.

import { decodeReport } from './decode.js';

/** @import { Report, Side } from './decode.js' */

/** @typedef {[start: number, end: number]} TimeRange In ms since the epoch, without its end. */

/**
 * @typedef {object} Source
 * @property {() => Promise<Report>} open The options, and each side over all of its time. The
 *     viewer takes descriptions, totals and filter choices from it, but no stacks.
 * @property {(span: TimeRange | null) => Promise<Side>} timeline The first side, over at least this
 *     span or else all of its time, with the finest slots that are worth having. Needs no stacks.
 * @property {(side: number, range: TimeRange | null) => Promise<Side>} stacks A side with its
 *     stacks. An event that has cells is cut to the range by the viewer; any other is taken whole.
 * @property {(onChange: () => void) => void} watch After `onChange`, the viewer asks afresh.
 * @property {TimeRange} [defaultRange] What `stacks` takes for no range, if not all of the time.
 * @property {HTMLElement} [element] Its own controls, which go below the timeline.
 */

/** @type {(base64: string) => Source} */
export function embeddedSource(base64) {
  const report = (async () => {
    const text = atob(base64);
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    return decodeReport(new Blob([bytes]));
  })();
  return {
    open: () => report,
    timeline: async () => (await report).sides[0],
    stacks: async (side) => (await report).sides[side],
    watch() {},
  };
}
