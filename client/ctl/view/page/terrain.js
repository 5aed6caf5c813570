/* Heightfields as relief: tinted by height, lit from one side, and with contour lines. */
/* global MM, Bounds, clamp, mix, niceAbove, rgb */
/* exported Terrain, lightOn */
'use strict';

const LOWLAND = rgb(0x1b2a26), HIGHLAND = rgb(0x4b4d3c), SHADOW = rgb(0x05070a), SUNLIGHT = rgb(0x8d9488);
const TINTS = 64, LIGHTS = 128, CONTOURS = 14;

const RELIEF = Int32Array.from({length: TINTS * LIGHTS}, (_, i) => {
    const tint = mix(LOWLAND, HIGHLAND, Math.floor(i / LIGHTS) * 256 / TINTS), light = 2 * (i % LIGHTS) / LIGHTS - 1;
    return mix(tint, light < 0 ? SHADOW : SUNLIGHT, Math.round(Math.abs(light) * (light < 0 ? 200 : 110)));
});

/* From -1 to 1, for ground that rises so much in a metre along each axis. */
const lightOn = (slopeX, slopeY) => clamp((slopeX - slopeY) / Math.hypot(0.6, slopeX, slopeY) * 0.7, -1, 1);

class Field {
    constructor(level, i, firstSample) {
        this.columns = level.fieldColumns[i];
        this.rows = level.fieldRows[i];
        this.x = level.fieldX[i];
        this.y = level.fieldY[i];
        this.stepX = level.fieldStepX[i];
        this.stepY = level.fieldStepY[i];
        this.within = level.fieldIsFlipped[i] ? withinFlipped : within;
        const end = firstSample + this.columns * this.rows;
        this.heights = level.sampleUp.subarray(firstSample, end);
        this.holes = level.sampleHole.subarray(firstSample, end);
        this.lights = new Uint8Array(this.heights.length).map((_, at) => this.lightAt(at));
        this.bounds = new Bounds().add(this.x, this.y).add(this.x + this.stepX * (this.columns - 1),
                                                           this.y + this.stepY * (this.rows - 1));
    }

    lightAt(at) {
        const {columns, heights} = this, column = at % columns;
        const west = column > 0 ? 1 : 0, east = column < columns - 1 ? 1 : 0;
        const south = at >= columns ? 1 : 0, north = at + columns < heights.length ? 1 : 0;
        const slopeX = (heights[at + east] - heights[at - west]) * MM / ((west + east) * this.stepX);
        const slopeY =
            (heights[at + north * columns] - heights[at - south * columns]) * MM / ((south + north) * this.stepY);
        return (lightOn(slopeX, slopeY) + 1) * (LIGHTS - 1) / 2;
    }
}

/* Within the two triangles of the cell whose first corner is `at`. */
function within(values, at, columns, u, v) {
    const first = values[at], last = values[at + columns + 1];
    if (u >= v) return first + u * (values[at + 1] - first) + v * (last - values[at + 1]);
    return first + v * (values[at + columns] - first) + u * (last - values[at + columns]);
}

/* The other diagonal is that of the same cell with its rows exchanged. */
function withinFlipped(values, at, columns, u, v) {
    return within(values, at + columns, -columns, u, 1 - v);
}

class Terrain {
    constructor(level) {
        this.fields = [];
        this.bounds = new Bounds();
        for (let i = 0, sample = 0; i < level.fieldRows.length; i++) {
            this.fields.push(new Field(level, i, sample));
            this.bounds.join(this.fields[i].bounds);
            sample += this.fields[i].heights.length;
        }
        this.lowest = level.sampleUp.reduce((least, up) => Math.min(least, up), Infinity);
        this.range = level.sampleUp.reduce((most, up) => Math.max(most, up - this.lowest), 1000);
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

    drawRow({pixels, depths, width}, camera, field, y, bandsAbove, isFirstRow) {
        const {columns, heights, holes, lights} = field, {lowest} = this;
        const left = Math.max(Math.round(camera.screenX(field.bounds.left)), 0);
        const right = Math.min(Math.round(camera.screenX(field.bounds.right)), width);
        const along = clamp((camera.groundY(y + 0.5) - field.y) / field.stepY, 0, field.rows - 1.0001);
        const rowStart = (along | 0) * columns, v = along % 1, perPixel = 1 / (camera.scale * field.stepX);
        const start = (camera.groundX(0.5) - field.x) / field.stepX, end = columns - 1.0001;
        const perTint = (TINTS - 1) / this.range, perBand = 1 / this.contour;
        for (let x = left, bandBefore = 0; x < right; x++) {
            const across = Math.min(Math.max(start + x * perPixel, 0), end), column = across | 0;
            const cell = rowStart + column, at = y * width + x;
            const up = field.within(heights, cell, columns, across - column, v), band = (up - lowest) * perBand | 0;
            const isContour = x > left && band !== bandBefore || !isFirstRow && band !== bandsAbove[x];
            bandBefore = bandsAbove[x] = band;
            if (holes[cell] || up * MM < depths[at]) continue;
            const light = field.within(lights, cell, columns, across - column, v) | 0;
            const colour = RELIEF[((up - lowest) * perTint | 0) * LIGHTS + light];
            depths[at] = up * MM;
            pixels[at] = isContour ? mix(colour, SUNLIGHT, 28) : colour;
        }
    }
}
