/* Draws the static geometry from above: planes, meshes, shapes and heightfields. The highest surface below the section
 * cut is visible. Without a cut, walls and outlines also show through roofs. */
/* global Bounds, Heightfield, MM, Surface, Terrain, boundingRadius, lightOn, mix, niceBelow, rgb, shapeOutline */
/* exported LevelCache, drawArea, fillShape, isArea, levelOf, gridStep */
'use strict';

const BACKGROUND = rgb(0x0e1116), GRID = rgb(0x1d232d), PLANE = rgb(0x151a21), BEHIND_PLANE = rgb(0x2c3440);
const SOLID = rgb(0x404a5a), SOLID_LIT = rgb(0x7c8aa0), SOLID_DARK = rgb(0x161b23), EDGE = rgb(0x9aa8bd);
const AREA_EDGE = rgb(0x8a7650);
const MIN_FLOOR_NORMAL_UP = 0.25; /* a surface whose unit normal has a smaller up component is a wall */
const WALL_TOLERANCE_M = 0.1; /* a wall whose top is this near to a floor shows through it */
const HEIGHT_TINT = 80;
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
    surface.polygon(points, colour, up - x * perColumn - y * perRow, 0, perColumn, perRow);
}

/* A shape that only gives the ground a cost is outlined, so that it hides nothing and does not look solid. */
const isArea = (shapes, i, areaLayers) => (shapes.shapeLayer[i] & ~areaLayers) === 0;
const drawArea = (surface, {points}) => surface.outline(points, AREA_EDGE);

/* Fills the part of a shape that is below the cut. */
function fillShape(surface, {points, top, bottom}, colour) {
    const shownTop = Math.min(top, surface.cut);
    surface.polygon(points, colour, shownTop, shownTop - bottom);
}

/* A piece of geometry that holds planes, meshes and shapes. */
class Solids {
    constructor(columns) {
        this.columns = columns;
        this.bounds = new Bounds();
        const {vertexX, vertexY, shapeX, shapeY} = columns;
        vertexX.forEach((x, i) => this.bounds.add(x * MM, vertexY[i] * MM));
        shapeX.forEach((x, i) => this.bounds.add(x * MM, shapeY[i] * MM, boundingRadius(columns, i)));
    }

    /* Outlines are appended to `edges`, to be drawn over every surface. */
    drawShapes(surface, camera, upAxis, areaLayers, edges) {
        const {columns} = this;
        for (let i = 0; i < columns.shape.length; i++) {
            const shape = shapeOutline(columns, i, camera, upAxis, 0);
            if (!shape || shape.bottom > surface.cut) continue;
            if (isArea(columns, i, areaLayers)) {
                edges.areas.push(shape);
                continue;
            }
            fillShape(surface, shape, SOLID);
            edges.outlines.push(shape);
        }
    }

    /* Steep triangles have little or no area from above, so their edges are appended to `walls` to be drawn as
     * lines, each with the height of its top. */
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
            if (Math.min(ups[i], ups[i + 1], ups[i + 2]) * MM > surface.cut) continue;

            const ux = xs[i + 1] - xs[i], uy = ys[i + 1] - ys[i], uz = ups[i + 1] - ups[i];
            const vx = xs[i + 2] - xs[i], vy = ys[i + 2] - ys[i], vz = ups[i + 2] - ups[i];
            const nx = uy * vz - uz * vy, ny = uz * vx - ux * vz, nz = ux * vy - uy * vx;
            if (nz * nz <= MIN_FLOOR_NORMAL_UP ** 2 * (nx * nx + ny * ny + nz * nz)) {
                const top = Math.max(ups[i], ups[i + 1], ups[i + 2]) * MM;
                walls.push(ax, ay, bx, by, top, bx, by, cx, cy, top, cx, cy, ax, ay, top);
            }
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
                            BEHIND_PLANE, surface.cut, Infinity);
            surface.line(...face, EDGE);
        }
    }
}

const DRAWN_PIECES = new WeakMap(), LEVELS = new WeakMap();

/* Two versions of a level share their pieces, so a piece is drawn once for each list of changes. */
function drawnPiece({piece, changes}) {
    if (!DRAWN_PIECES.has(piece)) DRAWN_PIECES.set(piece, new Map());
    const drawn = DRAWN_PIECES.get(piece);
    if (!drawn.has(changes)) drawn.set(changes, piece.heights ? new Heightfield(piece, changes) : new Solids(piece));
    return drawn.get(changes);
}

/* All the static geometry of a snapshot. It shares its heightfields with other frames, and patches them to draw. */
class Level {
    constructor({frame, parts}) {
        const drawn = parts.map(drawnPiece);
        this.frame = frame;
        this.solids = drawn.filter(piece => piece instanceof Solids);
        this.terrain = new Terrain(drawn.filter(piece => piece instanceof Heightfield));
        this.bounds = drawn.reduce((all, piece) => all.join(piece.bounds), new Bounds());
    }

    draw(surface, camera, upAxis, areaLayers) {
        const walls = [], edges = {outlines: [], areas: []};
        const tolerance = surface.cut === Infinity ? Infinity : WALL_TOLERANCE_M;
        for (const solids of this.solids) solids.drawFloorPlanes(surface, camera);
        for (const field of this.terrain.fields) field.seek(this.frame);
        this.terrain.draw(surface, camera);
        for (const solids of this.solids) {
            solids.drawTriangles(surface, camera, walls);
            solids.drawShapes(surface, camera, upAxis, areaLayers, edges);
        }
        for (const area of edges.areas) drawArea(surface, area);
        for (const solids of this.solids) solids.drawWallPlanes(surface, camera);
        for (let i = 0; i < walls.length; i += 5)
            surface.line(walls[i], walls[i + 1], walls[i + 2], walls[i + 3], EDGE, walls[i + 4] + tolerance);
        for (const {points, top} of edges.outlines) surface.outline(points, EDGE, top + tolerance);
    }
}

/* Returns null for a snapshot without static geometry. */
function levelOf({geometry}) {
    if (geometry && !LEVELS.has(geometry)) LEVELS.set(geometry, new Level(geometry));
    return geometry && LEVELS.get(geometry);
}

function tintByHeight({pixels, depths}, {colourAt}) {
    for (let at = 0; at < pixels.length; at++)
        if (Number.isFinite(depths[at])) pixels[at] = mix(pixels[at], colourAt(depths[at]), HEIGHT_TINT);
}

/* Caches the rendered `content`: a level, its area layers, its walkable ground, the cut and any colour scale of
 * heights. If that is slow to render, the cached image is scaled and shifted while the camera moves, and is rendered
 * again once the camera rests. */
class LevelCache {
    constructor(width, height) {
        this.surface = new Surface(width, height);
        this.content = this.camera = this.latestCamera = null;
        this.costMs = this.drawnAt = this.movedAt = 0;
    }

    redraw(content, camera, upAxis) {
        const {surface} = this, start = performance.now();
        surface.pixels.fill(BACKGROUND);
        surface.clearHeights(content.cut);
        drawGrid(surface, camera);
        if (content.level) content.level.draw(surface, camera, upAxis, content.areaLayers);
        if (content.heightScale) tintByHeight(surface, content.heightScale);
        if (content.walkable) content.walkable.draw(surface, camera);
        Object.assign(this, {content, camera: camera.copy(), drawnAt: performance.now()});
        this.costMs = this.drawnAt - start;
    }

    /* Returns the height below which something is overhead at that ground position. */
    undersideAt(x, y) {
        const at = this.surface.indexAt(this.camera.screenX(x), this.camera.screenY(y));
        return at < 0 ? -Infinity : this.surface.undersides[at];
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
