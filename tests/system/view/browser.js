/* Drives headless Chromium through its DevTools pipe, as a user would: with the mouse and the keyboard. */
'use strict';
const {spawn} = require('node:child_process');
const {once} = require('node:events');
const fs = require('node:fs');
const os = require('node:os');
const {pathToFileURL} = require('node:url');

const PATIENCE_MS = 30000;

/* No name resolves, so it reaches no other machine. Its sandbox refuses to start as root. */
const OPTIONS = ['--headless', '--remote-debugging-pipe', '--disable-gpu', '--no-first-run',
                 '--disable-dev-shm-usage', '--disable-background-networking', '--disable-component-update',
                 '--no-proxy-server', '--host-resolver-rules=MAP * ~NOTFOUND',
                 ...process.getuid() === 0 ? ['--no-sandbox'] : []];

class Browser {
    /* Its profile goes in the folder. */
    constructor(folder) {
        this.process = spawn(process.env.CHROMIUM || 'chromium', [...OPTIONS, `--user-data-dir=${folder}/profile`],
                             {stdio: ['ignore', 'ignore', 'pipe', 'pipe', 'pipe']});
        this.process.stdio[3].on('error', () => {}); /* its end is reported below, with the reason */
        let said = '';
        this.process.stderr.on('data', text => { said += text; });
        this.calls = new Map();
        this.lastId = 0;
        this.complaints = []; /* errors, dialogs, and requests for anything but the page */
        let unread = '';
        this.process.stdio[4].setEncoding('utf8').on('data', text => {
            const messages = (unread + text).split('\0');
            unread = messages.pop();
            for (const message of messages) this.receive(JSON.parse(message));
        });
        this.ended = once(this.process, 'exit');
        this.ended.then(() => this.calls.forEach(({reject}) => reject(new Error(`Chromium has ended: ${said}`))));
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
            if (url !== this.url && !url.startsWith('blob:')) this.complaints.push(`requested ${url}`);
        } else if (['Runtime.exceptionThrown', 'Page.javascriptDialogOpening'].includes(method) ||
                   method === 'Log.entryAdded' && params.entry.level === 'error') {
            this.complaints.push(JSON.stringify(params));
        }
    }

    call(method, params = {}) {
        const id = ++this.lastId;
        this.process.stdio[3].write(`${JSON.stringify({id, method, params, sessionId: this.sessionId})}\0`);
        return new Promise((resolve, reject) => this.calls.set(id, {resolve, reject}));
    }

    /* Runs a function in the page. Its arguments and its result are JSON. */
    async run(action, ...args) {
        const {result, exceptionDetails} = await this.call('Runtime.evaluate', {
            expression: `(${action})(...${JSON.stringify(args)})`, awaitPromise: true, returnByValue: true});
        if (exceptionDetails) throw new Error(exceptionDetails.exception.description);
        return result.value;
    }

    /* Until the function gives true in the page, and the page has been drawn again. */
    async until(condition, ...args) {
        for (const end = Date.now() + PATIENCE_MS; !await this.run(condition, ...args);) {
            if (Date.now() > end) throw new Error(`never true: ${condition} of ${args}; ${this.complaints}`);
            await this.settle();
        }
        await this.settle();
    }

    settle() { return this.run(() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))); }

    async open(path) {
        this.url = pathToFileURL(path).href;
        const {errorText} = await this.call('Page.navigate', {url: this.url});
        if (errorText) throw new Error(`${path}: ${errorText}`);
        await this.until(url => location.href === url && !!document.querySelector('body.ready'), this.url);
    }

    async resize(width, height, deviceScaleFactor = 1) {
        await this.call('Emulation.setDeviceMetricsOverride', {width, height, deviceScaleFactor, mobile: false});
    }

    /* What a reader sees of an element: nothing if it is hidden. */
    text(id) { return this.run(id => $(id).checkVisibility() ? $(id).innerText : '', id); }

    awaitText(id, part) { return this.until((id, part) => $(id).innerText.includes(part), id, part); }

    /* So far across an element, and half way down. */
    placeIn(id, share = 0.5) {
        return this.run((id, share) => {
            const {left, top, width, height} = $(id).getBoundingClientRect();
            return {x: left + share * width, y: top + height / 2};
        }, id, share);
    }

    async drag(from, to) {
        for (const [type, place] of [['mousePressed', from], ['mouseMoved', to], ['mouseReleased', to]])
            await this.call('Input.dispatchMouseEvent', {type, ...place, button: 'left', clickCount: 1});
        await this.settle();
    }

    /* A place, or an element's id. */
    async click(target) {
        const place = typeof target === 'string' ? await this.placeIn(target) : target;
        await this.drag(place, place);
    }

    async wheel(place, deltaY) {
        await this.call('Input.dispatchMouseEvent', {type: 'mouseWheel', ...place, deltaX: 0, deltaY});
        await this.settle();
    }

    async press(...keys) {
        for (const key of keys) await this.call('Input.dispatchKeyEvent', {type: 'keyDown', key});
        await this.settle();
    }

    async screenshot(path) {
        fs.writeFileSync(path, (await this.call('Page.captureScreenshot')).data, 'base64');
    }

    async stop() {
        this.sessionId = undefined;
        this.call('Browser.close').catch(() => {}); /* it may end before it answers */
        await this.ended;
    }
}

/* Lends the action a browser with a window of that size, and an empty folder. */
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
