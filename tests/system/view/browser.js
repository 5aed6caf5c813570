/* Drives headless Chromium through its DevTools pipe, with mouse and keyboard events as a user would. */
'use strict';
const {spawn} = require('node:child_process');
const {once} = require('node:events');
const fs = require('node:fs');
const os = require('node:os');
const {pathToFileURL} = require('node:url');

const TIMEOUT_MS = 30000;

/* No host name resolves, so the browser cannot reach another machine. Chromium's sandbox refuses to start as root. */
const OPTIONS = ['--headless', '--remote-debugging-pipe', '--disable-gpu', '--no-first-run',
                 '--disable-dev-shm-usage', '--disable-background-networking', '--disable-component-update',
                 '--no-proxy-server', '--host-resolver-rules=MAP * ~NOTFOUND',
                 ...process.getuid() === 0 ? ['--no-sandbox'] : []];

class Browser {
    /* The browser's profile is created inside the folder. */
    constructor(folder) {
        this.process = spawn(process.env.CHROMIUM || 'chromium', [...OPTIONS, `--user-data-dir=${folder}/profile`],
                             {stdio: ['ignore', 'ignore', 'pipe', 'pipe', 'pipe']});
        this.process.stdio[3].on('error', () => {}); /* the exit is reported below, with the reason */
        let stderrText = '';
        this.process.stderr.on('data', text => { stderrText += text; });
        this.calls = new Map();
        this.lastId = 0;
        this.errors = []; /* errors, dialogs, and requests for anything but the page */
        let unread = '';
        this.process.stdio[4].setEncoding('utf8').on('data', text => {
            const messages = (unread + text).split('\0');
            unread = messages.pop();
            for (const message of messages) this.receive(JSON.parse(message));
        });
        this.ended = once(this.process, 'exit');
        this.ended.then(() => this.calls.forEach(({reject}) => reject(new Error(`Chromium has ended: ${stderrText}`))));
    }

    async attach() {
        const {targetId} = await this.call('Target.createTarget', {url: 'about:blank'});
        this.sessionId = (await this.call('Target.attachToTarget', {targetId, flatten: true})).sessionId;
        for (const domain of ['Page', 'Runtime', 'Network', 'Log']) await this.call(`${domain}.enable`);
    }

    receive({id, result, error, method, params}) {
        if (id) {
            const {resolve, reject} = this.calls.get(id);
            this.calls.delete(id);
            if (error) reject(new Error(error.message));
            else resolve(result);
        } else if (method === 'Network.requestWillBeSent') {
            const {url} = params.request;
            if (url !== this.url && !url.startsWith('blob:')) this.errors.push(`requested ${url}`);
        } else if (['Runtime.exceptionThrown', 'Page.javascriptDialogOpening'].includes(method) ||
                   method === 'Log.entryAdded' && params.entry.level === 'error') {
            this.errors.push(JSON.stringify(params));
        }
    }

    call(method, params = {}) {
        const id = ++this.lastId;
        this.process.stdio[3].write(`${JSON.stringify({id, method, params, sessionId: this.sessionId})}\0`);
        return new Promise((resolve, reject) => this.calls.set(id, {resolve, reject}));
    }

    /* Runs a function inside the page. Its arguments and its result must be serialisable as JSON. */
    async run(action, ...args) {
        const {result, exceptionDetails} = await this.call('Runtime.evaluate', {
            expression: `(${action})(...${JSON.stringify(args)})`, awaitPromise: true, returnByValue: true});
        if (exceptionDetails) throw new Error(exceptionDetails.exception.description);
        return result.value;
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

    async open(path) {
        this.url = pathToFileURL(path).href;
        const {errorText} = await this.call('Page.navigate', {url: this.url});
        if (errorText) throw new Error(`${path}: ${errorText}`);
        await this.until(url => location.href === url && !!document.querySelector('body.ready'), this.url);
    }

    async resize(width, height, deviceScaleFactor = 1) {
        await this.call('Emulation.setDeviceMetricsOverride', {width, height, deviceScaleFactor, mobile: false});
    }

    /* Returns an element's visible text, which is empty if the element is hidden. */
    text(id) { return this.run(id => $(id).checkVisibility() ? $(id).innerText : '', id); }

    awaitText(id, part) { return this.until((id, part) => $(id).innerText.includes(part), id, part); }

    /* Returns the window position at that fraction of an element's width, and half of its height. */
    positionIn(id, fraction = 0.5) {
        return this.run((id, fraction) => {
            const {left, top, width, height} = $(id).getBoundingClientRect();
            return {x: left + fraction * width, y: top + height / 2};
        }, id, fraction);
    }

    async drag(from, to) {
        for (const [type, position] of [['mousePressed', from], ['mouseMoved', to], ['mouseReleased', to]])
            await this.call('Input.dispatchMouseEvent', {type, ...position, button: 'left', clickCount: 1});
        await this.awaitRedraw();
    }

    /* The target is a window position or an element's id. */
    async click(target) {
        const position = typeof target === 'string' ? await this.positionIn(target) : target;
        await this.drag(position, position);
    }

    async wheel(position, deltaY) {
        await this.call('Input.dispatchMouseEvent', {type: 'mouseWheel', ...position, deltaX: 0, deltaY});
        await this.awaitRedraw();
    }

    async press(...keys) {
        for (const key of keys) await this.call('Input.dispatchKeyEvent', {type: 'keyDown', key});
        await this.awaitRedraw();
    }

    async screenshot(path) {
        fs.writeFileSync(path, (await this.call('Page.captureScreenshot')).data, 'base64');
    }

    async stop() {
        this.sessionId = undefined;
        this.call('Browser.close').catch(() => {}); /* Chromium may exit before it replies */
        await this.ended;
    }
}

/* Calls the action with a browser whose window has that size, and with an empty temporary folder. */
async function withBrowser(width, height, action) {
    const folder = fs.mkdtempSync(`${os.tmpdir()}/jostle-page-`), browser = new Browser(folder);
    try {
        await browser.attach();
        await browser.resize(width, height);
        await action(browser, folder);
    } finally {
        await browser.stop();
        fs.rmSync(folder, {recursive: true, maxRetries: 5});
    }
}

module.exports = {withBrowser};
