/* Silhouettes of spheres, boxes and cylinders from above. Their rotations and extents are in the world's axes. */
/* global MM, clamp */
/* exported boundingRadius, shapeOutline */
'use strict';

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

/* Returns a shape's outline in pixels and the heights of its top and bottom, at that many seconds into its frame.
 * Returns null if the shape is off screen. */
function shapeOutline(shapes, i, camera, upAxis, seconds) {
    const x = camera.screenX(shapes.shapeX[i] * MM + shapes.shapeVx[i] * seconds);
    const y = camera.screenY(shapes.shapeY[i] * MM + shapes.shapeVy[i] * seconds);
    const {scale} = camera, kind = shapes.shape[i], height = shapes.shapeUp[i] * MM;
    const reach = 1.5 * boundingRadius(shapes, i) * scale;
    if (x < -reach || y < -reach || x > camera.width + reach || y > camera.height + reach) return null;
    if (reach < 1.5) return {points: [x, y], top: height, bottom: height};

    const half = [shapes.halfX[i], shapes.halfY[i], shapes.halfZ[i]];
    const rotation = [shapes.rotationX[i], shapes.rotationY[i], shapes.rotationZ[i], shapes.rotationW[i]];
    const spin = integrateRotation([shapes.angularX[i], shapes.angularY[i], shapes.angularZ[i]], seconds);
    const local = localVertices(kind, half, upAxis, scale);
    const vertices = kind === SPHERE ? local : local.map(vertex => rotate(rotate(vertex, rotation), spin));
    const rise = kind === SPHERE ? half[0] : Math.max(...vertices.map(at => at[upAxis]));
    return {
        points: convexHull(vertices.map(at => [x + at[0] * scale, y + at[3 - upAxis] * scale * camera.down])),
        top: height + rise, bottom: height - rise,
    };
}
