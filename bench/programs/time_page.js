// Times how long a page takes to draw in Chromium, and to zoom. Usage: node time_page.js FILE
// It knows nothing of the page but that its last canvas is a flame graph with the root at the bottom.

import { pathToFileURL } from 'node:url';
import { launchChromium } from '../../tests/page/browser.js';

// Points on the graph to click in turn: a fraction of its width, and pixels above its bottom.
const CLICKS = [[0.02, 170], [0.5, 8], [0.3, 170], [0.5, 8], [0.6, 170], [0.5, 8]];

const browser = await launchChromium();
try {
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, offline: true });
  await page.addInitScript(() => {
    // A task that is queued from an animation frame runs once that frame has been painted.
    /** @param {(ms: number) => void} report */
    const afterPaint = (report) => requestAnimationFrame(() => setTimeout(() => report(performance.now())));
    /** @param {(ms: number) => void} report */
    const whenDrawn = (report) => (document.readyState === 'complete' && document.body.ariaBusy !== 'true' &&
      document.querySelector('canvas') ? afterPaint(report) : setTimeout(() => whenDrawn(report), 5));
    Object.assign(window, {
      drawn: new Promise(whenDrawn),
      nextClick: () => new Promise((report) => addEventListener('click',
        ({ timeStamp }) => afterPaint((ms) => report(ms - timeStamp)), { once: true, capture: true })),
    });
  });
  await page.goto(pathToFileURL(process.argv[2]).href, { timeout: 120_000 });
  const drawMs = await page.evaluate('drawn');

  const canvas = page.locator('canvas').last();
  const picture = () => canvas.evaluate((element) => /** @type {HTMLCanvasElement} */ (element).toDataURL());
  const zooms = [];
  let changes = 0;
  for (const [across, up] of CLICKS) {
    await page.evaluate(() => scrollTo(0, document.documentElement.scrollHeight));
    const box = await canvas.boundingBox();
    if (!box) throw new Error('the graph is not on show');
    const before = await picture();
    await page.mouse.move(box.x + across * box.width, box.y + box.height - up);
    await page.evaluate('void (window.clicked = nextClick())');
    await page.mouse.down();
    await page.mouse.up();
    zooms.push(Number(await page.evaluate('clicked')));
    changes += Number(await picture() !== before);
  }
  console.log(JSON.stringify({ drawMs, zoomMs: Math.max(...zooms), clicks: CLICKS.length, changes }));
} finally {
  await browser.close();
}
