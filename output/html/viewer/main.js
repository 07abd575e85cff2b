// Starts the viewer on the data in the page, or on the server that the page names.

import { App } from './app.js';
import { ServedSource } from './served_source.js';
import { embeddedSource } from './source.js';

const api = document.getElementById('api')?.getAttribute('value');
new App(api ? new ServedSource(api) : embeddedSource(document.getElementById('data')?.textContent ?? '')).start();
