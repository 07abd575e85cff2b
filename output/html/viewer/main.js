// Starts the viewer on the data in the page.

import { App } from './app.js';
import { embeddedSource } from './source.js';

new App(embeddedSource(document.getElementById('data')?.textContent ?? '')).start();
