/* The agents as currently shown: their interpolated positions, drawing them as discs, picking one with the pointer, and
 * finding distant groups. */
/* global Bounds, MM, clamp, mix, rgb */
/* exported Crowd, findGroups, groupsOf */
'use strict';

const MIN_RADIUS = 0.75, DETAILED_RADIUS = 7; /* in pixels */
const BAND_SHIFT = 5; /* a band is 32 rows of pixels */
const GIANT_RADII = 2.5, MAX_OVERDRAW = 4, DARK = rgb(0x0e1116);
const [IN_VIEW, COVERED, ABOVE_CUT] = [0, 1, 2], MIN_HOLLOW_RADIUS = 2.5;

/* Returns, for each agent of one snapshot, its index in the other, or -1. Both are sorted by id. */
function matchIds(from, to) {
    const matches = new Int32Array(from.idLow.length);
    for (let i = 0, j = 0; i < matches.length; i++) {
        const high = from.idHigh[i], low = from.idLow[i];
        while (j < to.idLow.length && (to.idHigh[j] < high || to.idHigh[j] === high && to.idLow[j] < low)) j++;
        matches[i] = j < to.idLow.length && to.idHigh[j] === high && to.idLow[j] === low ? j++ : -1;
    }
    return matches;
}

/* Agents much larger than the mean are drawn first, so that they do not hide the others. */
function drawingOrder({radius}) {
    const limit = GIANT_RADII * radius.reduce((sum, each) => sum + each, 0) / radius.length;
    const order = new Int32Array(radius.length), giants = [];
    for (let i = 0; i < radius.length; i++) if (radius[i] > limit) giants.push(i);
    order.set(giants.sort((a, b) => radius[b] - radius[a]));
    for (let i = 0, n = giants.length; i < radius.length; i++) if (radius[i] <= limit) order[n++] = i;
    return {order, giantCount: giants.length};
}

class Crowd {
    constructor() {
        this.snapshot = this.order = null;
        this.giantCount = 0;
        this.x = this.y = new Float64Array(0);
        this.bands = this.agents = new Int32Array(0);
        this.discs = new Float32Array(0);
        this.visibility = new Uint8Array(0);
        this.coveredCount = this.cutCount = 0;
        this.matched = {from: null, to: null, matches: null};
    }

    /* Takes the positions from the snapshot. If the next snapshot is given, moves that fraction of the way towards
     * it. */
    place(snapshot, next, fraction, secondsApart) {
        if (!this.snapshot || this.snapshot.attributes !== snapshot.attributes)
            Object.assign(this, drawingOrder(snapshot.attributes));
        this.snapshot = snapshot;
        if (this.x.length < snapshot.count) {
            this.x = new Float64Array(2 * snapshot.count);
            this.y = new Float64Array(2 * snapshot.count);
            this.visibility = new Uint8Array(2 * snapshot.count);
            this.bands = new Int32Array(2 * snapshot.count);
            this.agents = new Int32Array(2 * 2 * snapshot.count);
            this.discs = new Float32Array(2 * 3 * snapshot.count);
        }
        const {x, y} = this, {motion} = snapshot;
        for (let i = 0; i < snapshot.count; i++) {
            x[i] = motion.x[i] * MM;
            y[i] = motion.y[i] * MM;
        }
        if (next) this.interpolate(next, fraction, secondsApart);
    }

    /* An agent that moved farther than its speed can explain was teleported, so it is not interpolated. */
    interpolate(next, fraction, secondsApart) {
        const {x, y, snapshot} = this, from = snapshot.motion, to = next.motion;
        if (this.matched.from !== snapshot.attributes || this.matched.to !== next.attributes)
            this.matched = {from: snapshot.attributes, to: next.attributes,
                            matches: matchIds(snapshot.attributes, next.attributes)};
        const {matches} = this.matched;
        for (let i = 0; i < snapshot.count; i++) {
            const j = matches[i];
            if (j < 0) continue;
            const dx = to.x[j] * MM - x[i], dy = to.y[j] * MM - y[i];
            const speeds = Math.abs(from.vx[i]) + Math.abs(from.vy[i]) + Math.abs(to.vx[j]) + Math.abs(to.vy[j]);
            if (Math.abs(dx) + Math.abs(dy) > 1 + (speeds / 100 + 5) * secondsApart) continue;
            x[i] += fraction * dx;
            y[i] += fraction * dy;
        }
    }

    /* Finds the agents that are above the cut, and those with something over their heads. `undersideAt` is null if
     * nothing can be overhead. It samples a pixel, so an agent smaller than that could be covered by a wall beside it,
     * and is not tested. */
    findVisibility(cut, undersideAt, scale) {
        const {x, y, visibility, snapshot: {count, motion: {up}, attributes: {radius}}} = this;
        this.coveredCount = this.cutCount = 0;
        visibility.fill(IN_VIEW, 0, count);
        for (let i = 0; (undersideAt || cut < Infinity) && i < count; i++) {
            if (up[i] * MM > cut) {
                visibility[i] = ABOVE_CUT;
                this.cutCount++;
            } else if (undersideAt && radius[i] * scale >= MIN_RADIUS &&
                       undersideAt(x[i], y[i]) > up[i] * MM + 2 * radius[i]) {
                visibility[i] = COVERED;
                this.coveredCount++;
            }
        }
    }

    /* Sorts the visible agents into horizontal bands of the picture with a counting sort, so that each band stays in
     * the CPU cache while it is drawn. Fills `discs` with x, y and radius in pixels, and `agents` with index and
     * colour. Returns the number of visible agents. */
    sortVisible(camera, colours) {
        const {x, y, order, giantCount, bands, discs, agents, visibility} = this, {radius} = this.snapshot.attributes;
        const {width, height, scale} = camera, starts = new Int32Array((height >> BAND_SHIFT) + 3);
        const left = camera.screenX(0), top = camera.screenY(0), scaleY = scale * camera.down;
        for (let n = 0; n < order.length; n++) {
            const i = order[n], r = radius[i] * scale + 1, px = left + x[i] * scale, py = top + y[i] * scaleY;
            const isDrawnFirst = n < giantCount || visibility[i] === COVERED;
            if (px < -r || py < -r || px > width + r || py > height + r || visibility[i] === ABOVE_CUT) bands[n] = -1;
            else starts[1 + (bands[n] = isDrawnFirst ? 0 : 1 + (clamp(py, 0, height) >> BAND_SHIFT))]++;
        }
        for (let band = 1; band < starts.length; band++) starts[band] += starts[band - 1];
        for (let n = 0; n < order.length; n++) {
            if (bands[n] < 0) continue;
            const i = order[n], at = starts[bands[n]]++;
            discs[3 * at] = left + x[i] * scale;
            discs[3 * at + 1] = top + y[i] * scaleY;
            discs[3 * at + 2] = Math.max(radius[i] * scale, MIN_RADIUS);
            agents[2 * at] = i;
            agents[2 * at + 1] = colours[i];
        }
        return starts[starts.length - 1];
    }

    draw(surface, camera, colours) {
        const count = this.sortVisible(camera, colours), {discs, agents} = this, {width, height} = camera;
        const occupied = new Set();
        let area = 0;
        for (let n = 0; n < count; n++) {
            const px = discs[3 * n], py = discs[3 * n + 1], r = discs[3 * n + 2], colour = agents[2 * n + 1];
            const isCovered = this.visibility[agents[2 * n]] === COVERED;
            if (r < DETAILED_RADIUS) {
                if (isCovered) this.drawCovered(surface, px, py, r, colour);
                else surface.disc(px, py, r, colour);
                continue;
            }
            /* Skips a disc that nearly coincides with one already drawn. Thousands of large discs in a pile would
             * otherwise take seconds. */
            area += 3 * r * r;
            if (area > MAX_OVERDRAW * width * height) {
                const key = (Math.round(r) * 4096 + Math.round(2 * py / r)) * 4096 + Math.round(2 * px / r);
                if (occupied.has(key)) continue;
                occupied.add(key);
            }
            if (isCovered) this.drawCovered(surface, px, py, r, colour);
            else this.drawDetailed(surface, agents[2 * n], px, py, r, colour, camera.down);
        }
    }

    /* A covered agent is hollow, or dim if it is too small for that. */
    drawCovered(surface, x, y, radius, colour) {
        surface.disc(x, y, radius, mix(colour, DARK, radius < MIN_HOLLOW_RADIUS ? 100 : 40));
        if (radius >= MIN_HOLLOW_RADIUS) surface.disc(x, y, Math.min(0.75 * radius, radius - 1.25), DARK);
    }

    /* Adds a dark rim, which makes overlaps visible, and a line in the direction of motion. */
    drawDetailed(surface, i, x, y, radius, colour, down) {
        const {vx, vy} = this.snapshot.motion, speed = Math.sqrt(vx[i] * vx[i] + vy[i] * vy[i]);
        surface.disc(x, y, radius, mix(colour, DARK, 120));
        surface.disc(x, y, radius - 1.25, colour);
        const lineScale = radius * Math.min(speed / 100, 1) / speed;
        if (speed >= 10)
            surface.line(x, y, x + vx[i] * lineScale, y + vy[i] * lineScale * down, mix(colour, DARK, 190));
    }

    /* Returns the index of the agent at that ground position, preferring a small agent to a giant, and any to a
     * covered one. Failing that, returns the nearest agent within the tolerance, or -1. */
    pick(x, y, tolerance) {
        const {radius} = this.snapshot.attributes;
        let best = -1, bestDistance = tolerance;
        for (const i of this.order) {
            const distance = Math.max(Math.hypot(this.x[i] - x, this.y[i] - y) - radius[i], 0);
            if (distance > bestDistance || this.visibility[i] === ABOVE_CUT) continue;
            if (distance === bestDistance && this.visibility[i] > this.visibility[best]) continue;
            best = i;
            bestDistance = distance;
        }
        return best;
    }
}

/* ---- Groups: parts of a crowd that are so far apart that no one zoom level can show them all. A group is a connected
 * set of occupied cells in a coarse grid. */

const CELL_SHIFT = 18; /* cells are 2^18 mm, or 262 m, wide */
const CELLS_PER_ROW = 1 << 33 - CELL_SHIFT;
const NEIGHBOURS = [-1, 0, 1].flatMap(dy => [-1, 0, 1].map(dx => dy * CELLS_PER_ROW + dx));

function fillCells(cells, {count, motion: {x, y}, attributes: {radius}}) {
    let latestKey = NaN, cell = null;
    for (let i = 0; i < count; i++) {
        const key = (y[i] >> CELL_SHIFT) * CELLS_PER_ROW + (x[i] >> CELL_SHIFT);
        if (key !== latestKey) {
            if (!cells.has(key)) cells.set(key, {count: 0, bounds: new Bounds()});
            cell = cells.get(key);
            latestKey = key;
        }
        cell.count++;
        cell.bounds.add(x[i] * MM, y[i] * MM, radius[i]);
    }
}

/* Flood fill: removes a cell and all the cells connected to it, and returns them as one group. */
function takeGroup(cells, firstKey) {
    const group = {count: 0, bounds: new Bounds()};
    for (const keys = [firstKey]; keys.length > 0;) {
        const key = keys.pop(), cell = cells.get(key);
        if (!cell) continue;
        cells.delete(key);
        group.count += cell.count;
        group.bounds.join(cell.bounds);
        for (const offset of NEIGHBOURS) keys.push(key + offset);
    }
    return group;
}

/* Returns the groups of all the snapshots overlaid, the largest first. */
function findGroups(snapshots) {
    const cells = new Map(), groups = [];
    for (const snapshot of snapshots) fillCells(cells, snapshot);
    for (const key of cells.keys()) groups.push(takeGroup(cells, key));
    return groups.sort((a, b) => b.count - a.count);
}

function groupsOf(snapshot) {
    if (!snapshot.groups) snapshot.groups = findGroups([snapshot]);
    return snapshot.groups;
}
