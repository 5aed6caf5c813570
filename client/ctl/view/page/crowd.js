/* The agents at one moment: where they stand, their discs, and which one is under the pointer. */
/* global MM, clamp, mix, rgb */
/* exported Crowd */
'use strict';

const LEAST_RADIUS = 0.75, DETAILED_RADIUS = 7; /* in pixels */
const BAND_SHIFT = 5; /* 32 rows of pixels */
const GIANT_RADII = 2.5, MOST_OVERDRAW = 4, INK = rgb(0x0e1116);

/* For each agent of one roster, its index in the other, or -1. */
function matchIds(from, to) {
    const matches = new Int32Array(from.idLow.length);
    for (let i = 0, j = 0; i < matches.length; i++) {
        const high = from.idHigh[i], low = from.idLow[i];
        while (j < to.idLow.length && (to.idHigh[j] < high || to.idHigh[j] === high && to.idLow[j] < low)) j++;
        matches[i] = j < to.idLow.length && to.idHigh[j] === high && to.idLow[j] === low ? j++ : -1;
    }
    return matches;
}

/* Giants come first, so that they hide nobody. */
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
        this.still = this.order = null;
        this.giantCount = 0;
        this.x = this.y = new Float64Array(0);
        this.bands = this.agents = new Int32Array(0);
        this.spots = new Float32Array(0);
        this.matched = {from: null, to: null, matches: null};
    }

    /* Puts them where the still has them or, given the next, a share of the way there. */
    place(still, next, share, secondsApart) {
        if (!this.still || this.still.roster !== still.roster) Object.assign(this, drawingOrder(still.roster));
        this.still = still;
        if (this.x.length < still.count) {
            this.x = new Float64Array(2 * still.count);
            this.y = new Float64Array(2 * still.count);
            this.bands = new Int32Array(2 * still.count);
            this.agents = new Int32Array(2 * 2 * still.count);
            this.spots = new Float32Array(2 * 3 * still.count);
        }
        const {x, y} = this, {motion} = still;
        for (let i = 0; i < still.count; i++) {
            x[i] = motion.x[i] * MM;
            y[i] = motion.y[i] * MM;
        }
        if (next) this.glide(next, share, secondsApart);
    }

    /* One that has gone farther than its speed explains was teleported, and waits to jump. */
    glide(next, share, secondsApart) {
        const {x, y, still} = this, from = still.motion, to = next.motion;
        if (this.matched.from !== still.roster || this.matched.to !== next.roster)
            this.matched = {from: still.roster, to: next.roster, matches: matchIds(still.roster, next.roster)};
        const {matches} = this.matched;
        for (let i = 0; i < still.count; i++) {
            const j = matches[i];
            if (j < 0) continue;
            const dx = to.x[j] * MM - x[i], dy = to.y[j] * MM - y[i];
            const speeds = Math.abs(from.vx[i]) + Math.abs(from.vy[i]) + Math.abs(to.vx[j]) + Math.abs(to.vy[j]);
            if (Math.abs(dx) + Math.abs(dy) > 1 + (speeds / 100 + 5) * secondsApart) continue;
            x[i] += share * dx;
            y[i] += share * dy;
        }
    }

    /* Lists those in sight by bands of the picture, each of which then stays in the cache while it is drawn.
     * Fills `spots` with x, y and radius in pixels, and `agents` with index and colour. Gives their count. */
    sortVisible(camera, colours) {
        const {x, y, order, giantCount, bands, spots, agents} = this, {radius} = this.still.roster;
        const {width, height, scale} = camera, starts = new Int32Array((height >> BAND_SHIFT) + 3);
        const left = camera.screenX(0), top = camera.screenY(0), scaleY = scale * camera.down;
        for (let n = 0; n < order.length; n++) {
            const i = order[n], r = radius[i] * scale + 1, px = left + x[i] * scale, py = top + y[i] * scaleY;
            if (px < -r || py < -r || px > width + r || py > height + r) bands[n] = -1;
            else starts[1 + (bands[n] = n < giantCount ? 0 : 1 + (clamp(py, 0, height) >> BAND_SHIFT))]++;
        }
        for (let band = 1; band < starts.length; band++) starts[band] += starts[band - 1];
        for (let n = 0; n < order.length; n++) {
            if (bands[n] < 0) continue;
            const i = order[n], at = starts[bands[n]]++;
            spots[3 * at] = left + x[i] * scale;
            spots[3 * at + 1] = top + y[i] * scaleY;
            spots[3 * at + 2] = Math.max(radius[i] * scale, LEAST_RADIUS);
            agents[2 * at] = i;
            agents[2 * at + 1] = colours[i];
        }
        return starts[starts.length - 1];
    }

    draw(surface, camera, colours) {
        const count = this.sortVisible(camera, colours), {spots, agents} = this, {width, height} = camera;
        const covered = new Set();
        let area = 0;
        for (let n = 0; n < count; n++) {
            const px = spots[3 * n], py = spots[3 * n + 1], r = spots[3 * n + 2], colour = agents[2 * n + 1];
            if (r < DETAILED_RADIUS) {
                surface.disc(px, py, r, colour);
                continue;
            }
            /* In a pile, thousands of large discs on one spot would take seconds. */
            area += 3 * r * r;
            if (area > MOST_OVERDRAW * width * height) {
                const spot = (Math.round(r) * 4096 + Math.round(2 * py / r)) * 4096 + Math.round(2 * px / r);
                if (covered.has(spot)) continue;
                covered.add(spot);
            }
            this.drawClosely(surface, agents[2 * n], px, py, r, colour, camera.down);
        }
    }

    /* With a rim, which shows overlap, and a line the way that it moves. */
    drawClosely(surface, i, x, y, radius, colour, down) {
        const {vx, vy} = this.still.motion, speed = Math.sqrt(vx[i] * vx[i] + vy[i] * vy[i]);
        surface.disc(x, y, radius, mix(colour, INK, 120));
        surface.disc(x, y, radius - 1.25, colour);
        const reach = radius * Math.min(speed / 100, 1) / speed;
        if (speed >= 10) surface.line(x, y, x + vx[i] * reach, y + vy[i] * reach * down, mix(colour, INK, 190));
    }

    /* An agent at that place on the ground, a small one before a giant, or else the nearest within the
     * slack. -1: none. */
    pick(x, y, slack) {
        const {radius} = this.still.roster;
        let best = -1, least = slack;
        for (const i of this.order) {
            const distance = Math.max(Math.hypot(this.x[i] - x, this.y[i] - y) - radius[i], 0);
            if (distance > least) continue;
            best = i;
            least = distance;
        }
        return best;
    }
}
