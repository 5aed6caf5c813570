/* The outlines of spheres, boxes and cylinders from above. Their turns and extents are in the world's axes. */
/* global MM, clamp */
/* exported shapeReach, traceShape */
'use strict';

const SPHERE = 1, BOX = 2;

const cross = ([ax, ay, az], [bx, by, bz]) => [ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx];

/* The quaternion may have any length. All zero is no turn. */
function turn(vector, [x, y, z, w]) {
    const twice = 2 / (x * x + y * y + z * z + w * w);
    if (!Number.isFinite(twice)) return vector;
    const once = cross([x, y, z], vector), again = cross([x, y, z], once);
    return vector.map((part, axis) => part + twice * (w * once[axis] + again[axis]));
}

function spinOver(spin, seconds) {
    const rate = Math.hypot(...spin), half = rate * seconds / 2;
    return [...spin.map(part => rate > 0 ? part / rate * Math.sin(half) : 0), Math.cos(half)];
}

/* Of [x, y] pairs. Gives x, y, x, y and so on. */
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

/* With enough corners to look round at that radius in pixels. */
function circle(radiusPixels) {
    const count = clamp(Math.ceil(5 * Math.sqrt(radiusPixels)), 6, 512);
    return Array.from({length: count}, (_, i) => 2 * Math.PI * i / count).map(a => [Math.cos(a), Math.sin(a)]);
}

/* Points in the shape's own axes whose hull is the shape or, for a sphere, its equator. */
function cornersOf(kind, half, upAxis, scale) {
    if (kind === BOX)
        return [0, 1, 2, 3, 4, 5, 6, 7].map(bits => half.map((part, axis) => bits >> axis & 1 ? part : -part));
    const ring = up => circle(half[0] * scale).map(
        ([x, y]) => upAxis === 2 ? [x * half[0], y * half[0], up] : [x * half[0], up, y * half[0]]);
    return kind === SPHERE ? ring(0) : [...ring(half[upAxis]), ...ring(-half[upAxis])];
}

const shapeReach = (shapes, i) => Math.hypot(shapes.halfX[i], shapes.halfY[i], shapes.halfZ[i]);

/* Gives a shape's outline in pixels and the height of its top, so many seconds into its frame. Null if it is
 * out of sight. */
function traceShape(shapes, i, camera, upAxis, seconds) {
    const x = camera.screenX(shapes.shapeX[i] * MM + shapes.driftX[i] * seconds);
    const y = camera.screenY(shapes.shapeY[i] * MM + shapes.driftY[i] * seconds);
    const {scale} = camera, kind = shapes.shape[i], height = shapes.shapeUp[i] * MM;
    const reach = 1.5 * shapeReach(shapes, i) * scale;
    if (x < -reach || y < -reach || x > camera.width + reach || y > camera.height + reach) return null;
    if (reach < 1.5) return {points: [x, y], top: height};

    const half = [shapes.halfX[i], shapes.halfY[i], shapes.halfZ[i]];
    const pose = [shapes.turnX[i], shapes.turnY[i], shapes.turnZ[i], shapes.turnW[i]];
    const spin = spinOver([shapes.spinX[i], shapes.spinY[i], shapes.spinZ[i]], seconds);
    const own = cornersOf(kind, half, upAxis, scale);
    const corners = kind === SPHERE ? own : own.map(corner => turn(turn(corner, pose), spin));
    return {
        points: convexHull(corners.map(at => [x + at[0] * scale, y + at[3 - upAxis] * scale * camera.down])),
        top: height + (kind === SPHERE ? half[0] : Math.max(...corners.map(at => at[upAxis]))),
    };
}
