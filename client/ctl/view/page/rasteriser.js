/* A software rasteriser. A remote desktop or a build machine may have no GPU, and a canvas's own paths are far too slow
 * for 100,000 discs. Every shape is clipped first, so its cost is bounded at any zoom. */
/* exported Surface, rgb, mix, css */
'use strict';

const OPAQUE = 0xff << 24;
const SPRITE_SIZES_PER_PIXEL = 8, SUBPIXELS = 4, MAX_SPRITE_RADIUS = 24;
const MIN_COVERAGE = 24, SOLID_COVERAGE = 224; /* blending outside this range is slow and invisible */

const rgb = hex => OPAQUE | (hex & 0xff) << 16 | hex & 0xff00 | hex >> 16;
const css = colour => `rgb(${colour & 255}, ${colour >> 8 & 255}, ${colour >> 16 & 255})`;

/* Blends two colours. The weight of the second runs from 0 to 256. */
function mix(under, over, weight) {
    const outer = under & 0xff00ff, green = under & 0xff00;
    return OPAQUE | outer + (Math.imul((over & 0xff00ff) - outer, weight) >> 8) & 0xff00ff |
           green + (Math.imul((over & 0xff00) - green, weight) >> 8) & 0xff00;
}

/* Returns how much of a pixel a disc covers, out of 256. (dx, dy) runs between their centres. */
const coverageOf = (radius, dx, dy) => Math.min((radius + 0.5 - Math.sqrt(dx * dx + dy * dy)) * 256, 256) | 0;

class Surface {
    /* For each pixel, `depths` holds the height of the highest surface, and `undersides` the height below which
     * something is overhead. Polygons are not drawn above `cut`. */
    constructor(width, height) {
        this.width = width;
        this.height = height;
        this.image = new ImageData(width, height);
        this.pixels = new Int32Array(this.image.data.buffer);
        this.depths = new Float32Array(width * height);
        this.undersides = new Float32Array(width * height);
        this.cut = Infinity;
        this.sprites = new Array((MAX_SPRITE_RADIUS * SPRITE_SIZES_PER_PIXEL + 1) * SUBPIXELS ** 2).fill(null);
    }

    clearHeights(cut) {
        this.depths.fill(-Infinity);
        this.undersides.fill(-Infinity);
        this.cut = cut;
    }

    /* Returns the index of the pixel at that position, or -1. */
    indexAt(x, y) {
        return x >= 0 && y >= 0 && x < this.width && y < this.height ? (y | 0) * this.width + (x | 0) : -1;
    }

    /* Precomputes a disc for one radius and one subpixel position. `solid` holds the offsets of the fully covered
     * pixels, and `edge` holds offset × 256 + coverage for the partly covered ones. */
    makeSprite(size, phaseX, phaseY) {
        const solid = [], edge = [], radius = size / SPRITE_SIZES_PER_PIXEL, reach = Math.ceil(radius) + 1;
        const x = (phaseX + 0.5) / SUBPIXELS - 0.5, y = (phaseY + 0.5) / SUBPIXELS - 0.5;
        for (let row = -reach; row <= reach; row++) {
            for (let column = -reach; column <= reach; column++) {
                const coverage = coverageOf(radius, column - x, row - y), offset = row * this.width + column;
                if (coverage >= SOLID_COVERAGE) solid.push(offset);
                else if (coverage >= MIN_COVERAGE) edge.push(offset * 256 + coverage);
            }
        }
        return {solid: Int32Array.from(solid), edge: Int32Array.from(edge)};
    }

    disc(x, y, radius, colour) {
        const {pixels, width} = this, reach = radius + 2;
        if (radius > MAX_SPRITE_RADIUS || x < reach || y < reach || x > width - reach || y > this.height - reach) {
            this.clippedDisc(x, y, radius, colour);
            return;
        }
        const size = radius * SPRITE_SIZES_PER_PIXEL + 0.5 | 0;
        const phaseX = x * SUBPIXELS & SUBPIXELS - 1, phaseY = y * SUBPIXELS & SUBPIXELS - 1;
        const key = (size * SUBPIXELS + phaseY) * SUBPIXELS + phaseX;
        const {solid, edge} = this.sprites[key] || (this.sprites[key] = this.makeSprite(size, phaseX, phaseY));
        const middle = (y | 0) * width + (x | 0) | 0;
        for (let i = 0; i < solid.length; i++) pixels[middle + solid[i] | 0] = colour;
        for (let i = 0; i < edge.length; i++) {
            const at = middle + (edge[i] >> 8) | 0;
            pixels[at] = mix(pixels[at], colour, edge[i] & 255);
        }
    }

    clippedDisc(x, y, radius, colour) {
        const {pixels, width} = this, outer = radius + 0.5, solid = Math.max(radius - 0.5, 0) ** 2;
        const bottom = Math.min(y + outer, this.height);
        for (let row = Math.max(y - outer, 0) | 0; row < bottom; row++) {
            const dy = row + 0.5 - y, half = Math.sqrt(Math.max(outer * outer - dy * dy, 0));
            const right = Math.min(x + half, width);
            for (let column = Math.max(x - half, 0) | 0; column < right; column++) {
                const dx = column + 0.5 - x, at = row * width + column;
                if (dx * dx + dy * dy < solid) pixels[at] = colour;
                else pixels[at] = mix(pixels[at], colour, Math.max(coverageOf(radius, dx, dy), 0));
            }
        }
    }

    /* Fills a convex polygon, given as x, y, x, y and so on. The depth at pixel (x, y) is depth + x × perColumn + y ×
     * perRow. The greatest depth wins. */
    polygon(points, colour, depth, thickness, perColumn = 0, perRow = 0) {
        const {pixels, depths, undersides, width, cut} = this;
        let top = Infinity, bottom = -Infinity;
        for (let i = 1; i < points.length; i += 2) {
            top = Math.min(top, points[i]);
            bottom = Math.max(bottom, points[i]);
        }
        for (let y = Math.max(Math.ceil(top - 0.5), 0) + 0.5; y < bottom && y < this.height; y++) {
            let left = Infinity, right = -Infinity;
            for (let i = 0, j = points.length - 2; i < points.length; j = i, i += 2) {
                if (points[i + 1] <= y === points[j + 1] <= y) continue;
                const x = points[i] + (points[j] - points[i]) * (y - points[i + 1]) / (points[j + 1] - points[i + 1]);
                left = Math.min(left, x);
                right = Math.max(right, x);
            }
            for (let x = Math.max(Math.ceil(left - 0.5), 0) + 0.5; x < right && x < width; x++) {
                const at = (y | 0) * width + (x | 0), here = depth + x * perColumn + y * perRow;
                if (here > cut) continue;
                if (here - thickness > undersides[at]) undersides[at] = here - thickness;
                if (here < depths[at]) continue;
                depths[at] = here;
                pixels[at] = colour;
            }
        }
    }

    /* Draws an antialiased line, one pixel wide, except where a surface is higher than `top`. A line of zero length is
     * drawn as a dot. */
    line(x0, y0, x1, y1, colour, top = Infinity) {
        if (Math.abs(x1 - x0) >= Math.abs(y1 - y0))
            this.majorAxisLine(x0, y0, x1, y1, this.width, this.height, 1, this.width, colour, top);
        else
            this.majorAxisLine(y0, x0, y1, x1, this.height, this.width, this.width, 1, colour, top);
    }

    /* Wu's algorithm. "Along" is the line's major axis, and "across" is its minor axis. */
    majorAxisLine(along0, across0, along1, across1, alongSize, acrossSize, alongStride, acrossStride, colour, top) {
        if (Math.max(across0, across1) < 0 || Math.min(across0, across1) > acrossSize) return;
        const {pixels, depths} = this, slope = (across1 - across0) / (along1 - along0) || 0;
        const last = Math.min(Math.max(along0, along1), alongSize - 1);
        for (let along = Math.max(Math.floor(Math.min(along0, along1)), 0); along <= last; along++) {
            const across = across0 + (along + 0.5 - along0) * slope - 0.5;
            if (across < 0 || across >= acrossSize - 1) continue;
            const at = along * alongStride + (across | 0) * acrossStride, weight = (across % 1) * 256 | 0;
            if (depths[at] > top && depths[at + acrossStride] > top) continue;
            pixels[at] = mix(pixels[at], colour, 256 - weight);
            pixels[at + acrossStride] = mix(pixels[at + acrossStride], colour, weight);
        }
    }

    outline(points, colour, top = Infinity) {
        for (let i = 0, j = points.length - 2; i < points.length; j = i, i += 2)
            this.line(points[j], points[j + 1], points[i], points[i + 1], colour, top);
    }
}
