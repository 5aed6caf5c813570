/* Plots the solve time of every frame, including frames that have no snapshot, and marks the gaps. The plot is also the
 * slider for scrubbing. */
/* global $, clamp, grouped, niceAbove, rounded, setText */
/* exported Plot */
'use strict';

const PLOT_LEFT = 58, PLOT_RIGHT = 6, PLOT_TOP = 7, PLOT_BOTTOM = 20; /* margins, in CSS pixels */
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
        this.drawTimes(context);
        this.drawGaps(context);
        this.cursor = null;
    }

    drawAxes(context) {
        context.textAlign = 'right';
        for (const ms of [0, this.topMs / 2, this.topMs]) {
            context.fillStyle = PLOT_COLOURS.line;
            context.fillRect(PLOT_LEFT, Math.round(this.yOf(ms)), this.width, 1);
            context.fillStyle = PLOT_COLOURS.text;
            context.fillText(`${rounded(ms)} ms`, PLOT_LEFT - 6, this.yOf(ms) + 4);
        }
        context.textAlign = 'center';
        const step = niceAbove(Math.max(this.tickCount * 90 / this.width, 1));
        for (let n = Math.ceil(this.first / step), left = this.tickCount / step; left > 0; n++, left--) {
            const x = this.xOf(n * step + 0.5);
            if (x < PLOT_LEFT + this.width - 16) context.fillText(grouped(n * step), x, this.yOf(0) + 16);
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

    show(tick) {
        if (tick === this.cursor) return;
        this.cursor = tick;
        const {canvas} = this, context = canvas.getContext('2d');
        const x = clamp(this.xOf(tick + 0.5), PLOT_LEFT, PLOT_LEFT + this.width);
        context.resetTransform();
        context.clearRect(0, 0, canvas.width, canvas.height);
        context.drawImage(this.chart, 0, 0);
        context.scale(devicePixelRatio, devicePixelRatio);
        context.fillStyle = '#fff';
        context.fillRect(x - 1, PLOT_TOP - 3, 2, this.height + 3);
        context.beginPath();
        context.arc(x, this.yOf(0), 5, 0, 2 * Math.PI);
        context.fill();
        canvas.setAttribute('aria-valuenow', Math.floor(tick));
    }
}
