/* The recording that is embedded in the page. The timeline lists every recorded frame. A snapshot holds the agents of
 * one frame, and exists only for the frames that fitted in the page. Snapshots stay compressed in the document until
 * they are needed, and the most recently used are cached. */
/* global $ */
/* exported MM, AGENT_GHOST, RESULT_REJECTED, RESULT_ARRIVED, RESULT_NO_ROUTE, Recording, idAt, indexOfId, lastAtMost */
'use strict';

const MM = 0.001; /* converts stored positions to metres; stored velocities are in cm/s */
const AGENT_GHOST = 1 << 4, RESULT_REJECTED = 1 << 6, RESULT_ARRIVED = 1 << 7, RESULT_NO_ROUTE = 1 << 8;
const MAX_RADIUS_M = 100, DEFAULT_RADIUS_M = 0.4, DEFAULT_DT_S = 1 / 60;
const CACHED_AGENTS = 3e6, MAX_CACHED_SNAPSHOTS = 512, MAX_LOADING = 2;

/* Binary search in ascending values. Returns the index of the last one that is at most the limit, or -1. */
function lastAtMost(values, limit) {
    let low = 0, high = values.length;
    while (low < high) {
        const middle = (low + high) >>> 1;
        if (values[middle] <= limit) low = middle + 1;
        else high = middle;
    }
    return low - 1;
}

const idAt = (attributes, index) => BigInt(attributes.idHigh[index]) << 32n | BigInt(attributes.idLow[index]);

/* Binary search among a snapshot's agents, which are sorted by id. Returns -1 if no agent has the id. */
function indexOfId(attributes, id) {
    let low = 0, high = attributes.idLow.length;
    while (low < high) {
        const middle = (low + high) >>> 1;
        if (idAt(attributes, middle) < id) low = middle + 1;
        else high = middle;
    }
    return low < attributes.idLow.length && idAt(attributes, low) === id ? low : -1;
}

/* Returns radii in metres. A rejected agent's radius may be invalid or so large as to hide the crowd, so a default
 * replaces it. */
const drawnRadii = ({radiusUnits}, unitsPerMetre) => radiusUnits.map(radius =>
    radius > 0 && radius / unitsPerMetre <= MAX_RADIUS_M ? radius / unitsPerMetre : DEFAULT_RADIUS_M);

/* Sends sections to the worker in decoder.js, and matches its replies to the requests. */
class Decoder {
    constructor() {
        this.sections = document.querySelectorAll('script.section');
        this.pending = new Map();
        this.nextRequestId = 0;
        this.worker = new Worker(URL.createObjectURL(new Blob([$('decoder').text], {type: 'text/javascript'})));
        this.worker.onmessage = ({data: {requestId, columns, failure}}) => {
            const {resolve, reject} = this.pending.get(requestId);
            this.pending.delete(requestId);
            if (columns) resolve(columns);
            else reject(new Error(`This page is damaged: ${failure}`));
        };
    }

    decode(section) {
        const requestId = this.nextRequestId++;
        this.worker.postMessage({requestId, text: this.sections[section].text});
        return new Promise((resolve, reject) => this.pending.set(requestId, {resolve, reject}));
    }
}

/* Remembers the last section that it decoded, since consecutive snapshots often share their attributes and level. */
class SharedSection {
    constructor(decoder) {
        this.decoder = decoder;
        this.section = -1;
        this.columns = null;
    }

    decode(section) {
        if (section < 0) return null;
        if (section !== this.section) Object.assign(this, {section, columns: this.decoder.decode(section)});
        return this.columns;
    }
}

class Recording {
    static async open() {
        if (!$('end')) throw new Error('This page is incomplete: its file has been truncated.');
        const decoder = new Decoder();
        const parts = await Promise.all([0, decoder.sections.length - 1].map(section => decoder.decode(section)));
        return new Recording(decoder, Object.assign(...parts));
    }

    constructor(decoder, metadata) {
        this.decoder = decoder;
        this.metadata = metadata;
        this.sharedAttributes = new SharedSection(decoder);
        this.sharedLevel = new SharedSection(decoder);
        this.cache = new Map();
        this.loading = new Map();
        this.onload = () => {};
        this.buildTimeline();
        this.snapshotTicks = Float64Array.from(metadata.snapshotFrame, frame => this.ticks[frame]);
        this.findGaps();
        this.maxAgents = metadata.agentCount.reduce((max, count) => Math.max(max, count), 0);
        this.cacheSize = Math.min(Math.max(Math.floor(CACHED_AGENTS / this.maxAgents), 6), MAX_CACHED_SNAPSHOTS);
    }

    /* Computes the tick and the elapsed simulation time of each frame. */
    buildTimeline() {
        const {firstTick, tickDelta, dt} = this.metadata;
        this.ticks = new Float64Array(dt.length);
        this.seconds = new Float64Array(dt.length);
        for (let frame = 0, tick = firstTick, seconds = 0; frame < dt.length; frame++) {
            if (dt[frame] === 0) dt[frame] = frame > 0 ? dt[frame - 1] : DEFAULT_DT_S; /* a refused frame */
            this.ticks[frame] = tick += tickDelta[frame];
            this.seconds[frame] = seconds += (tickDelta[frame] + (frame === 0 ? 1 : 0)) * dt[frame];
        }
    }

    /* Damaged frames count as gaps too. Frames that were skipped by a rate limit do not. */
    findGaps() {
        const {firstTick, lastTick, gapFirst, gapLast, damagedTick} = this.metadata;
        const missed = Array.from(gapFirst, (first, i) =>
            ({first: Math.max(first, firstTick), last: Math.min(gapLast[i], lastTick), reason: 'not recorded'}));
        const damaged = [];
        for (const tick of damagedTick) {
            const run = damaged[damaged.length - 1];
            if (run && lastAtMost(this.snapshotTicks, run.last) === lastAtMost(this.snapshotTicks, tick))
                run.last = tick;
            else
                damaged.push({first: tick, last: tick, reason: 'damaged in the recording'});
        }
        this.gaps = [...missed, ...damaged].filter(gap => gap.first <= gap.last).sort((a, b) => a.first - b.first);
        this.gapStarts = this.gaps.map(gap => gap.first);
    }

    frameAt(tick) { return Math.max(lastAtMost(this.ticks, tick), 0); }

    snapshotAt(tick) { return Math.max(lastAtMost(this.snapshotTicks, tick), 0); }

    /* Returns the last gap that starts at or before the tick. */
    gapBefore(tick) { return this.gaps[lastAtMost(this.gapStarts, tick)]; }

    gapAt(tick) {
        const gap = this.gapBefore(tick);
        return gap && tick < gap.last + 1 ? gap : null;
    }

    hasGapBetween(earlier, later) {
        const gap = this.gapBefore(later);
        return gap !== undefined && gap.last > earlier;
    }

    /* Returns the snapshot if it is cached. Otherwise starts to decode it, unless the decoder is busy: with a queue,
     * scrubbing would wait for snapshots that the user has long since passed. */
    peek(index) {
        const snapshot = this.cache.get(index);
        if (snapshot) {
            this.cache.delete(index);
            this.cache.set(index, snapshot);
        } else if (index < this.snapshotTicks.length && this.loading.size < MAX_LOADING) {
            this.load(index);
        }
        return snapshot;
    }

    async load(index) {
        if (this.cache.has(index)) return this.cache.get(index);
        if (!this.loading.has(index)) this.loading.set(index, this.decodeSnapshot(index));
        return this.loading.get(index);
    }

    async decodeSnapshot(index) {
        const {snapshotFrame, snapshotAttributes, snapshotMotion, snapshotLevel} = this.metadata;
        const [attributes, motion, level] = await Promise.all([
            this.sharedAttributes.decode(snapshotAttributes[index]),
            this.decoder.decode(snapshotMotion[index]),
            this.sharedLevel.decode(snapshotLevel[index]),
        ]);
        if (!attributes.radius) attributes.radius = drawnRadii(attributes, this.metadata.unitsPerMetre);
        const snapshot = {index, frame: snapshotFrame[index], tick: this.snapshotTicks[index], count: motion.x.length,
                          attributes, motion, level, detail: null};
        this.loading.delete(index);
        this.cache.set(index, snapshot);
        if (this.cache.size > this.cacheSize) this.cache.delete(this.cache.keys().next().value);
        this.onload(snapshot);
        return snapshot;
    }

    /* The detail section is decoded only when the inspector asks, and for one snapshot at a time. Returns null until it
     * is ready. */
    peekDetail(snapshot) {
        if (snapshot.detail || this.isLoadingDetail) return snapshot.detail;
        this.isLoadingDetail = true;
        this.decoder.decode(this.metadata.snapshotDetail[snapshot.index]).then(detail => {
            this.isLoadingDetail = false;
            snapshot.detail = detail;
            this.onload(null);
        });
        return null;
    }
}
