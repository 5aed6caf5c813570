/* Tests the page of `jostlectl view` in headless browsers, each in a process of its own. `make check-page` runs this
 * file, which saves a screenshot at the end of each test in the build folder.
 * Usage: node page_check.js [chromium|firefox [PART_OF_A_TEST'S_NAME]] */
'use strict';
const assert = require('node:assert/strict');
const {fork} = require('node:child_process');
const fs = require('node:fs');
const {withBrowser} = require('./browser.js');

const [browserName, onlyPart = ''] = process.argv.slice(2);
const SCREENSHOTS = `${process.env.JOSTLE_BUILD}/tests/system/view/screenshots/${browserName}`;

async function passes(browser, name, test) {
    try {
        await browser.resize(1280, 800);
        await test();
        assert.deepEqual(browser.errors, []);
        console.log(`[       OK ] ${browserName}: ${name}`);
        return true;
    } catch (error) {
        console.log(`${error.stack}\n[  FAILED  ] ${browserName}: ${name}`);
        return false;
    } finally {
        browser.errors = [];
        await browser.screenshot(`${SCREENSHOTS}/${name}.png`);
    }
}

function runTests() {
    const {browser, execute} = require('./page_helpers.js');
    const tests = {...require('./picture_tests.js'), ...require('./debugger_tests.js')};
    fs.mkdirSync(SCREENSHOTS, {recursive: true});
    return withBrowser(browser, 1280, 800, async folder => {
        process.chdir(folder);
        execute('tests/system/view/write_samples');
        for (const [name, test] of Object.entries(tests))
            if (name.includes(onlyPart) && !await passes(browser, name, test)) process.exitCode = 1;
    });
}

if (browserName) {
    runTests();
} else {
    for (const name of ['chromium', 'firefox'])
        fork(__filename, [name]).on('exit', status => { if (status !== 0) process.exitCode = 1; });
}
