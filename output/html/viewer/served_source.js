// The source of a page from `prof serve`. See docs/serve.md for the routes.

import { decodeReport } from './decode.js';
import { ServedBar } from './served_bar.js';

/** @import { Report } from './decode.js' */
/** @import { Source, TimeRange } from './source.js' */

/** @typedef {{revision: string, files: number, badFiles: number}} FolderStatus */
/** @typedef {{report: Report, isComplete: boolean}} Answer */

const POLL_MS = 1000;
// However slow an update is, the page and the server rest several times as long.
const RESTS_PER_UPDATE = 4;

/** @type {(url: string, signal?: AbortSignal) => Promise<Response>} */
async function ask(url, signal) {
  const response = await fetch(url, { signal }).catch(() => {
    throw new Error('prof serve does not answer');
  });
  if (!response.ok) throw new Error((await response.text()).trim() || `the server said ${response.status}`);
  return response;
}

/** @type {(url: string, signal?: AbortSignal) => Promise<Answer>} */
async function askForData(url, signal) {
  const response = await ask(url, signal);
  const report = await decodeReport(await response.blob());
  return { report, isComplete: response.headers.get('Libprof-Complete') !== 'false' };
}

/** Keeps the answers that the viewer asked for together last time, and gives up any other. */
class Answers {
  /** @type {Map<string, {answer: Promise<Answer>, abort: AbortController, isWanted: boolean}>} */
  #byUrl = new Map();
  #isSweepDue = false;

  /** @type {(route: string, range: TimeRange) => Promise<Answer>} */
  get(route, [from, to]) {
    const url = `${route}?from=${from}&to=${to}`;
    if (!this.#isSweepDue) queueMicrotask(() => this.sweep());
    this.#isSweepDue = true;
    const known = this.#byUrl.get(url);
    if (known) {
      known.isWanted = true;
      return known.answer;
    }
    const abort = new AbortController();
    const answer = askForData(url, abort.signal);
    answer.catch(() => abort.signal.aborted || this.#byUrl.delete(url));
    this.#byUrl.set(url, { answer, abort, isWanted: true });
    return answer;
  }

  sweep() {
    this.#isSweepDue = false;
    for (const [url, entry] of this.#byUrl) {
      if (!entry.isWanted) {
        entry.abort.abort();
        this.#byUrl.delete(url);
      }
      entry.isWanted = false;
    }
  }

  forget() {
    this.#byUrl.clear();
  }
}

/** @implements {Source} */
export class ServedSource {
  #api;
  #stacks = new Answers();
  #spans = new Answers();
  /** @type {{status: FolderStatus, overview: Answer} | null} */
  #folder = null;
  #isSpanComplete = true;
  /** @type {() => void | Promise<void>} */
  #onChange = () => {};
  #bar = new ServedBar(() => {
    this.#moveToLatest();
    this.#onChange();
  });
  element = this.#bar.element;
  /** @type {TimeRange} */
  defaultRange = [0, 1];

  /** @param {string} api */
  constructor(api) {
    this.#api = api;
  }

  async open() {
    return (this.#folder ?? await this.#load(await this.#askForStatus())).overview.report;
  }

  /** @param {TimeRange | null} span */
  async timeline(span) {
    const answer = span && await this.#spans.get(`${this.#api}timeline`, span);
    this.#isSpanComplete = answer?.isComplete ?? true;
    // Retention may have left nothing of the span.
    return (answer?.report.sides[0].endMs ? answer.report : await this.open()).sides[0];
  }

  /** @type {Source['stacks']} */
  async stacks(_, range) {
    const answer = this.#stacks.get(`${this.#api}stacks`, range ?? this.defaultRange);
    this.#bar.show({ hasOwnRange: range !== null });
    return (await answer).report.sides[0];
  }

  /** @param {() => void} onChange */
  watch(onChange) {
    this.#onChange = onChange;
    const poll = async () => {
      const began = performance.now();
      if (!document.hidden) {
        const problem = await this.#update().then(() => '', (error) => String(error.message));
        this.#bar.show({ problem });
      }
      setTimeout(poll, Math.max(POLL_MS, (performance.now() - began) * RESTS_PER_UPDATE));
    };
    setTimeout(poll, POLL_MS);
  }

  /** @returns {Promise<FolderStatus>} */
  async #askForStatus() {
    return (await ask(`${this.#api}status`)).json();
  }

  async #update() {
    const status = await this.#askForStatus();
    const known = this.#folder;
    this.#bar.show({ badFiles: status.badFiles });
    const isCurrent = status.revision === known?.status.revision && known.overview.isComplete && this.#isSpanComplete;
    if (isCurrent || this.#bar.isReaderBusy()) return;
    const overview = await askForData(`${this.#api}timeline`);
    if (this.#bar.isReaderBusy()) return;
    await this.#load(status, overview);
    await this.#onChange();
  }

  /** @type {(status: FolderStatus, given?: Answer) => Promise<{overview: Answer}>} */
  async #load(status, given) {
    const overview = given ?? await askForData(`${this.#api}timeline`);
    const previous = this.#folder?.status;
    this.#folder = { status, overview };
    this.#spans.forget();
    const { files, badFiles } = status;
    this.#bar.show({ files, badFiles, isReading: !overview.isComplete, endMs: overview.report.sides[0].endMs });
    const { follows, hasOwnRange } = this.#bar.facts;
    if (!previous?.files || (follows && status.revision !== previous.revision)) {
      this.#moveToLatest();
      // The same time may have more files now, or fewer.
      if (!hasOwnRange) this.#stacks.forget();
    }
    return this.#folder;
  }

  #moveToLatest() {
    if (!this.#folder) return;
    const [{ startMs, endMs, events }] = this.#folder.overview.report.sides;
    // A file of totals is taken whole or not at all, and its slots are as long as it is.
    const from = endMs - Math.max(this.#bar.facts.lengthMs, ...events.map(({ slotMs }) => slotMs));
    this.defaultRange = [from > startMs ? from : 0, endMs + 1];
    this.#bar.show({ shown: [Math.max(from, startMs), endMs] });
  }
}
