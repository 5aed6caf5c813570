/* What the tests of the page share: the browser that the command line names, and ways to write, open and read a page.
 * The tests run in a temporary folder, which holds the recordings of write_samples.c. sample.h describes them. */
'use strict';
const assert = require('node:assert/strict');
const {execFileSync} = require('node:child_process');
const fs = require('node:fs');
const {Chromium} = require('./chromium.js');
const {Firefox} = require('./firefox.js');

const browser = new {chromium: Chromium, firefox: Firefox}[process.argv[2]]();

const TEAMS = ['ff6b4a', '3fa7ff', '4fd68a'], SOLID = '404a5a';

const assertNear = (actual, expected, tolerance) =>
    assert.ok(Math.abs(actual - expected) < tolerance, `${actual} is not within ${tolerance} of ${expected}`);

const execute = (program, ...args) => execFileSync(`${process.env.JOSTLE_BUILD}/${program}`, args,
                                                   {stdio: 'pipe', env: {...process.env, TMPDIR: process.cwd()}});

const writePage = (file, ...options) => execute('bin/jostlectl', 'view', file, '--output', 'page.html', ...options);

async function view(file, ...options) {
    writePage(file, ...options);
    await browser.open('page.html');
}

function record(scene, file, frames) {
    execute('bin/jostlectl', 'run', scene, '--private', '--frames', String(frames), '--record', file);
}

/* Records the text of a scene as NAME.jrec. */
function recordScene(name, frames, scene) {
    fs.writeFileSync(`${name}.yaml`, scene);
    record(`${name}.yaml`, `${name}.jrec`, frames);
}

/* Returns the window position of a point on the ground, given in metres, and the colour drawn there. */
const probe = (x, y) => browser.run((x, y) => {
    const {camera, canvas, context, pixelRatio} = window.viewer.mapView, {left, top} = canvas.getBoundingClientRect();
    const [red, green, blue] = context.getImageData(camera.screenX(x), camera.screenY(y), 1, 1).data;
    return {x: left + camera.screenX(x) / pixelRatio, y: top + camera.screenY(y) / pixelRatio,
            colour: (1 << 24 | red << 16 | green << 8 | blue).toString(16).slice(1)};
}, x, y);

const colourAt = async (x, y) => (await probe(x, y)).colour;

/* Probes agent k of a sample, slightly beside the line that shows its direction. */
const probeAgent = (k, tick) => probe(10 * k + k % 3 * tick / 10, 5 * k + 0.4);
const agentColours = tick => Promise.all([0, 1, 2].map(async k => (await probeAgent(k, tick)).colour));

const awaitTick = tick => browser.until(tick => $('tick').value === tick.toLocaleString('en-US'), tick);

const positionOfTick = tick => browser.run(tick => {
    const {left, top} = $('plot').getBoundingClientRect();
    return {x: left + window.viewer.plot.xOf(tick + 0.5), y: top + 30};
}, tick);

/* Returns the rows of the agent's panel, once its trail has been read. */
async function agentState() {
    await browser.until(() => $('agent-state').checkVisibility() && window.viewer.selection.trail.isComplete);
    return browser.run(() => Object.fromEntries([...$('agent-state').children].map(
        row => [...row.children].map(cell => cell.textContent))));
}

async function inspect({x, y}) {
    await browser.click({x, y});
    return agentState();
}

module.exports = {SOLID, TEAMS, agentColours, agentState, assertNear, awaitTick, browser, colourAt, execute, inspect,
                  positionOfTick, probe, probeAgent, record, recordScene, view, writePage};
