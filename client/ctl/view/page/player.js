/* Where in the recording the viewer stands. While it plays, that may be between two ticks. */
/* global clamp */
/* exported Player */
'use strict';

const LONGEST_GAP_S = 0.8, LONGEST_STEP_S = 0.25;

class Player {
    constructor(reel) {
        this.reel = reel;
        this.first = reel.contents.firstTick;
        this.last = reel.contents.lastTick;
        this.tick = reel.stillTicks[0];
        this.rate = 1;
        this.isPlaying = false;
    }

    get still() { return this.reel.stillAt(this.tick); }

    toggle() {
        this.isPlaying = !this.isPlaying;
        if (!this.isPlaying) this.seek(this.tick);
        else if (this.tick >= this.last) this.tick = this.first;
    }

    /* Lands in a gap or on a still, so that what a paused page shows did happen. */
    seek(tick) {
        const {reel} = this, wanted = clamp(Math.round(tick), this.first, this.last);
        const before = reel.stillTicks[reel.stillAt(wanted)], after = reel.stillTicks[reel.stillAt(wanted) + 1];
        if (reel.gapAt(wanted)) this.tick = wanted;
        else this.tick = after - wanted < wanted - before ? after : before;
    }

    step(count) {
        const {stillTicks} = this.reel, offset = Math.sign(this.tick - stillTicks[this.still]);
        const isStepTaken = offset === -Math.sign(count); /* from a gap, the still shown is itself a step away */
        this.isPlaying = false;
        this.tick = stillTicks[clamp(this.still + count + (isStepTaken ? offset : 0), 0, stillTicks.length - 1)];
    }

    /* Where so many seconds of play would lead. A gap is crossed quickly, however long it was. */
    tickAfter(seconds) {
        const {reel} = this, gap = reel.gapAt(this.tick);
        const perSecond = this.rate / reel.contents.dt[reel.frameAt(this.tick)];
        if (!gap) return Math.min(this.tick + seconds * perSecond, this.last);
        const hurried = Math.max(perSecond, (gap.last + 1 - gap.first) / LONGEST_GAP_S);
        return Math.min(this.tick + seconds * hurried, gap.last + 1, this.last);
    }

    advance(seconds) {
        if (!this.isPlaying) return;
        this.tick = this.tickAfter(Math.min(seconds, LONGEST_STEP_S));
        if (this.tick >= this.last) this.isPlaying = false;
    }
}
