/* Drives a headless browser with mouse and keyboard events, as a user would. chromium.js and firefox.js supply what
 * differs: start and quit, send and notice for the protocol's messages, evaluate, navigate, startReload, setViewport,
 * capture, and the events of sendMove, sendDrag, sendWheel and sendKeys. */
'use strict';
const {spawn} = require('node:child_process');
const {once} = require('node:events');
const fs = require('node:fs');
const os = require('node:os');
const {pathToFileURL} = require('node:url');

const TIMEOUT_MS = 30000;

class Browser {
    constructor() {
        this.calls = new Map();
        this.lastId = 0;
        this.errors = []; /* errors, dialogs, and requests for anything but the page */
        this.stderrText = '';
    }

    launch(program, args, options) {
        this.process = spawn(program, args, options);
        this.process.stderr.on('data', text => { this.stderrText += text; });
        this.ended = once(this.process, 'exit');
        this.failure = this.ended.then(() => { throw new Error(`${program} has ended: ${this.stderrText}`); });
        this.failure.catch(() => {}); /* it matters only to a call that is waiting */
    }

    receive({id, result, error, message, method, params}) {
        if (!id) {
            this.notice(method, params);
            return;
        }
        const {resolve, reject} = this.calls.get(id);
        this.calls.delete(id);
        if (error) reject(new Error(message || error.message));
        else resolve(result);
    }

    call(method, params = {}) {
        const id = ++this.lastId;
        this.send({id, method, params});
        return Promise.race([new Promise((resolve, reject) => this.calls.set(id, {resolve, reject})), this.failure]);
    }

    noticeRequest(url) {
        if (url.split('#')[0] !== this.url && !/^(blob|data):/.test(url)) this.errors.push(`requested ${url}`);
    }

    /* Runs a function inside the page. Its arguments and its result must be serialisable as JSON. */
    async run(action, ...args) {
        const call = `(${action})(...${JSON.stringify(args)})`;
        return JSON.parse(await this.evaluate(`(async () => JSON.stringify({value: await ${call}}))()`)).value;
    }

    /* Waits until the function returns true inside the page, and then until the page has been redrawn. */
    async until(condition, ...args) {
        for (const end = Date.now() + TIMEOUT_MS; !await this.run(condition, ...args);) {
            if (Date.now() > end) throw new Error(`never true: ${condition} of ${args}; ${this.errors}`);
            await this.awaitRedraw();
        }
        await this.awaitRedraw();
    }

    awaitRedraw() {
        return this.run(() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done))));
    }

    /* The old document is marked, so that it cannot be taken for the new one. A call can fail as they are swapped. */
    async replaceDocument(load) {
        await this.run(() => { window.isReplaced = true; });
        await load();
        const isReady = () => !window.isReplaced && !!document.querySelector('body.ready');
        await this.until(isReady).catch(() => this.until(isReady));
    }

    /* The query makes the browser load the page anew, even if only its fragment differs from the last. */
    open(path, fragment = '') {
        this.url = `${pathToFileURL(path).href}?${this.lastId}`;
        return this.replaceDocument(() => this.navigate(this.url + fragment));
    }

    reload() { return this.replaceDocument(() => this.startReload()); }

    resize(width, height, pixelRatio = 1) { return this.setViewport(width, height, pixelRatio); }

    /* Returns an element's visible text, which is empty if the element is hidden. */
    text(id) {
        return this.run(id => {
            const target = document.getElementById(id);
            return target.checkVisibility() ? target.innerText : '';
        }, id);
    }

    awaitText(id, part) {
        return this.until((id, part) => {
            const target = document.getElementById(id);
            return target.checkVisibility() && target.innerText.includes(part);
        }, id, part);
    }

    /* Returns the window position of an element's centre. */
    positionIn(id) {
        return this.run(id => {
            const {left, top, width, height} = $(id).getBoundingClientRect();
            return {x: left + width / 2, y: top + height / 2};
        }, id);
    }

    async hover(position) {
        await this.sendMove(position);
        await this.awaitRedraw();
    }

    async drag(from, to) {
        await this.sendDrag(from, to);
        await this.awaitRedraw();
    }

    /* The target is a window position or an element's id. */
    async click(target) {
        const position = typeof target === 'string' ? await this.positionIn(target) : target;
        await this.drag(position, position);
    }

    async wheel(position, deltaY) {
        await this.sendWheel(position, deltaY);
        await this.awaitRedraw();
    }

    /* Each key is a character, or a name as in KeyboardEvent.key. */
    async press(...keys) {
        await this.sendKeys(keys);
        await this.awaitRedraw();
    }

    async screenshot(path) { fs.writeFileSync(path, (await this.capture()).data, 'base64'); }

    async stop() {
        this.quit().catch(() => {}); /* the browser may exit before it replies */
        await this.ended;
    }
}

/* Calls the action with a temporary folder, while the browser runs with a window of that size. */
async function withBrowser(browser, width, height, action) {
    const folder = fs.mkdtempSync(`${os.tmpdir()}/jostle-page-`);
    try {
        await browser.start(folder);
        await browser.resize(width, height);
        await action(folder);
    } finally {
        await browser.stop();
        fs.rmSync(folder, {recursive: true, maxRetries: 5});
    }
}

module.exports = {Browser, withBrowser};
