/* Draws the level from above: planes, meshes, static shapes and heightfields. The highest surface is visible, except
 * that walls and outlines also show through roofs. */
/* global Bounds, MM, Surface, clamp, mix, niceAbove, niceBelow, rgb */
/* exported LevelCache, drawArea, isArea, levelOf, gridStep, shapeOutline */
'use strict';

const BACKGROUND = rgb(0x0e1116), GRID = rgb(0x1d232d), PLANE = rgb(0x151a21), BEHIND_PLANE = rgb(0x2c3440);
const SOLID = rgb(0x404a5a), SOLID_LIT = rgb(0x7c8aa0), SOLID_DARK = rgb(0x161b23), EDGE = rgb(0x9aa8bd);
const AREA_EDGE = rgb(0x8a7650);
const MIN_FLOOR_NORMAL_UP = 0.25; /* a surface whose unit normal has a smaller up component is a wall */
const FAST_RENDER_MS = 8, REST_MS = 120;

/* Returns the grid spacing in metres, which is also the length of the scale bar. */
const gridStep = camera => niceBelow(camera.width / 7 / camera.scale);

function drawGrid(surface, camera) {
    const step = gridStep(camera), spacing = step * camera.scale;
    const first = offset => (offset % spacing + spacing) % spacing;
    for (let x = first(camera.screenX(0)); x < surface.width; x += spacing)
        surface.line((x | 0) + 0.5, 0, (x | 0) + 0.5, surface.height, GRID);
    for (let y = first(camera.screenY(0)); y < surface.height; y += spacing)
        surface.line(0, (y | 0) + 0.5, surface.width, (y | 0) + 0.5, GRID);
}

/* Fills a polygon on a sloping plane. The plane passes through pixel (x, y) at height `up`. */
function fillSlope(surface, camera, points, colour, x, y, up, slopeX, slopeY) {
    const perColumn = slopeX / camera.scale, perRow = slopeY / camera.scale * camera.down;
    surface.polygon(points, colour, up - x * perColumn - y * perRow, perColumn, perRow);
}

/* A shape that only gives the ground a cost is outlined, so that it hides nothing and does not look solid. */
const isArea = (shapes, i, areaLayers) => (shapes.shapeLayer[i] & ~areaLayers) === 0;
const drawArea = (surface, {points}) => surface.outline(points, AREA_EDGE);

class Level {
    constructor(columns) {
        this.columns = columns;
        this.terrain = new Terrain(columns);
        this.bounds = new Bounds().join(this.terrain.bounds);
        const {vertexX, vertexY, shapeX, shapeY} = columns;
        vertexX.forEach((x, i) => this.bounds.add(x * MM, vertexY[i] * MM));
        shapeX.forEach((x, i) => this.bounds.add(x * MM, shapeY[i] * MM, boundingRadius(columns, i)));
    }

    draw(surface, camera, upAxis, areaLayers) {
        const {columns} = this, walls = [], outlines = [], areas = [];
        this.drawFloorPlanes(surface, camera);
        this.terrain.draw(surface, camera);
        this.drawTriangles(surface, camera, walls);
        for (let i = 0; i < columns.shape.length; i++) {
            const shape = shapeOutline(columns, i, camera, upAxis, 0);
            if (!shape) continue;
            if (isArea(columns, i, areaLayers)) {
                areas.push(shape);
                continue;
            }
            surface.polygon(shape.points, SOLID, shape.top);
            outlines.push(shape.points);
        }
        for (const area of areas) drawArea(surface, area);
        this.drawWallPlanes(surface, camera);
        for (let i = 0; i < walls.length; i += 4)
            surface.line(walls[i], walls[i + 1], walls[i + 2], walls[i + 3], EDGE);
        for (const points of outlines) surface.outline(points, EDGE);
    }

    /* Steep triangles have little or no area from above, so their edges are appended to `walls` to be drawn as
     * lines. */
    drawTriangles(surface, camera, walls) {
        const {vertexX: xs, vertexY: ys, vertexUp: ups} = this.columns, points = new Float64Array(6);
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
            if (nz * nz <= MIN_FLOOR_NORMAL_UP ** 2 * (nx * nx + ny * ny + nz * nz))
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

    /* A floor hides whatever is below it. Ceilings are not drawn, since they would hide everything. */
    drawFloorPlanes(surface, camera) {
        const all = [0, 0, surface.width, 0, surface.width, surface.height, 0, surface.height];
        const floors = this.planes(camera).filter(({normal}) => normal[2] > MIN_FLOOR_NORMAL_UP);
        for (const {x, y, up, normal: [nx, ny, nz]} of floors)
            fillSlope(surface, camera, all, PLANE, x, y, up - MM, -nx / nz, -ny / nz);
        if (floors.length > 0) drawGrid(surface, camera);
    }

    drawWallPlanes(surface, camera) {
        for (const {x, y, normal} of this.planes(camera)) {
            if (Math.abs(normal[2]) > MIN_FLOOR_NORMAL_UP) continue;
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

function levelOf(snapshot) {
    if (snapshot.level && !LEVELS.has(snapshot.level)) LEVELS.set(snapshot.level, new Level(snapshot.level));
    return snapshot.level && LEVELS.get(snapshot.level);
}

/* Caches the rendered `content`: a level, its area layers and its walkable ground. If that is slow to render, the
 * cached image is scaled and shifted while the camera moves, and is rendered again once the camera rests. */
class LevelCache {
    constructor(width, height) {
        this.surface = new Surface(width, height, true);
        this.content = this.camera = this.latestCamera = null;
        this.costMs = this.drawnAt = this.movedAt = 0;
    }

    redraw(content, camera, upAxis) {
        const {surface} = this, start = performance.now();
        surface.pixels.fill(BACKGROUND);
        surface.depths.fill(-Infinity);
        drawGrid(surface, camera);
        if (content.level) content.level.draw(surface, camera, upAxis, content.areaLayers);
        if (content.walkable) content.walkable.draw(surface, camera);
        Object.assign(this, {content, camera: camera.copy(), drawnAt: performance.now()});
        this.costMs = this.drawnAt - start;
    }

    stretchOnto({pixels, width, height}, camera) {
        const old = this.surface.pixels;
        const inside = (position, size) => position >= 0 && position < size ? position | 0 : -1;
        const columns = new Int32Array(width).map((_, x) =>
            inside(this.camera.screenX(camera.groundX(x + 0.5)), width));
        for (let y = 0; y < height; y++) {
            const row = inside(this.camera.screenY(camera.groundY(y + 0.5)), height);
            for (let x = 0; x < width; x++)
                pixels[y * width + x] = row < 0 || columns[x] < 0 ? BACKGROUND : old[row * width + columns[x]];
        }
    }

    /* Returns whether the image is exact. If it is not, the caller should draw again soon. */
    copyOnto(surface, content, camera, upAxis) {
        const now = performance.now();
        if (!this.latestCamera || !camera.equals(this.latestCamera))
            Object.assign(this, {latestCamera: camera.copy(), movedAt: now});
        const isDue = this.costMs < FAST_RENDER_MS || now - this.movedAt > REST_MS ||
                      now - this.drawnAt > 12 * this.costMs;
        const isSame = this.content && Object.keys(content).every(key => content[key] === this.content[key]);
        if (!isSame || isDue && !camera.equals(this.camera)) this.redraw(content, camera, upAxis);
        const isExact = camera.equals(this.camera);
        if (isExact) surface.pixels.set(this.surface.pixels);
        else this.stretchOnto(surface, camera);
        return isExact;
    }
}

/* ---- Silhouettes of spheres, boxes and cylinders from above. Their rotations and extents are in the world's axes. */

const SPHERE = 1, BOX = 2;

const cross = ([ax, ay, az], [bx, by, bz]) => [ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx];

/* The quaternion need not be normalised. A zero quaternion means no rotation. */
function rotate(vector, [x, y, z, w]) {
    const scale = 2 / (x * x + y * y + z * z + w * w);
    if (!Number.isFinite(scale)) return vector;
    const qv = cross([x, y, z], vector), qqv = cross([x, y, z], qv);
    return vector.map((part, axis) => part + scale * (w * qv[axis] + qqv[axis]));
}

/* Returns the quaternion that results from turning at an angular velocity for that many seconds. */
function integrateRotation(spin, seconds) {
    const rate = Math.hypot(...spin), half = rate * seconds / 2;
    return [...spin.map(part => rate > 0 ? part / rate * Math.sin(half) : 0), Math.cos(half)];
}

/* Andrew's monotone chain. Takes [x, y] pairs, and returns a flat array of x, y, x, y and so on. */
function convexHull(points) {
    const side = ordered => {
        const kept = [];
        for (const [x, y] of ordered) {
            while (kept.length >= 2) {
                const [ax, ay] = kept[kept.length - 2], [bx, by] = kept[kept.length - 1];
                if ((bx - ax) * (y - ay) > (by - ay) * (x - ax)) break;
                kept.pop();
            }
            kept.push([x, y]);
        }
        return kept.slice(0, -1);
    };
    points.sort((a, b) => a[0] - b[0] || a[1] - b[1]);
    return [...side(points), ...side(points.reverse())].flat();
}

/* Returns a unit circle with enough vertices to look round at that radius in pixels. */
function circle(radiusPixels) {
    const count = clamp(Math.ceil(5 * Math.sqrt(radiusPixels)), 6, 512);
    return Array.from({length: count}, (_, i) => 2 * Math.PI * i / count).map(a => [Math.cos(a), Math.sin(a)]);
}

/* Returns points in local coordinates whose convex hull is the shape, or for a sphere its equator. */
function localVertices(kind, half, upAxis, scale) {
    if (kind === BOX)
        return [0, 1, 2, 3, 4, 5, 6, 7].map(bits => half.map((part, axis) => bits >> axis & 1 ? part : -part));
    const ring = up => circle(half[0] * scale).map(
        ([x, y]) => upAxis === 2 ? [x * half[0], y * half[0], up] : [x * half[0], up, y * half[0]]);
    return kind === SPHERE ? ring(0) : [...ring(half[upAxis]), ...ring(-half[upAxis])];
}

const boundingRadius = (shapes, i) => Math.hypot(shapes.halfX[i], shapes.halfY[i], shapes.halfZ[i]);

/* Returns a shape's outline in pixels and the height of its top, at that many seconds into its frame. Returns null if
 * the shape is off screen. */
function shapeOutline(shapes, i, camera, upAxis, seconds) {
    const x = camera.screenX(shapes.shapeX[i] * MM + shapes.shapeVx[i] * seconds);
    const y = camera.screenY(shapes.shapeY[i] * MM + shapes.shapeVy[i] * seconds);
    const {scale} = camera, kind = shapes.shape[i], height = shapes.shapeUp[i] * MM;
    const reach = 1.5 * boundingRadius(shapes, i) * scale;
    if (x < -reach || y < -reach || x > camera.width + reach || y > camera.height + reach) return null;
    if (reach < 1.5) return {points: [x, y], top: height};

    const half = [shapes.halfX[i], shapes.halfY[i], shapes.halfZ[i]];
    const rotation = [shapes.rotationX[i], shapes.rotationY[i], shapes.rotationZ[i], shapes.rotationW[i]];
    const spin = integrateRotation([shapes.angularX[i], shapes.angularY[i], shapes.angularZ[i]], seconds);
    const local = localVertices(kind, half, upAxis, scale);
    const vertices = kind === SPHERE ? local : local.map(vertex => rotate(rotate(vertex, rotation), spin));
    return {
        points: convexHull(vertices.map(at => [x + at[0] * scale, y + at[3 - upAxis] * scale * camera.down])),
        top: height + (kind === SPHERE ? half[0] : Math.max(...vertices.map(at => at[upAxis]))),
    };
}

/* ---- Heightfields, drawn as shaded relief: tinted by height, lit from one side, and with contour lines. */

const LOWLAND = rgb(0x1b2a26), HIGHLAND = rgb(0x4b4d3c), SHADOW = rgb(0x05070a), SUNLIGHT = rgb(0x8d9488);
const TINTS = 64, LIGHTS = 128, CONTOURS = 14;

const RELIEF = Int32Array.from({length: TINTS * LIGHTS}, (_, i) => {
    const tint = mix(LOWLAND, HIGHLAND, Math.floor(i / LIGHTS) * 256 / TINTS), light = 2 * (i % LIGHTS) / LIGHTS - 1;
    return mix(tint, light < 0 ? SHADOW : SUNLIGHT, Math.round(Math.abs(light) * (light < 0 ? 200 : 110)));
});

/* Returns the lighting of ground with that gradient, from -1 for shadow to 1 for full light. */
const lightOn = (slopeX, slopeY) => clamp((slopeX - slopeY) / Math.hypot(0.6, slopeX, slopeY) * 0.7, -1, 1);

class Heightfield {
    constructor(level, i, firstSample) {
        this.columns = level.terrainColumns[i];
        this.rows = level.terrainRows[i];
        this.x = level.terrainX[i];
        this.y = level.terrainY[i];
        this.spacingX = level.terrainSpacingX[i];
        this.spacingY = level.terrainSpacingY[i];
        this.interpolate = level.terrainIsFlipped[i] ? interpolateFlipped : interpolate;
        const end = firstSample + this.columns * this.rows;
        this.heights = level.sampleUp.subarray(firstSample, end);
        this.holes = level.sampleHole.subarray(firstSample, end);
        this.lights = new Uint8Array(this.heights.length).map((_, at) => this.lightAt(at));
        this.bounds = new Bounds().add(this.x, this.y).add(this.x + this.spacingX * (this.columns - 1),
                                                           this.y + this.spacingY * (this.rows - 1));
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
    constructor(level) {
        this.fields = [];
        this.bounds = new Bounds();
        for (let i = 0, sample = 0; i < level.terrainRows.length; i++) {
            this.fields.push(new Heightfield(level, i, sample));
            this.bounds.join(this.fields[i].bounds);
            sample += this.fields[i].heights.length;
        }
        this.lowest = level.sampleUp.reduce((min, up) => Math.min(min, up), Infinity);
        this.range = level.sampleUp.reduce((max, up) => Math.max(max, up - this.lowest), 1000);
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
            if (holes[cell] || up * MM < depths[at]) continue;
            const light = field.interpolate(lights, cell, columns, across - column, v) | 0;
            const colour = RELIEF[((up - lowest) * perTint | 0) * LIGHTS + light];
            depths[at] = up * MM;
            pixels[at] = isContour ? mix(colour, SUNLIGHT, 28) : colour;
        }
    }
}
