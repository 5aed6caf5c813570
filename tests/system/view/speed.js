/* Measures how fast a page opens, plays and scrubs in headless Chromium, with no GPU.
 * Usage: node tests/system/view/speed.js PAGE */
'use strict';
const {withBrowser} = require('./browser.js');
const {Chromium} = require('./chromium.js');

const PLAYED_MS = 3000, SCRUBS = 9;

const percentile = (values, fraction) =>
    [...values].sort((a, b) => a - b)[Math.ceil(fraction * values.length) - 1].toFixed(1);

/* Runs inside the page. Returns the duration of each draw, and how many draws showed a stale snapshot. */
async function play(ms) {
    const {viewer} = window, times = [];
    let lateCount = 0;
    viewer.draw = now => {
        const start = performance.now();
        Object.getPrototypeOf(viewer).draw.call(viewer, now);
        times.push(performance.now() - start);
        if (viewer.shown.index !== viewer.player.snapshotIndex) lateCount++;
    };
    viewer.player.seek(-Infinity);
    viewer.recording.cache.clear();
    $('play').click();
    const start = performance.now();
    while (viewer.player.isPlaying && performance.now() < start + ms) await new Promise(requestAnimationFrame);
    viewer.player.isPlaying = false;
    delete viewer.draw;
    return {times, lateCount, seconds: (performance.now() - start) / 1000};
}

/* Runs inside the page. Seeks to that fraction of the recording, and returns the time until the frame is drawn. */
async function scrub(fraction) {
    const {viewer} = window, {player} = viewer, start = performance.now();
    viewer.recording.cache.clear();
    player.seek(player.first + fraction * (player.last - player.first));
    viewer.invalidate();
    while (viewer.shown.index !== player.snapshotIndex) await new Promise(requestAnimationFrame);
    return performance.now() - start;
}

async function report(browser, label) {
    const {times, lateCount, seconds} = await browser.run(play, PLAYED_MS);
    console.log(`${label.padEnd(20)}draws in ${percentile(times, 0.5)} ms, p99 ${percentile(times, 0.99)} ms; ` +
                `${(times.length / seconds).toFixed(0)} pictures a second, ${lateCount} of ${times.length} late`);
}

async function measure(browser, page) {
    const start = performance.now();
    await browser.open(page);
    console.log(`${await browser.text('summary')}; opens in ${((performance.now() - start) / 1000).toFixed(1)} s`);
    for (const mode of ['team', 'speed', 'pressure']) {
        await browser.click(`by-${mode}`);
        await report(browser, `by ${mode}`);
    }
    await browser.press('+', '+', '+', '+');
    await report(browser, 'zoomed in 5 times');
    await browser.press('Enter');
    await report(browser, 'with an agent');
    await browser.press('Escape');
    const times = [];
    for (let i = 0; i < SCRUBS; i++) times.push(await browser.run(scrub, (i * 4 % SCRUBS + 0.5) / SCRUBS));
    console.log(`a scrub is drawn in ${percentile(times, 0.5)} ms, at worst ${percentile(times, 1)} ms`);
}

const browser = new Chromium();
withBrowser(browser, 1920, 1080, () => measure(browser, process.argv[2]));
