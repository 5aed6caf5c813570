/* Plots the solve time of every frame, including frames that have no snapshot, and marks the gaps. The plot is also the
 * slider for scrubbing, and has a readout of the frame under the pointer. */
/* global $, OVERLAY_COLOURS, clamp, counted, formatTime, grouped, lastAtMost, niceAbove, rounded, setText */
/* exported Plot */
'use strict';

const PLOT_LEFT = 58, PLOT_RIGHT = 6, PLOT_TOP = 7, PLOT_BOTTOM = 33; /* margins, in CSS pixels */
const TICK_LABEL_SPACING = 72, TIME_LABEL_SPACING = 56;
const SPIKE_RATIO = 1.25; /* a frame this much slower than the one under the pointer attracts it */
const CLOCK_STEPS_S = [10, 15, 30, 60, 120, 300, 600, 900, 1800];
const PLOT_COLOURS = {mean: '#2f7ea8', worst: '#5cc8ff', gap: '#f2c14e', line: '#303947', text: '#96a1b1'};

class Plot {
    constructor(recording) {
        this.recording = recording;
        this.canvas = $('plot');
        this.chart = document.createElement('canvas');
        const {firstTick, lastTick, solveUs} = recording.metadata, sorted = solveUs.slice().sort();
        const percentile = fraction => sorted[Math.ceil(fraction * sorted.length) - 1] / 1000;
        this.first = firstTick;
        this.tickCount = lastTick - firstTick + 1;

        /* The axis is capped, so that one slow frame does not flatten all the others. */
        this.topMs = niceAbove(Math.max(Math.min(percentile(1), 3 * percentile(0.99)), 0.001));
        setText($('frame-times'), `Frame time: median ${rounded(percentile(0.5))} ms, ` +
                                  `p99 ${rounded(percentile(0.99))} ms, worst ${rounded(percentile(1))} ms`);
        this.canvas.setAttribute('aria-valuemin', firstTick);
        this.canvas.setAttribute('aria-valuemax', lastTick);
        this.hovered = null; /* the tick that a click would go to, while the pointer is over the plot */
        this.resize();
    }

    /* Every tick has an equal width. Returns its left edge. */
    xOf(tick) { return PLOT_LEFT + (tick - this.first) / this.tickCount * this.width; }

    tickAt(x) { return this.first + (x - PLOT_LEFT) / this.width * this.tickCount - 0.5; }

    yOf(ms) { return PLOT_TOP + this.height * (1 - Math.min(ms / this.topMs, 1)); }

    resize() {
        const {canvas, chart} = this;
        this.width = Math.max(canvas.clientWidth - PLOT_LEFT - PLOT_RIGHT, 1);
        this.height = canvas.clientHeight - PLOT_TOP - PLOT_BOTTOM;
        chart.width = canvas.width = Math.max(canvas.clientWidth * devicePixelRatio, 1);
        chart.height = canvas.height = canvas.clientHeight * devicePixelRatio;
        const context = chart.getContext('2d');
        context.scale(devicePixelRatio, devicePixelRatio);
        context.font = '11px system-ui';
        this.drawAxes(context);
        this.drawTimeAxis(context);
        this.drawTimes(context);
        this.drawGaps(context);
        this.shown = {};
    }

    drawAxes(context) {
        context.textAlign = 'right';
        for (const ms of [0, this.topMs / 2, this.topMs]) {
            context.fillStyle = PLOT_COLOURS.line;
            context.fillRect(PLOT_LEFT, Math.round(this.yOf(ms)), this.width, 1);
            context.fillStyle = PLOT_COLOURS.text;
            context.fillText(`${rounded(ms)} ms`, PLOT_LEFT - 6, this.yOf(ms) + 4);
        }
        context.fillText('time', PLOT_LEFT - 18, this.yOf(0) + 17);
        context.fillText('tick', PLOT_LEFT - 18, this.yOf(0) + 30);
        context.textAlign = 'center';
        const step = niceAbove(Math.max(this.tickCount * TICK_LABEL_SPACING / this.width, 1));
        for (let n = Math.ceil(this.first / step), left = this.tickCount / step; left > 0; n++, left--)
            this.drawLabel(context, grouped(n * step), n * step, 30);
    }

    /* Returns whether the label was within the plot. */
    drawLabel(context, text, tick, below) {
        const x = this.xOf(tick + 0.5), fits = x + context.measureText(text).width / 2 < this.canvas.clientWidth;
        if (fits) context.fillText(text, x, this.yOf(0) + below);
        return fits;
    }

    /* The plot is linear in ticks and dt may vary, so each round time is looked up, and skipped if it is crowded. */
    drawTimeAxis(context) {
        const {ticks, seconds, metadata: {dt}} = this.recording, start = seconds[0], end = seconds[seconds.length - 1];
        const least = Math.max((end - start) * TIME_LABEL_SPACING / this.width, 0.01);
        const step = least > 5 && CLOCK_STEPS_S.find(each => each >= least) || niceAbove(least);
        for (let n = Math.ceil(start / step - 1e-6), lastX = -Infinity, left = (end - start) / step + 1; left > 0;
            n++, left--) {
            const time = n * step, frame = Math.min(lastAtMost(seconds, time) + 1, seconds.length - 1);
            const tick = ticks[frame] - (seconds[frame] - time) / dt[frame], x = this.xOf(tick + 0.5);
            const text = step < 1 ? formatTime(time) : formatTime(time).slice(0, -3);
            if (x - lastX < TIME_LABEL_SPACING * 0.9 || !this.drawLabel(context, text, tick, 17)) continue;
            context.fillRect(Math.round(x), this.yOf(0), 1, 5);
            lastX = x;
        }
    }

    /* Where several frames share a pixel, the bar shows their mean and the bright mark their maximum. */
    drawTimes(context) {
        const {ticks, metadata: {solveUs}} = this.recording;
        for (let frame = 0; frame < ticks.length;) {
            const left = Math.floor(this.xOf(ticks[frame]));
            let sum = 0, worst = 0, count = 0;
            for (; frame < ticks.length && this.xOf(ticks[frame]) < left + 1; frame++, count++) {
                sum += solveUs[frame];
                worst = Math.max(worst, solveUs[frame]);
            }
            const width = Math.max(Math.floor(this.xOf(ticks[frame - 1] + 1)) - left, 1);
            const mean = this.yOf(sum / count / 1000), peak = this.yOf(worst / 1000);
            context.fillStyle = PLOT_COLOURS.mean;
            context.fillRect(left, mean, width, this.yOf(0) - mean);
            context.fillStyle = worst / 1000 > this.topMs ? '#ff6b4a' : PLOT_COLOURS.worst;
            context.fillRect(left, peak, width, Math.max(mean - peak, 1.5));
        }
    }

    drawGaps(context) {
        context.fillStyle = PLOT_COLOURS.gap;
        for (const {first, last} of this.recording.gaps) {
            const left = this.xOf(first), width = Math.max(this.xOf(last + 1) - left, 1);
            context.globalAlpha = 0.2;
            context.fillRect(left, PLOT_TOP, width, this.height);
            context.globalAlpha = 1;
            context.fillRect(left, this.yOf(0) - 3, width, 3);
            if (width > 36) context.fillText('gap', left + width / 2, PLOT_TOP + this.height / 2 + 2);
        }
    }

    /* Returns the position in `ticks` of the slowest frame within `reach` pixels of x, or -1. */
    slowestNear(x, reach, ticks, frameOf) {
        const {solveUs} = this.recording.metadata, last = this.tickAt(x + reach);
        let slowest = -1;
        for (let i = lastAtMost(ticks, this.tickAt(x - reach)) + 1; ticks[i] <= last; i++)
            if (slowest < 0 || solveUs[frameOf(i)] > solveUs[frameOf(slowest)]) slowest = i;
        return slowest;
    }

    standsOut(frame, tick) {
        const {solveUs} = this.recording.metadata;
        return solveUs[frame] > SPIKE_RATIO * solveUs[this.recording.frameAt(tick)];
    }

    /* Returns the tick that a pointer at x means: a spike within `reach` pixels, or else the tick that is there. A
     * spike is often narrower than a pixel. */
    tickNear(x, reach, player) {
        const {recording} = this, {snapshotFrame} = recording.metadata, tick = player.snap(this.tickAt(x));
        const slowest = this.slowestNear(x, reach, recording.snapshotTicks, index => snapshotFrame[index]);
        const isSpike = slowest >= 0 && this.standsOut(snapshotFrame[slowest], tick);
        return isSpike ? recording.snapshotTicks[slowest] : tick;
    }

    describe(tick) {
        const {recording} = this, {solveUs, agentCount, peakPressure} = recording.metadata;
        const frame = recording.frameAt(tick), gap = recording.gapAt(tick);
        if (gap) return `Tick ${grouped(tick)} · ${gap.reason}`;
        return [`Tick ${grouped(tick)}`, formatTime(recording.seconds[frame]), `${rounded(solveUs[frame] / 1000)} ms`,
                counted(agentCount[frame], 'agent'), `peak ${rounded(peakPressure[frame])} N`].join(' · ');
    }

    /* Shows the readout for a pointer at x, and says so if a spike there has no snapshot. */
    hover(x, reach, player) {
        const {recording} = this, {solveUs} = recording.metadata, readout = $('readout');
        this.hovered = this.tickNear(x, reach, player);
        const slowest = this.slowestNear(x, reach, recording.ticks, frame => frame);
        const lines = [this.describe(this.hovered)];
        if (slowest >= 0 && this.standsOut(slowest, this.hovered)) {
            const ms = rounded(solveUs[slowest] / 1000);
            lines.push(`Tick ${grouped(recording.ticks[slowest])} took ${ms} ms, but is not in this page.`);
        }
        setText(readout, lines.join('\n'));
        readout.hidden = false;
        const width = readout.offsetWidth;
        readout.style.left = `${clamp(x - width / 2, 0, this.canvas.clientWidth - width)}px`;
    }

    endHover() {
        this.hovered = null;
        $('readout').hidden = true;
    }

    /* `impulses` are the chosen agent's, or null. */
    show(tick, impulses) {
        const {canvas, hovered, shown} = this, context = canvas.getContext('2d');
        if (tick === shown.tick && hovered === shown.hovered && impulses === shown.impulses) return;
        this.shown = {tick, hovered, impulses};
        const xOfMark = at => clamp(this.xOf(at + 0.5), PLOT_LEFT, PLOT_LEFT + this.width);
        context.resetTransform();
        context.clearRect(0, 0, canvas.width, canvas.height);
        context.drawImage(this.chart, 0, 0);
        context.scale(devicePixelRatio, devicePixelRatio);
        context.fillStyle = OVERLAY_COLOURS.impulse;
        for (const x of new Set(impulses ? impulses.ticks.map(at => Math.round(xOfMark(at))) : []))
            context.fillRect(x - 2, 0, 4, PLOT_TOP);
        context.fillStyle = '#fff';
        if (hovered !== null) context.fillRect(xOfMark(hovered) - 0.5, PLOT_TOP, 1, this.height);
        context.fillRect(xOfMark(tick) - 1, PLOT_TOP - 3, 2, this.height + 3);
        context.beginPath();
        context.arc(xOfMark(tick), this.yOf(0), 5, 0, 2 * Math.PI);
        context.fill();
        canvas.setAttribute('aria-valuenow', Math.floor(tick));
        canvas.setAttribute('aria-valuetext', this.describe(Math.floor(tick)));
    }
}
