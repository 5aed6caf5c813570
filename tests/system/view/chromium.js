/* Drives headless Chromium through its DevTools pipe. browser.js describes the methods. */
'use strict';
const {Browser} = require('./browser.js');

/* No host name resolves, so the browser cannot reach another machine. Chromium's sandbox refuses to start as root. */
const OPTIONS = ['--headless', '--remote-debugging-pipe', '--disable-gpu', '--no-first-run',
                 '--disable-dev-shm-usage', '--disable-background-networking', '--disable-component-update',
                 '--no-proxy-server', '--host-resolver-rules=MAP * ~NOTFOUND',
                 ...process.getuid() === 0 ? ['--no-sandbox'] : []];

/* The browser's own actions, such as moving the focus, need these codes. */
const KEY_CODES = {'Tab': 9, 'Enter': 13, 'Escape': 27, ' ': 32, 'PageUp': 33, 'PageDown': 34, 'End': 35, 'Home': 36,
                   'ArrowLeft': 37, 'ArrowUp': 38, 'ArrowRight': 39, 'ArrowDown': 40};

class Chromium extends Browser {
    async start(folder) {
        this.launch(process.env.CHROMIUM || 'chromium', [...OPTIONS, `--user-data-dir=${folder}/profile`],
                    {stdio: ['ignore', 'ignore', 'pipe', 'pipe', 'pipe']});
        this.process.stdio[3].on('error', () => {}); /* the exit is reported, with the reason */
        let unread = '';
        this.process.stdio[4].setEncoding('utf8').on('data', text => {
            const messages = (unread + text).split('\0');
            unread = messages.pop();
            for (const message of messages) this.receive(JSON.parse(message));
        });
        const {targetId} = await this.call('Target.createTarget', {url: 'about:blank'});
        this.sessionId = (await this.call('Target.attachToTarget', {targetId, flatten: true})).sessionId;
        for (const domain of ['Page', 'Runtime', 'Network', 'Log']) await this.call(`${domain}.enable`);
    }

    send(message) { this.process.stdio[3].write(`${JSON.stringify({...message, sessionId: this.sessionId})}\0`); }

    notice(method, params) {
        if (method === 'Network.requestWillBeSent') this.noticeRequest(params.request.url);
        if (['Runtime.exceptionThrown', 'Page.javascriptDialogOpening'].includes(method) ||
            method === 'Log.entryAdded' && params.entry.level === 'error')
            this.errors.push(JSON.stringify(params));
    }

    async evaluate(expression) {
        const {result, exceptionDetails} = await this.call('Runtime.evaluate', {expression, awaitPromise: true});
        if (exceptionDetails) throw new Error(exceptionDetails.exception.description);
        return result.value;
    }

    async navigate(url) {
        const {errorText} = await this.call('Page.navigate', {url});
        if (errorText) throw new Error(`${url}: ${errorText}`);
    }

    startReload() { return this.call('Page.reload'); }

    setViewport(width, height, deviceScaleFactor) {
        return this.call('Emulation.setDeviceMetricsOverride', {width, height, deviceScaleFactor, mobile: false});
    }

    sendMove(position) { return this.call('Input.dispatchMouseEvent', {type: 'mouseMoved', ...position}); }

    async sendDrag(from, to) {
        for (const [type, position] of [['mousePressed', from], ['mouseMoved', to], ['mouseReleased', to]])
            await this.call('Input.dispatchMouseEvent', {type, ...position, button: 'left', clickCount: 1});
    }

    sendWheel(position, deltaY) {
        return this.call('Input.dispatchMouseEvent', {type: 'mouseWheel', ...position, deltaX: 0, deltaY});
    }

    async sendKeys(keys) {
        for (const key of keys) {
            const text = key === 'Enter' ? '\r' : key.length === 1 ? key : undefined;
            for (const type of ['keyDown', 'keyUp'])
                await this.call('Input.dispatchKeyEvent', {type, key, text, windowsVirtualKeyCode: KEY_CODES[key]});
        }
    }

    capture() { return this.call('Page.captureScreenshot'); }

    quit() {
        this.sessionId = undefined;
        return this.call('Browser.close');
    }
}

module.exports = {Chromium};
