/* The page's data. A frame is a tick that the recording holds, and a still is a frame whose agents the page
 * holds too. Stills stay packed in the document until they are wanted. */
/* global $ */
/* exported MM, AGENT_GHOST, RESULT_REJECTED, Reel, idAt, indexOfId, lastAtMost */
'use strict';

const MM = 0.001; /* places are in millimetres, and velocities in centimetres a second */
const AGENT_GHOST = 1 << 4, RESULT_REJECTED = 1 << 6;
const LARGEST_RADIUS_M = 100, USUAL_RADIUS_M = 0.4, USUAL_DT_S = 1 / 60;
const CACHED_AGENTS = 3e6, MOST_CACHED_STILLS = 512, MOST_LOADING = 2;

/* In rising values. -1 if all are greater. */
function lastAtMost(values, limit) {
    let low = 0, high = values.length;
    while (low < high) {
        const middle = (low + high) >>> 1;
        if (values[middle] <= limit) low = middle + 1;
        else high = middle;
    }
    return low - 1;
}

const idAt = (roster, index) => BigInt(roster.idHigh[index]) << 32n | BigInt(roster.idLow[index]);

/* A roster is in the order of its ids. -1 if it lacks this one. */
function indexOfId(roster, id) {
    let low = 0, high = roster.idLow.length;
    while (low < high) {
        const middle = (low + high) >>> 1;
        if (idAt(roster, middle) < id) low = middle + 1;
        else high = middle;
    }
    return low < roster.idLow.length && idAt(roster, low) === id ? low : -1;
}

/* In metres. A rejected agent's own may be anything, and would hide the crowd. */
const drawnRadii = ({ownRadius}, unitsPerMetre) =>
    ownRadius.map(own => own > 0 && own / unitsPerMetre <= LARGEST_RADIUS_M ? own / unitsPerMetre : USUAL_RADIUS_M);

class Unpacker {
    constructor() {
        this.parcels = document.querySelectorAll('script.parcel');
        this.waiting = new Map();
        this.tickets = 0;
        this.worker = new Worker(URL.createObjectURL(new Blob([$('unpacker').text], {type: 'text/javascript'})));
        this.worker.onmessage = ({data: {ticket, columns, failure}}) => {
            const {resolve, reject} = this.waiting.get(ticket);
            this.waiting.delete(ticket);
            if (columns) resolve(columns);
            else reject(new Error(`This page is damaged: ${failure}`));
        };
    }

    unpack(parcel) {
        const ticket = this.tickets++;
        this.worker.postMessage({ticket, text: this.parcels[parcel].text});
        return new Promise((resolve, reject) => this.waiting.set(ticket, {resolve, reject}));
    }
}

/* For parcels that a run of stills shares. */
class SharedParcel {
    constructor(unpacker) {
        this.unpacker = unpacker;
        this.parcel = -1;
        this.columns = null;
    }

    unpack(parcel) {
        if (parcel < 0) return null;
        if (parcel !== this.parcel) Object.assign(this, {parcel, columns: this.unpacker.unpack(parcel)});
        return this.columns;
    }
}

class Reel {
    static async open() {
        if (!$('end')) throw new Error('This page is incomplete: its file has lost its end.');
        const unpacker = new Unpacker();
        const parts = await Promise.all([0, unpacker.parcels.length - 1].map(parcel => unpacker.unpack(parcel)));
        return new Reel(unpacker, Object.assign(...parts));
    }

    constructor(unpacker, contents) {
        this.unpacker = unpacker;
        this.contents = contents;
        this.rosters = new SharedParcel(unpacker);
        this.levels = new SharedParcel(unpacker);
        this.cache = new Map();
        this.loading = new Map();
        this.onload = () => {};
        this.layOutTime();
        this.stillTicks = Float64Array.from(contents.stillFrame, frame => this.ticks[frame]);
        this.findGaps();
        this.mostAgents = contents.agentCount.reduce((most, count) => Math.max(most, count), 0);
        this.cacheSize = Math.min(Math.max(Math.floor(CACHED_AGENTS / this.mostAgents), 6), MOST_CACHED_STILLS);
    }

    layOutTime() {
        const {firstTick, tickStep, dt} = this.contents;
        this.ticks = new Float64Array(dt.length);
        this.seconds = new Float64Array(dt.length);
        for (let frame = 0, tick = firstTick, seconds = 0; frame < dt.length; frame++) {
            if (dt[frame] === 0) dt[frame] = frame > 0 ? dt[frame - 1] : USUAL_DT_S; /* it was refused */
            this.ticks[frame] = tick += tickStep[frame];
            this.seconds[frame] = seconds += (tickStep[frame] + (frame === 0 ? 1 : 0)) * dt[frame];
        }
    }

    /* A frame that could not be read is a gap too. Frames that a rate left out are none. */
    findGaps() {
        const {firstTick, lastTick, gapFirst, gapLast, damagedTick} = this.contents;
        const missed = Array.from(gapFirst, (first, i) =>
            ({first: Math.max(first, firstTick), last: Math.min(gapLast[i], lastTick), fate: 'not recorded'}));
        const damaged = [];
        for (const tick of damagedTick) {
            const run = damaged[damaged.length - 1];
            if (run && lastAtMost(this.stillTicks, run.last) === lastAtMost(this.stillTicks, tick)) run.last = tick;
            else damaged.push({first: tick, last: tick, fate: 'damaged in the recording'});
        }
        this.gaps = [...missed, ...damaged].filter(gap => gap.first <= gap.last).sort((a, b) => a.first - b.first);
        this.gapStarts = this.gaps.map(gap => gap.first);
    }

    frameAt(tick) { return Math.max(lastAtMost(this.ticks, tick), 0); }

    stillAt(tick) { return Math.max(lastAtMost(this.stillTicks, tick), 0); }

    /* The latest gap that has begun by then. */
    gapBefore(tick) { return this.gaps[lastAtMost(this.gapStarts, tick)]; }

    gapAt(tick) {
        const gap = this.gapBefore(tick);
        return gap && tick < gap.last + 1 ? gap : null;
    }

    hasGapBetween(earlier, later) {
        const gap = this.gapBefore(later);
        return gap !== undefined && gap.last > earlier;
    }

    /* Gives the still if it is unpacked. Otherwise starts on it, unless that would make a queue, in which a
     * scrub would wait for stills that it has long passed. */
    peek(index) {
        const still = this.cache.get(index);
        if (still) {
            this.cache.delete(index);
            this.cache.set(index, still);
        } else if (index < this.stillTicks.length && this.loading.size < MOST_LOADING) {
            this.load(index);
        }
        return still;
    }

    async load(index) {
        if (this.cache.has(index)) return this.cache.get(index);
        if (!this.loading.has(index)) this.loading.set(index, this.unpackStill(index));
        return this.loading.get(index);
    }

    async unpackStill(index) {
        const {stillFrame, stillRoster, stillMotion, stillLevel} = this.contents;
        const [roster, motion, level] = await Promise.all([this.rosters.unpack(stillRoster[index]),
                                                           this.unpacker.unpack(stillMotion[index]),
                                                           this.levels.unpack(stillLevel[index])]);
        if (!roster.radius) roster.radius = drawnRadii(roster, this.contents.unitsPerMetre);
        const still = {index, frame: stillFrame[index], tick: this.stillTicks[index], count: motion.x.length,
                       roster, motion, level, detail: null};
        this.loading.delete(index);
        this.cache.set(index, still);
        if (this.cache.size > this.cacheSize) this.cache.delete(this.cache.keys().next().value);
        this.onload(still);
        return still;
    }

    /* What only the inspector shows is unpacked only for it, and for one still at a time. */
    peekDetail(still) {
        if (still.detail || this.isLoadingDetail) return still.detail;
        this.isLoadingDetail = true;
        this.unpacker.unpack(this.contents.stillDetail[still.index]).then(detail => {
            this.isLoadingDetail = false;
            still.detail = detail;
            this.onload(null);
        });
        return null;
    }
}
