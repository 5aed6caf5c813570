/* The layer that shows the ground on which routes may run. It comes from the navigation mesh of one class of walker,
 * as square tiles of rectangles. Each tile is valid in a range of snapshots. Without a section cut, all storeys
 * are drawn together. */
/* global clamp, lastAtMost, mix, rgb, rounded */
/* exported WalkableGround */
'use strict';

const [UNKNOWN_GROUND, BLOCKED_GROUND, PLAIN_GROUND, CHEAP_GROUND, COSTLY_GROUND] = [0, 1, 2, 3, 4];
const GROUND_COLOURS = [0x96a1b1, 0x000000, 0x2f9e78, 0x7fc4ff, 0xc9772e].map(rgb);
const GROUND_OPACITY = 100, HATCH_SPACING = 8;
const BURIED_M = 1; /* under a cut, ground this far below the visible surface is on a lower storey */

/* Sets the pixels whose centres are in a box, which is given in metres, except where `depths` is above `up`. */
function fillGroundBox(kinds, camera, [left, bottom, right, top], kind, depths, up) {
    const {width, height} = camera;
    const [x0, x1] = [left, right].map(x => clamp(Math.round(camera.screenX(x)), 0, width));
    const [y0, y1] = [bottom, top].map(y => clamp(Math.round(camera.screenY(y)), 0, height));
    if (x0 === x1) return;
    for (let y = Math.min(y0, y1); y < Math.max(y0, y1); y++)
        for (let at = y * width + x0; at < y * width + x1; at++) if (depths[at] <= up) kinds[at] = kind;
}

class WalkableGround {
    constructor(columns) {
        this.columns = columns;
        this.changes = Float64Array.from(new Set([...columns.firstSnapshot, ...columns.endSnapshot])).sort();
        this.versions = new Map();
    }

    get title() {
        const {profile, radiusM, heightM} = this.columns;
        return `Profile ${profile}, radius ${rounded(radiusM)} m, height ${rounded(heightM)} m`;
    }

    /* Returns a colour and a name for each kind of walkable ground that the recording has. */
    get legend() {
        const kinds = new Set([PLAIN_GROUND, ...Array.from(new Set(this.columns.cost), cost => this.kindOf(cost))]);
        return [[PLAIN_GROUND, 'Walkable'], [CHEAP_GROUND, 'Costs less'], [COSTLY_GROUND, 'Costs more']]
            .filter(([kind]) => kinds.has(kind)).map(([kind, name]) => [GROUND_COLOURS[kind], name]);
    }

    kindOf(cost) {
        const {plainCost} = this.columns;
        return cost === plainCost ? PLAIN_GROUND : cost < plainCost ? CHEAP_GROUND : COSTLY_GROUND;
    }

    /* Returns the ground of a snapshot. Snapshots with the same ground get the same object, so it can be cached. */
    at(index) {
        const change = lastAtMost(this.changes, index);
        if (!this.versions.has(change))
            this.versions.set(change, {draw: (surface, camera) => this.draw(surface, camera, index)});
        return this.versions.get(change);
    }

    /* Returns the kind of ground at each pixel. */
    rasterise({depths, cut}, camera, index) {
        const {cellM, originCells, tileX, tileY, tileWidth, rectangleCount, firstSnapshot, endSnapshot} = this.columns;
        const {lowX, lowY, highX, highY, lowUp, highUp, cost} = this.columns;
        const kinds = new Uint8Array(camera.width * camera.height);
        const [left, right] = [0, camera.width].map(x => camera.groundX(x) / cellM + originCells);
        const [bottom, top] =
            [0, camera.height].map(y => camera.groundY(y) / cellM + originCells).sort((a, b) => a - b);
        const toMetres = cells => (cells - originCells) * cellM;
        for (let tile = 0, first = 0; tile < tileX.length; first += rectangleCount[tile++]) {
            const x = tileX[tile], y = tileY[tile], width = tileWidth[tile];
            if (index < firstSnapshot[tile] || index >= endSnapshot[tile]) continue;
            if (x > right || x + width < left || y > top || y + width < bottom) continue;
            const fill = (x0, y0, x1, y1, kind, up) =>
                fillGroundBox(kinds, camera, [x + x0, y + y0, x + x1, y + y1].map(toMetres), kind, depths, up);
            fill(0, 0, width, width, BLOCKED_GROUND, Infinity);
            for (let i = first; i < first + rectangleCount[tile]; i++) {
                const up = cut === Infinity ? Infinity : highUp[i] * cellM + BURIED_M;
                if (lowUp[i] * cellM <= cut) fill(lowX[i], lowY[i], highX[i], highY[i], this.kindOf(cost[i]), up);
            }
        }
        return kinds;
    }

    /* Tints the picture of the level. Ground that was not found is hatched. */
    draw(surface, camera, index) {
        const {pixels, width} = surface, kinds = this.rasterise(surface, camera, index);
        for (let at = 0; at < kinds.length; at++) {
            if (kinds[at] === UNKNOWN_GROUND && (at % width + Math.floor(at / width)) % HATCH_SPACING !== 0) continue;
            pixels[at] = mix(pixels[at], GROUND_COLOURS[kinds[at]], GROUND_OPACITY);
        }
    }
}
