/* Takes a screenshot of a page at one tick, after pressing the given keys. The README's picture is made with it.
 * Usage: node tests/system/view/photograph.js PAGE PNG TICK [KEY]... */
'use strict';
const {withBrowser} = require('./browser.js');
const {Chromium} = require('./chromium.js');

const [page, picture, tick, ...keys] = process.argv.slice(2);

const browser = new Chromium();

withBrowser(browser, 1320, 760, async () => {
    await browser.open(page);
    await browser.run(tick => window.viewer.player.seek(tick), Number(tick));
    await browser.run(() => window.viewer.invalidate());
    await browser.until(() => window.viewer.shown.index === window.viewer.player.snapshotIndex);
    await browser.press(...keys);
    await browser.until(() => !window.viewer.isScheduled);
    await browser.screenshot(picture);
});
