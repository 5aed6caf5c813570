/* Finds the static geometry of a frame, from the spans that page_levels.c writes and the changes of heights that
 * page_patches.c writes. */
/* global SharedSection, lastAtMost */
/* exported GeometryTimeline */
'use strict';

/* Returns each span's changes, in order of time. A damaged section ends them, since later ones build on it. */
function changesBySpan(sections) {
    const changes = new Map();
    for (const section of sections) {
        if (!section) break;
        const {span, frame, sampleCount, sampleIndex, sampleUp} = section;
        for (let i = 0, first = 0; i < span.length; first += sampleCount[i++]) {
            if (!changes.has(span[i])) changes.set(span[i], []);
            changes.get(span[i]).push({frame: frame[i], indices: sampleIndex.subarray(first, first + sampleCount[i]),
                                       heights: sampleUp.subarray(first, first + sampleCount[i])});
        }
    }
    return changes;
}

class GeometryTimeline {
    /* Resolves to null if the page has no levels, or if their list is damaged. */
    static async open(recording) {
        const spans = await recording.decode(recording.metadata.spanSection);
        if (!spans) return null;
        const sections = await Promise.all(Array.from(spans.patchSections, section => recording.decode(section)));
        return new GeometryTimeline(recording, spans, changesBySpan(sections));
    }

    constructor(recording, spans, changes) {
        Object.assign(this, {recording, spans, changes});
        const patchFrames = [...changes.values()].flat().map(change => change.frame);
        this.changeFrames = Float64Array.from(new Set([...spans.firstFrame, ...spans.endFrame, ...patchFrames])).sort();
        this.shared = new SharedSection(version => this.decodeFrame(this.changeFrames[version]));
        this.pieces = new Map(); /* those of the last frame that was decoded, by section */
    }

    /* Resolves to the frame's geometry, or to null if it has none. Consecutive frames with the same geometry get the
     * same object, so its picture can be cached. */
    at(frame) { return this.shared.decode(lastAtMost(this.changeFrames, frame)); }

    /* Pieces that the last frame had too are not decoded again. `changes` is undefined if no patch touches a piece. */
    async decodeFrame(frame) {
        const {spanPiece, firstFrame, endFrame} = this.spans, shown = [], pieces = new Map();
        for (let span = 0; span < spanPiece.length && firstFrame[span] <= frame; span++) {
            if (frame >= endFrame[span]) continue;
            const section = spanPiece[span];
            if (!pieces.has(section)) pieces.set(section, this.pieces.get(section) || this.recording.decode(section));
            shown.push(span);
        }
        this.pieces = pieces;
        const decoded = await Promise.all(shown.map(span => pieces.get(spanPiece[span])));
        const parts = shown.map((span, i) => ({piece: decoded[i], changes: this.changes.get(span)}));
        return parts.length > 0 ? {frame, parts: parts.filter(part => part.piece)} : null;
    }
}
