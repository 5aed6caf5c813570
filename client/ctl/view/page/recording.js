/* The recording that is embedded in the page. The timeline lists every recorded frame. A snapshot holds the agents of
 * one frame, and exists only for the frames that fitted in the page. Snapshots stay compressed in the document until
 * they are needed, and the most recently used are cached. */
/* global $, GeometryTimeline, showError */
/* exported MM, CM, AGENT_GHOST, RESULT_REJECTED, RESULT_ARRIVED, RESULT_NO_ROUTE, Recording, SharedSection, idAt,
   indexOfId, lastAtMost */
'use strict';

const MM = 0.001, CM = 0.01; /* in metres; most stored positions are in mm, and velocities in cm/s */
const AGENT_GHOST = 1 << 4, RESULT_REJECTED = 1 << 6, RESULT_ARRIVED = 1 << 7, RESULT_NO_ROUTE = 1 << 8;
const MAX_RADIUS_M = 100, DEFAULT_RADIUS_M = 0.4;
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
        this.worker.onerror = showError;
        this.worker.onmessage = ({data: {requestId, columns}}) => {
            this.pending.get(requestId)(columns);
            this.pending.delete(requestId);
        };
    }

    /* Resolves to the section's columns, or to those with the given names, or to null if it is damaged. */
    decode(section, names) {
        const requestId = this.nextRequestId++;
        this.worker.postMessage({requestId, text: this.sections[section].text, names});
        return new Promise(resolve => this.pending.set(requestId, resolve));
    }
}

/* Remembers the last thing that it decoded, since consecutive snapshots often share their attributes and geometry. */
class SharedSection {
    constructor(decodeAnew) {
        this.decodeAnew = decodeAnew;
        this.number = -1;
        this.decoded = null;
    }

    decode(number) {
        if (number < 0) return null;
        if (number !== this.number) Object.assign(this, {number, decoded: this.decodeAnew(number)});
        return this.decoded;
    }
}

class Recording {
    /* Returns null if the timeline or the index is damaged, or if a section has been lost. */
    static async open() {
        const decoder = new Decoder(), count = decoder.sections.length;
        const [timeline, index] = count < 2 ? [] : await Promise.all([decoder.decode(0), decoder.decode(count - 1)]);
        const isWhole = timeline && index && index.sectionCount === count;
        if (!isWhole) return null;
        const recording = new Recording(decoder, {...timeline, ...index});
        recording.geometry = await GeometryTimeline.open(recording);
        return recording;
    }

    constructor(decoder, metadata) {
        this.decoder = decoder;
        this.backgroundDecoder = new Decoder();
        this.metadata = metadata;
        this.sharedAttributes = new SharedSection(section => this.decode(section));
        this.geometry = null; /* the GeometryTimeline, if there is one */
        this.cache = new Map();
        this.loading = new Map();
        this.damagedSnapshots = new Set();
        this.selection = null; /* the AgentSelection, if there is one */
        this.onload = () => {};
        this.buildTimeline();
        this.snapshotTicks = Float64Array.from(metadata.snapshotFrame, frame => this.ticks[frame]);
        this.findGaps();
        this.maxAgents = metadata.agentCount.reduce((max, count) => Math.max(max, count), 0);
        this.cacheSize = Math.min(Math.max(Math.floor(CACHED_AGENTS / this.maxAgents), 6), MAX_CACHED_SNAPSHOTS);
    }

    /* Resolves to null if there is no such section, or if it is damaged. The rest of a damaged page stays usable. */
    async decode(section, names, decoder = this.decoder) {
        if (section < 0) return null;
        const columns = await decoder.decode(section, names);
        if (!columns) $('damage').hidden = false;
        return columns;
    }

    /* Computes each frame's tick, and the time on the recording's clock at its end. */
    buildTimeline() {
        const {firstTick, firstFrameSeconds, tickDelta, dt} = this.metadata;
        this.ticks = new Float64Array(dt.length);
        this.seconds = new Float64Array(dt.length);
        for (let frame = 0, tick = firstTick, seconds = firstFrameSeconds; frame < dt.length; frame++) {
            this.ticks[frame] = tick += tickDelta[frame];
            this.seconds[frame] = seconds += frame > 0 ? tickDelta[frame] * dt[frame] : 0;
        }
    }

    /* Damaged frames count as gaps too. Frames that were skipped by a rate limit do not. */
    findGaps() {
        const {firstTick, lastTick, gapFirst, gapLast, isDamaged} = this.metadata;
        const missed = Array.from(gapFirst, (first, i) =>
            ({first: Math.max(first, firstTick), last: Math.min(gapLast[i], lastTick), reason: 'not recorded'}));
        const damaged = [];
        for (const tick of this.ticks.filter((_, frame) => isDamaged[frame])) {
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

    /* Returns the game's own tick as a BigInt, which is 0 if the frame has none. */
    gameTickOf(frame) {
        const {gameTickHigh: high, gameTickLow: low} = this.metadata;
        return frame < low.length ? BigInt(high[frame]) << 32n | BigInt(low[frame]) : 0n;
    }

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

    isReady(snapshot) { return !this.selection || this.selection.inspections.has(snapshot); }

    /* Returns the snapshot if it is ready. Otherwise starts to decode it, unless the decoder is busy: with a queue,
     * scrubbing would wait for snapshots that the user has long since passed. */
    peek(index) {
        const snapshot = this.cache.get(index);
        if (snapshot && this.isReady(snapshot)) {
            this.cache.delete(index);
            this.cache.set(index, snapshot);
            return snapshot;
        }
        if (index < this.snapshotTicks.length && this.loading.size < MAX_LOADING && !this.damagedSnapshots.has(index))
            this.load(index);
        return null;
    }

    /* Resolves to null if the snapshot is damaged. */
    load(index) {
        if (!this.loading.has(index)) this.loading.set(index, this.prepare(index));
        return this.loading.get(index);
    }

    async prepare(index) {
        const snapshot = await (this.cache.get(index) || this.decodeSnapshot(index));
        while (snapshot && !this.isReady(snapshot)) await this.selection.inspect(snapshot);
        this.loading.delete(index);
        if (snapshot) this.cache.set(index, snapshot);
        else this.damagedSnapshots.add(index);
        if (this.cache.size > this.cacheSize) this.cache.delete(this.cache.keys().next().value);
        this.onload(snapshot);
        return snapshot;
    }

    async decodeSnapshot(index) {
        const {snapshotFrame, snapshotAttributes, snapshotMotion} = this.metadata;
        const [attributes, motion, geometry] = await Promise.all([
            this.sharedAttributes.decode(snapshotAttributes[index]),
            this.decode(snapshotMotion[index]),
            this.geometry && this.geometry.at(snapshotFrame[index]),
        ]);
        if (!attributes || !motion) return null;
        if (!attributes.radius) attributes.radius = drawnRadii(attributes, this.metadata.unitsPerMetre);
        return {index, frame: snapshotFrame[index], tick: this.snapshotTicks[index], count: motion.x.length,
                attributes, motion, geometry};
    }

    loadImpulses() {
        if (!this.impulses) this.impulses = this.decode(this.metadata.impulseSection, null, this.backgroundDecoder);
        return this.impulses;
    }
}
