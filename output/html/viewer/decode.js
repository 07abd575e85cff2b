// Turns the bytes that output/html/page.cpp writes into typed arrays. See docs/report-data.md.

/**
 * @typedef {object} Options How the page opens.
 * @property {string} title
 * @property {boolean} tree
 * @property {number} minWidth
 * @property {boolean} reverse
 * @property {boolean} inverted
 * @property {boolean} samples
 * @property {boolean} threads
 * @property {boolean} holders
 * @property {boolean} foldIdle
 * @property {string[]} include
 * @property {string[]} exclude
 * @property {string} sourceUrl
 */

/**
 * @typedef {object} Process
 * @property {string} program
 * @property {number} pid
 * @property {string} host
 * @property {string} os
 * @property {number} cpus
 * @property {string} jvmName
 * @property {string} jvmVersion
 * @property {string} commandLine
 * @property {string} options
 * @property {string} profilerVersion
 * @property {Record<string, string>} labels
 * @property {string} cost
 * @property {number} snapshotMs
 */

/**
 * @typedef {object} EventData
 * @property {string} kind
 * @property {'ns' | 'bytes' | 'events'} unit
 * @property {string} askedAs
 * @property {string} engine
 * @property {number} interval
 * @property {number} slowdown
 * @property {string} note
 * @property {number} taken
 * @property {number} dropped
 * @property {number} broken
 * @property {number} overflowed
 * @property {number} slotMs 0 if it has no time axis.
 * @property {{hasThreshold: boolean, isPooled: boolean, rows: number[][]} | null} lengths Only for traced calls.
 * @property {Rows} rows
 * @property {boolean} hasWeights False if some process's samples have only counts.
 * @property {{count: number, weight: number}[]} drops By process.
 * @property {Cells | null} cells
 */

/**
 * @typedef {Record<'stack' | 'thread' | 'process' | 'labels' | 'flags' | 'count' | 'weight',
 *     Float64Array>} Rows
 */

/**
 * @typedef {object} Cells Those of row `r` are from `begin[r]` up to `begin[r + 1]`.
 * @property {Uint32Array} begin
 * @property {Float64Array} startMs
 * @property {Float64Array} count
 * @property {Float64Array} weight
 */

/**
 * @typedef {[process: number, offsetMs: number, lengthMs: number, cores: number | null, capacity: number | null,
 *     machine: number | null, throttled: number | null, rss: number | null, heap: number | null,
 *     committed: number | null]} VitalsRecord
 * @typedef {[process: number, offsetMs: number, lengthMs: number, count: number, totalNs: number,
 *     longestNs: number, condition: string]} EpisodesRecord
 */

/**
 * @typedef {object} Side One profile.
 * @property {string} name
 * @property {number} startMs
 * @property {number} endMs
 * @property {Process[]} processes
 * @property {{name: string, tid: number, frame: string}[]} threads
 * @property {Record<string, string>[]} labels
 * @property {[name: string, kind: string, group: string, file: string, isGuess: boolean][]} functions
 * @property {EventData[]} events
 * @property {{vitals: VitalsRecord[]} & Record<'gcPauses' | 'windows' | 'triggers', EpisodesRecord[]> | null} context
 * @property {Record<'fn' | 'line' | 'type', Float64Array>} frames
 * @property {{begin: Uint32Array, frames: Int32Array}} stacks Root first, end to end.
 */

/**
 * @typedef {object} Finding
 * @property {string} name
 * @property {boolean} isOwn
 * @property {string[]} callers
 * @property {string} mostlyIn
 * @property {number[]} amount Before and after.
 * @property {number[]} share
 * @property {boolean} grew
 */

/**
 * @typedef {object} Diff What `prof diff` found.
 * @property {{kind: string, basis: 'rate' | 'level' | 'share', total: number[],
 *     tooLittleData: boolean, findings: Finding[]}[]} events
 * @property {string[]} notes
 * @property {number[]} processSeconds
 */

/** @typedef {{options: Options, sides: Side[], diff: Diff | null}} Report */

const DATA_VERSION = 1;
export const ROW_IS_BLOCKED = 1;
export const ROW_IS_IDLE = 2;

class ByteReader {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.at = 0;
  }

  /** @param {number} count */
  expect(count) {
    if (count > this.bytes.length - this.at) throw new Error('its data is cut short');
  }

  number() {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.bytes[this.at++];
      value += (byte & 127) * scale;
      if (byte < 128) return value;
      this.expect(1);
    }
  }

  /** @param {number} length */
  column(length) {
    this.expect(length);
    const values = new Float64Array(length);
    for (let i = 0; i < length; i++) values[i] = this.number();
    return values;
  }

  json() {
    const length = this.number();
    this.expect(length);
    this.at += length;
    return JSON.parse(new TextDecoder().decode(this.bytes.subarray(this.at - length, this.at)));
  }
}

/** @param {ByteReader} reader */
function readStacks(reader) {
  const size = reader.number();
  const shared = reader.column(size);
  const added = reader.column(size);
  const begin = new Uint32Array(size + 1);
  for (let i = 0; i < size; i++) begin[i + 1] = begin[i] + shared[i] + added[i];
  const frames = new Int32Array(begin[size]);
  for (let i = 0; i < size; i++) {
    if (i > 0) frames.copyWithin(begin[i], begin[i - 1], begin[i - 1] + shared[i]);
    for (let at = begin[i] + shared[i]; at < begin[i + 1]; at++) frames[at] = reader.number();
  }
  return { begin, frames };
}

/** @type {(reader: ByteReader) => Rows} */
function readRows(reader) {
  const size = reader.number();
  const [stack, thread, process, labels, flags, count, weight] =
    Array.from({ length: 7 }, () => reader.column(size));
  for (let row = 1; row < size; row++) stack[row] += stack[row - 1];
  return { stack, thread, process, labels, flags, count, weight };
}

/** @param {Rows} rows */
function allHaveWeights({ process, weight }) {
  /** @type {boolean[]} */
  const hasWeights = [];
  for (let row = 0; row < weight.length; row++) hasWeights[process[row]] ||= weight[row] > 0;
  return hasWeights.every(Boolean);
}

/** @type {(reader: ByteReader, rows: number, fromMs: number, slotMs: number) => Cells} */
function readCells(reader, rows, fromMs, slotMs) {
  const begin = new Uint32Array(rows + 1);
  for (let row = 0; row < rows; row++) begin[row + 1] = begin[row] + reader.number();
  const startMs = reader.column(begin[rows]);
  for (let row = 0; row < rows; row++) {
    let slot = Math.floor(Math.max(fromMs, 0) / slotMs);
    for (let cell = begin[row]; cell < begin[row + 1]; cell++) {
      slot += startMs[cell];
      startMs[cell] = slot * slotMs;
    }
  }
  return { begin, startMs, count: reader.column(begin[rows]), weight: reader.column(begin[rows]) };
}

/** @param {ByteReader} reader */
function readSide(reader) {
  /** @type {Side} */
  const side = reader.json();
  const size = reader.number();
  side.frames = { fn: reader.column(size), line: reader.column(size), type: reader.column(size) };
  side.stacks = readStacks(reader);
  for (const event of side.events) {
    event.rows = readRows(reader);
    event.hasWeights = allHaveWeights(event.rows);
    event.drops = side.processes.map(() => ({ count: reader.number(), weight: reader.number() }));
    const rows = event.rows.stack.length;
    event.cells = event.slotMs > 0 ? readCells(reader, rows, side.startMs, event.slotMs) : null;
  }
  return side;
}

/** @type {(gzip: Blob) => Promise<Report>} */
export async function decodeReport(gzip) {
  const plain = new Response(gzip.stream().pipeThrough(new DecompressionStream('gzip')));
  const buffer = await plain.arrayBuffer().catch(() => {
    throw new Error('its data is damaged or cut short');
  });
  const reader = new ByteReader(new Uint8Array(buffer));
  const version = reader.number();
  if (version !== DATA_VERSION) {
    throw new Error(`its data has version ${version}, and this viewer reads ${DATA_VERSION}`);
  }
  const { options, sides, diff } = reader.json();
  return { options, diff, sides: Array.from({ length: sides }, () => readSide(reader)) };
}
