/* Heightfields, drawn as shaded relief: tinted by height, lit from one side, and with contour lines. */
/* global Bounds, MM, clamp, mix, niceAbove, rgb */
/* exported Heightfield, Terrain, lightOn */
'use strict';

const LOWLAND = rgb(0x1b2a26), HIGHLAND = rgb(0x4b4d3c), SHADOW = rgb(0x05070a), SUNLIGHT = rgb(0x8d9488);
const TINTS = 64, LIGHTS = 128, CONTOURS = 14;

const RELIEF = Int32Array.from({length: TINTS * LIGHTS}, (_, i) => {
    const tint = mix(LOWLAND, HIGHLAND, Math.floor(i / LIGHTS) * 256 / TINTS), light = 2 * (i % LIGHTS) / LIGHTS - 1;
    return mix(tint, light < 0 ? SHADOW : SUNLIGHT, Math.round(Math.abs(light) * (light < 0 ? 200 : 110)));
});

/* Returns the lighting of ground with that gradient, from -1 for shadow to 1 for full light. */
const lightOn = (slopeX, slopeY) => clamp((slopeX - slopeY) / Math.hypot(0.6, slopeX, slopeY) * 0.7, -1, 1);

class Heightfield {
    /* `changes` lists what patches do to it. Its range of heights covers them all, so that its colours stay put. */
    constructor(piece, changes = []) {
        Object.assign(this, piece, {changes, heights: changes.length > 0 ? piece.heights.slice() : piece.heights});
        this.replaced = []; /* for each change that has been applied, the heights before it */
        this.rows = this.heights.length / this.columns;
        this.interpolate = this.isFlipped ? interpolateFlipped : interpolate;
        const all = [this.heights, ...changes.map(change => change.heights)];
        this.lowest = all.reduce((least, heights) => heights.reduce((min, up) => Math.min(min, up), least), Infinity);
        this.highest = all.reduce((most, heights) => heights.reduce((max, up) => Math.max(max, up), most), -Infinity);
        this.lights = new Uint8Array(this.heights.length).map((_, at) => this.lightAt(at));
        this.bounds = new Bounds().add(this.x, this.y).add(this.x + this.spacingX * (this.columns - 1),
                                                           this.y + this.spacingY * (this.rows - 1));
    }

    /* Applies or undoes changes, until the heights are those of the frame. */
    seek(frame) {
        const {changes, replaced} = this;
        while (replaced.length > 0 && changes[replaced.length - 1].frame > frame)
            this.setHeights(changes[replaced.length - 1].indices, replaced.pop());
        while (replaced.length < changes.length && changes[replaced.length].frame <= frame) {
            const {indices, heights} = changes[replaced.length];
            replaced.push(heights.map((_, i) => this.heights[indices[i]]));
            this.setHeights(indices, heights);
        }
    }

    /* A sample's light depends on its four neighbours. */
    setHeights(indices, heights) {
        const {lights, columns} = this, offsets = [0, -1, 1, -columns, columns];
        indices.forEach((at, i) => { this.heights[at] = heights[i]; });
        for (const at of indices) {
            for (const offset of offsets)
                if (at + offset >= 0 && at + offset < lights.length) lights[at + offset] = this.lightAt(at + offset);
        }
    }

    lightAt(at) {
        const {columns, heights} = this, column = at % columns;
        const west = column > 0 ? 1 : 0, east = column < columns - 1 ? 1 : 0;
        const south = at >= columns ? 1 : 0, north = at + columns < heights.length ? 1 : 0;
        const slopeX = (heights[at + east] - heights[at - west]) * MM / ((west + east) * this.spacingX);
        const slopeY =
            (heights[at + north * columns] - heights[at - south * columns]) * MM / ((south + north) * this.spacingY);
        return (lightOn(slopeX, slopeY) + 1) * (LIGHTS - 1) / 2;
    }
}

/* Interpolates over the two triangles of the cell whose first corner is `at`. Both u and v run from 0 to 1. */
function interpolate(values, at, columns, u, v) {
    const first = values[at], last = values[at + columns + 1];
    if (u >= v) return first + u * (values[at + 1] - first) + v * (last - values[at + 1]);
    return first + v * (values[at + columns] - first) + u * (last - values[at + columns]);
}

/* Swapping a cell's two rows turns one diagonal into the other. */
function interpolateFlipped(values, at, columns, u, v) {
    return interpolate(values, at + columns, -columns, u, 1 - v);
}

class Terrain {
    constructor(fields) {
        this.fields = fields;
        this.lowest = fields.reduce((min, field) => Math.min(min, field.lowest), Infinity);
        this.range = fields.reduce((max, field) => Math.max(max, field.highest - this.lowest), 1000);
        this.contour = niceAbove(this.range / CONTOURS);
    }

    draw(surface, camera) {
        const bandsAbove = new Int32Array(surface.width);
        for (const field of this.fields) {
            const edges = [camera.screenY(field.bounds.bottom), camera.screenY(field.bounds.top)];
            const top = Math.max(Math.round(Math.min(...edges)), 0);
            const bottom = Math.min(Math.round(Math.max(...edges)), surface.height);
            for (let y = top; y < bottom; y++) this.drawRow(surface, camera, field, y, bandsAbove, y === top);
        }
    }

    drawRow({pixels, depths, width, cut}, camera, field, y, bandsAbove, isFirstRow) {
        const {columns, heights, holes, lights} = field, {lowest} = this;
        const left = Math.max(Math.round(camera.screenX(field.bounds.left)), 0);
        const right = Math.min(Math.round(camera.screenX(field.bounds.right)), width);
        const along = clamp((camera.groundY(y + 0.5) - field.y) / field.spacingY, 0, field.rows - 1.0001);
        const rowStart = (along | 0) * columns, v = along % 1, perPixel = 1 / (camera.scale * field.spacingX);
        const start = (camera.groundX(0.5) - field.x) / field.spacingX, end = columns - 1.0001;
        const perTint = (TINTS - 1) / this.range, perBand = 1 / this.contour;
        for (let x = left, bandBefore = 0; x < right; x++) {
            const across = Math.min(Math.max(start + x * perPixel, 0), end), column = across | 0;
            const cell = rowStart + column, at = y * width + x;
            const up = field.interpolate(heights, cell, columns, across - column, v);
            const band = (up - lowest) * perBand | 0;
            const isContour = x > left && band !== bandBefore || !isFirstRow && band !== bandsAbove[x];
            bandBefore = bandsAbove[x] = band;
            if (holes[cell] || up * MM < depths[at] || up * MM > cut) continue;
            const light = field.interpolate(lights, cell, columns, across - column, v) | 0;
            const colour = RELIEF[((up - lowest) * perTint | 0) * LIGHTS + light];
            depths[at] = up * MM;
            pixels[at] = isContour ? mix(colour, SUNLIGHT, 28) : colour;
        }
    }
}
