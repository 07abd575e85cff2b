// Links from frames to their source, by the template of `source=`.

/** @import { Report } from './decode.js' */
/** @import { Fn } from './frames.js' */

/**
 * Empty if there is none. A file's name cannot lead to another server, or up out of the template.
 * @type {(report: Report, fn: Fn, line: number) => string}
 */
export function sourceLink({ options, sides }, fn, line) {
  if (!fn.file || !/^https?:\/\/[^/?#{\\]+[/?#]/i.test(options.sourceUrl)) return '';
  /** @param {string} path */
  const encoded = (path) => path.split('/').filter((part) => !/^\.{0,2}$/.test(part))
    .map(encodeURIComponent).join('/');
  const commit = sides.at(-1)?.processes.findLast(({ labels }) => labels.commit)?.labels.commit;
  return options.sourceUrl.replaceAll('{commit}', encoded(commit ?? 'HEAD'))
    .replaceAll('{line}', String(line || 1)).replaceAll('{file}', encoded(fn.file));
}
