/* The level from above. The highest surface shows, but walls and outlines show through roofs. */
/* global MM, Bounds, Surface, Terrain, lightOn, mix, niceBelow, rgb, shapeReach, traceShape */
/* exported Backdrop, levelOf, gridStep */
'use strict';

const VOID = rgb(0x0e1116), GRID = rgb(0x1d232d), PLANE = rgb(0x151a21), BEHIND_PLANE = rgb(0x2c3440);
const SOLID = rgb(0x404a5a), SOLID_LIT = rgb(0x7c8aa0), SOLID_DARK = rgb(0x161b23), EDGE = rgb(0x9aa8bd);
const STEEPEST_FLOOR = 0.25; /* the upward part of its normal */
const QUICK_MS = 8, REST_MS = 120;

/* In metres. It is also the length of the scale bar. */
const gridStep = camera => niceBelow(camera.width / 7 / camera.scale);

function drawGrid(surface, camera) {
    const step = gridStep(camera), spacing = step * camera.scale;
    const first = offset => (offset % spacing + spacing) % spacing;
    for (let x = first(camera.screenX(0)); x < surface.width; x += spacing)
        surface.line((x | 0) + 0.5, 0, (x | 0) + 0.5, surface.height, GRID);
    for (let y = first(camera.screenY(0)); y < surface.height; y += spacing)
        surface.line(0, (y | 0) + 0.5, surface.width, (y | 0) + 0.5, GRID);
}

/* Fills a polygon that lies in the plane through a point, given in pixels and its height. */
function fillSlope(surface, camera, points, colour, x, y, up, slopeX, slopeY) {
    const perColumn = slopeX / camera.scale, perRow = slopeY / camera.scale * camera.down;
    surface.polygon(points, colour, up - x * perColumn - y * perRow, perColumn, perRow);
}

class Level {
    constructor(columns) {
        this.columns = columns;
        this.terrain = new Terrain(columns);
        this.bounds = new Bounds().join(this.terrain.bounds);
        const {cornerX, cornerY, shapeX, shapeY} = columns;
        cornerX.forEach((x, i) => this.bounds.add(x * MM, cornerY[i] * MM));
        shapeX.forEach((x, i) => this.bounds.add(x * MM, shapeY[i] * MM, shapeReach(columns, i)));
    }

    draw(surface, camera, upAxis) {
        const {columns} = this, walls = [], outlines = [];
        this.drawFloorPlanes(surface, camera);
        this.terrain.draw(surface, camera);
        this.drawTriangles(surface, camera, walls);
        for (let i = 0; i < columns.shape.length; i++) {
            const shape = traceShape(columns, i, camera, upAxis, 0);
            if (!shape) continue;
            surface.polygon(shape.points, SOLID, shape.top);
            outlines.push(shape.points);
        }
        this.drawWallPlanes(surface, camera);
        for (let i = 0; i < walls.length; i += 4)
            surface.line(walls[i], walls[i + 1], walls[i + 2], walls[i + 3], EDGE);
        for (const points of outlines) surface.outline(points, EDGE);
    }

    /* Leaves the edges of steep ones, which have no area from above, in `walls`. */
    drawTriangles(surface, camera, walls) {
        const {cornerX: xs, cornerY: ys, cornerUp: ups} = this.columns, points = new Float64Array(6);
        for (let i = 0; i < xs.length; i += 3) {
            for (let corner = 0; corner < 3; corner++) {
                points[2 * corner] = camera.screenX(xs[i + corner] * MM);
                points[2 * corner + 1] = camera.screenY(ys[i + corner] * MM);
            }
            const ax = points[0], ay = points[1], bx = points[2], by = points[3], cx = points[4], cy = points[5];
            if (Math.max(ax, bx, cx) < 0 || Math.min(ax, bx, cx) > surface.width) continue;
            if (Math.max(ay, by, cy) < 0 || Math.min(ay, by, cy) > surface.height) continue;

            const ux = xs[i + 1] - xs[i], uy = ys[i + 1] - ys[i], uz = ups[i + 1] - ups[i];
            const vx = xs[i + 2] - xs[i], vy = ys[i + 2] - ys[i], vz = ups[i + 2] - ups[i];
            const nx = uy * vz - uz * vy, ny = uz * vx - ux * vz, nz = ux * vy - uy * vx;
            if (nz * nz <= STEEPEST_FLOOR ** 2 * (nx * nx + ny * ny + nz * nz))
                walls.push(ax, ay, bx, by, bx, by, cx, cy, cx, cy, ax, ay);
            if (nz === 0) continue;
            const light = lightOn(-nx / nz, -ny / nz);
            const colour = mix(SOLID, light < 0 ? SOLID_DARK : SOLID_LIT, Math.abs(light) * 200 | 0);
            fillSlope(surface, camera, points, colour, ax, ay, ups[i] * MM, -nx / nz, -ny / nz);
        }
    }

    planes(camera) {
        const {planeX, planeY, planeUp, normalX, normalY, normalUp} = this.columns;
        return Array.from(planeX, (x, i) => ({x: camera.screenX(x * MM), y: camera.screenY(planeY[i] * MM),
                                              up: planeUp[i] * MM, normal: [normalX[i], normalY[i], normalUp[i]]}));
    }

    /* A floor hides what is sunk into it. A ceiling would hide everything, and is left out. */
    drawFloorPlanes(surface, camera) {
        const all = [0, 0, surface.width, 0, surface.width, surface.height, 0, surface.height];
        const floors = this.planes(camera).filter(({normal}) => normal[2] > STEEPEST_FLOOR);
        for (const {x, y, up, normal: [nx, ny, nz]} of floors)
            fillSlope(surface, camera, all, PLANE, x, y, up - MM, -nx / nz, -ny / nz);
        if (floors.length > 0) drawGrid(surface, camera);
    }

    drawWallPlanes(surface, camera) {
        for (const {x, y, normal} of this.planes(camera)) {
            if (Math.abs(normal[2]) > STEEPEST_FLOOR) continue;
            const far = (Math.hypot(x, y) + surface.width + surface.height) / Math.hypot(normal[0], normal[1]);
            const outX = normal[0] * far, outY = normal[1] * far * camera.down;
            const face = [x - outY, y + outX, x + outY, y - outX];
            surface.polygon([...face, face[2] - outX, face[3] - outY, face[0] - outX, face[1] - outY],
                            BEHIND_PLANE, Infinity);
            surface.line(...face, EDGE);
        }
    }
}

const LEVELS = new WeakMap();

function levelOf(still) {
    if (still.level && !LEVELS.has(still.level)) LEVELS.set(still.level, new Level(still.level));
    return still.level && LEVELS.get(still.level);
}

/* Keeps the drawn level. While the camera moves over one that is slow to draw, the old drawing is stretched. */
class Backdrop {
    constructor(width, height) {
        this.surface = new Surface(width, height, true);
        this.level = this.camera = this.latestCamera = null;
        this.costMs = this.drawnAt = this.movedAt = 0;
    }

    redraw(level, camera, upAxis) {
        const {surface} = this, start = performance.now();
        surface.pixels.fill(VOID);
        surface.depths.fill(-Infinity);
        drawGrid(surface, camera);
        if (level) level.draw(surface, camera, upAxis);
        Object.assign(this, {level, camera: camera.copy(), drawnAt: performance.now()});
        this.costMs = this.drawnAt - start;
    }

    stretchOnto({pixels, width, height}, camera) {
        const old = this.surface.pixels, inside = (place, size) => place >= 0 && place < size ? place | 0 : -1;
        const columns = new Int32Array(width).map((_, x) =>
            inside(this.camera.screenX(camera.groundX(x + 0.5)), width));
        for (let y = 0; y < height; y++) {
            const row = inside(this.camera.screenY(camera.groundY(y + 0.5)), height);
            for (let x = 0; x < width; x++)
                pixels[y * width + x] = row < 0 || columns[x] < 0 ? VOID : old[row * width + columns[x]];
        }
    }

    /* Gives whether the drawing is exact. If not, call again soon. */
    copyOnto(surface, level, camera, upAxis) {
        const now = performance.now();
        if (!this.latestCamera || !camera.equals(this.latestCamera))
            Object.assign(this, {latestCamera: camera.copy(), movedAt: now});
        const isDue = this.costMs < QUICK_MS || now - this.movedAt > REST_MS || now - this.drawnAt > 12 * this.costMs;
        if (!this.camera || level !== this.level || isDue && !camera.equals(this.camera))
            this.redraw(level, camera, upAxis);
        const isExact = camera.equals(this.camera);
        if (isExact) surface.pixels.set(this.surface.pixels);
        else this.stretchOnto(surface, camera);
        return isExact;
    }
}
