/* The playback position, in ticks. During playback it may be fractional. */
/* global clamp */
/* exported Player */
'use strict';

const MAX_GAP_S = 0.8, MAX_STEP_S = 0.25;

class Player {
    constructor(recording) {
        this.recording = recording;
        this.first = recording.metadata.firstTick;
        this.last = recording.metadata.lastTick;
        this.tick = recording.snapshotTicks[0];
        this.rate = 1;
        this.isPlaying = false;
    }

    get snapshotIndex() { return this.recording.snapshotAt(this.tick); }

    toggle() {
        this.isPlaying = !this.isPlaying;
        if (!this.isPlaying) this.seek(this.tick);
        else if (this.tick >= this.last) this.tick = this.first;
    }

    /* Returns the tick of the nearest snapshot, or the tick itself inside a gap, so that a paused page never shows
     * interpolated positions. */
    snap(tick) {
        const {recording} = this, target = clamp(Math.round(tick), this.first, this.last);
        const index = recording.snapshotAt(target), [before, after] = recording.snapshotTicks.subarray(index);
        if (recording.gapAt(target)) return target;
        return after - target < target - before ? after : before;
    }

    seek(tick) { this.tick = this.snap(tick); }

    step(count) {
        const {snapshotTicks} = this.recording, offset = Math.sign(this.tick - snapshotTicks[this.snapshotIndex]);
        const isStepTaken = offset === -Math.sign(count); /* in a gap, reaching the shown snapshot is one step */
        this.isPlaying = false;
        const index = this.snapshotIndex + count + (isStepTaken ? offset : 0);
        this.tick = snapshotTicks[clamp(index, 0, snapshotTicks.length - 1)];
    }

    /* Returns the tick that playback would reach after that many seconds. Crossing a gap takes at most MAX_GAP_S,
     * however long the gap is. */
    tickAfter(seconds) {
        const {recording} = this, gap = recording.gapAt(this.tick);
        const ticksPerSecond = this.rate / recording.metadata.dt[recording.frameAt(this.tick)];
        if (!gap) return Math.min(this.tick + seconds * ticksPerSecond, this.last);
        const gapTicksPerSecond = Math.max(ticksPerSecond, (gap.last + 1 - gap.first) / MAX_GAP_S);
        return Math.min(this.tick + seconds * gapTicksPerSecond, gap.last + 1, this.last);
    }

    advance(seconds) {
        if (!this.isPlaying) return;
        this.tick = this.tickAfter(Math.min(seconds, MAX_STEP_S));
        if (this.tick >= this.last) this.isPlaying = false;
    }
}
