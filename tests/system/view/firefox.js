/* Drives headless Firefox through WebDriver BiDi, on a loopback port of its own choice. browser.js describes the
 * methods. */
'use strict';
const {once} = require('node:events');
const fs = require('node:fs');
const WebSocket = require('ws');
const {Browser} = require('./browser.js');

/* No host name resolves, so the browser cannot reach another machine. */
const PREFERENCES = {'network.dns.disabled': true, 'network.proxy.type': 0, 'network.trr.mode': 5,
                     'network.captive-portal-service.enabled': false, 'network.connectivity-service.enabled': false};

/* WebDriver names these keys by characters of the private use area. */
const KEY_VALUES = {Tab: '\uE004', Enter: '\uE006', Escape: '\uE00C', PageUp: '\uE00E', PageDown: '\uE00F',
                    End: '\uE010', Home: '\uE011', ArrowLeft: '\uE012', ArrowUp: '\uE013', ArrowRight: '\uE014',
                    ArrowDown: '\uE015'};

const wholePixels = ({x, y}) => ({x: Math.round(x), y: Math.round(y)});
const moveTo = position => ({type: 'pointerMove', ...wholePixels(position)});

class Firefox extends Browser {
    async start(folder) {
        const profile = `${folder}/profile`;
        fs.mkdirSync(profile);
        fs.writeFileSync(`${profile}/user.js`, Object.entries(PREFERENCES).map(
            ([name, value]) => `user_pref("${name}", ${value});\n`).join(''));
        this.launch(process.env.FIREFOX || 'firefox-esr',
                    ['--headless', '--no-remote', '--profile', profile, '--remote-debugging-port', '0'],
                    {stdio: ['ignore', 'ignore', 'pipe'], env: {...process.env, HOME: folder}});
        let address;
        while (!(address = this.stderrText.match(/listening on (ws:\S+)\n/)))
            await Promise.race([once(this.process.stderr, 'data'), this.failure]);
        this.socket = new WebSocket(`${address[1]}/session`);
        this.socket.on('message', text => this.receive(JSON.parse(text)));
        await once(this.socket, 'open');
        await this.call('session.new', {capabilities: {}});
        this.context = (await this.call('browsingContext.create', {type: 'tab'})).context;
        await this.call('session.subscribe', {
            events: ['log.entryAdded', 'network.beforeRequestSent', 'browsingContext.userPromptOpened'],
            contexts: [this.context]});
    }

    send(message) { this.socket.send(JSON.stringify(message)); }

    callInTab(method, params) { return this.call(method, {context: this.context, ...params}); }

    notice(method, params) {
        if (method === 'network.beforeRequestSent') this.noticeRequest(params.request.url);
        else if (method !== 'log.entryAdded' || params.level === 'error') this.errors.push(JSON.stringify(params));
    }

    async evaluate(expression) {
        const {result, exceptionDetails} =
            await this.call('script.evaluate', {expression, awaitPromise: true, target: {context: this.context}});
        if (exceptionDetails) throw new Error(exceptionDetails.text);
        return result.value;
    }

    navigate(url) { return this.callInTab('browsingContext.navigate', {url, wait: 'complete'}); }

    startReload() { return this.callInTab('browsingContext.reload', {wait: 'complete'}); }

    setViewport(width, height, devicePixelRatio) {
        return this.callInTab('browsingContext.setViewport', {viewport: {width, height}, devicePixelRatio});
    }

    perform(type, actions) { return this.callInTab('input.performActions', {actions: [{type, id: type, actions}]}); }

    sendMove(position) { return this.perform('pointer', [moveTo(position)]); }

    sendDrag(from, to) {
        return this.perform('pointer', [moveTo(from), {type: 'pointerDown', button: 0}, moveTo(to),
                                        {type: 'pointerUp', button: 0}]);
    }

    sendWheel(position, deltaY) {
        return this.perform('wheel', [{type: 'scroll', ...wholePixels(position), deltaX: 0, deltaY}]);
    }

    sendKeys(keys) {
        return this.perform('key', keys.flatMap(
            key => ['keyDown', 'keyUp'].map(type => ({type, value: KEY_VALUES[key] || key}))));
    }

    capture() { return this.callInTab('browsingContext.captureScreenshot'); }

    async quit() {
        if (this.context) await this.call('browser.close');
        else this.process.kill();
    }
}

module.exports = {Firefox};
