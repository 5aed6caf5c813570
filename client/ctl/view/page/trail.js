/* One agent's position in every snapshot. Finding them means decoding the whole page, so that is done in the background
 * by a second worker, backward from the present snapshot and then forward. */
/* global MM, SharedSection, indexOfId */
/* exported Trail */
'use strict';

const [TRAIL_UNREAD, TRAIL_READING, TRAIL_ABSENT, TRAIL_PRESENT] = [0, 1, 2, 3];
const TRAIL_READERS = 4; /* this many requests keep the worker busy */

class Trail {
    /* `onchange` is called after each snapshot has been read. */
    constructor(recording, id, player, onchange) {
        const count = recording.snapshotTicks.length;
        Object.assign(this, {recording, id, player, onchange, unreadCount: count, isCancelled: false});
        this.states = new Uint8Array(count);
        this.x = new Float64Array(count);
        this.y = new Float64Array(count);
        this.attributes = new SharedSection(section => this.decode(section, ['idHigh', 'idLow']));
        for (let i = 0; i < TRAIL_READERS; i++) this.readAll();
    }

    decode(section, names) { return this.recording.decode(section, names, this.recording.backgroundDecoder); }

    async readAll() {
        const {states} = this;
        while (!this.isCancelled) {
            const earlier = states.lastIndexOf(TRAIL_UNREAD, this.player.snapshotIndex);
            const index = earlier >= 0 ? earlier : states.indexOf(TRAIL_UNREAD);
            if (index < 0) return;
            states[index] = TRAIL_READING;
            states[index] = await this.read(index);
            this.unreadCount--;
            if (!this.isCancelled) this.onchange(index);
        }
    }

    async read(index) {
        const {snapshotAttributes, snapshotMotion} = this.recording.metadata;
        const attributes = await this.attributes.decode(snapshotAttributes[index]);
        const row = attributes ? indexOfId(attributes, this.id) : -1;
        const motion = row >= 0 && await this.decode(snapshotMotion[index], ['x', 'y']);
        if (!motion) return TRAIL_ABSENT;
        this.x[index] = motion.x[row] * MM;
        this.y[index] = motion.y[row] * MM;
        return TRAIL_PRESENT;
    }

    get isComplete() { return this.unreadCount === 0; }

    /* Returns the next snapshot that is known to have the agent, or else the last one before, or -1. */
    nearestPresent(index) {
        const later = this.states.indexOf(TRAIL_PRESENT, index);
        return later >= 0 ? later : this.states.lastIndexOf(TRAIL_PRESENT, index);
    }

    /* Returns the trail up to a snapshot, as lines of [x, y] points. It breaks at gaps, and wherever the agent was
     * absent. A snapshot that is still to be read is passed over. */
    linesUntil(last) {
        const {recording, states} = this, ticks = recording.snapshotTicks, lines = [];
        for (let index = 0, previous = -1; index <= last; index++) {
            if (states[index] === TRAIL_ABSENT) previous = -1;
            if (states[index] !== TRAIL_PRESENT) continue;
            if (previous < 0 || recording.hasGapBetween(ticks[previous], ticks[index])) lines.push([]);
            lines[lines.length - 1].push([this.x[index], this.y[index]]);
            previous = index;
        }
        return lines;
    }
}
