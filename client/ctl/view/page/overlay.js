/* Draws what belongs to the chosen agent over the picture: its trail, route, goal, impulses and desired velocity. */
/* global CM, MM, clamp */
/* exported AgentOverlay, OVERLAY_COLOURS */
'use strict';

const OVERLAY_COLOURS = {trail: '#d9c8ff', route: '#5ffbf1', desired: '#fff04d', impulse: '#ff9d2e'};
const MAX_DRAWN_IMPULSES = 200, BLAST_SHOWN_S = 2;
const MIN_ARROW = 26, MAX_ARROW = 140, ARROW_HEAD = 8; /* in CSS pixels */

class AgentOverlay {
    constructor({context, camera, pixelRatio}) { Object.assign(this, {context, camera, pixelRatio}); }

    pixelOf([x, y]) { return [this.camera.screenX(x), this.camera.screenY(y)]; }

    /* A dark casing keeps the line visible over a crowd of any colour. */
    stroke(path, colour, thickness) {
        for (const [strokeStyle, width] of [['#000c', thickness + 2.5], [colour, thickness]]) {
            Object.assign(this.context, {strokeStyle, lineWidth: width * this.pixelRatio, lineJoin: 'round'});
            this.context.stroke(path);
        }
    }

    /* Points within a pixel of the one before are left out, since a trail may have tens of thousands. */
    polyline(points, colour, thickness) {
        const path = new Path2D();
        let last = [Infinity, Infinity];
        for (const point of points) {
            const pixel = this.pixelOf(point);
            if (Math.abs(pixel[0] - last[0]) + Math.abs(pixel[1] - last[1]) < 1) continue;
            path.lineTo(...pixel);
            last = pixel;
        }
        this.stroke(path, colour, thickness);
    }

    /* The radius is in surface pixels. */
    circle(centre, radius, colour, thickness) {
        const path = new Path2D();
        path.arc(...this.pixelOf(centre), radius, 0, 2 * Math.PI);
        this.stroke(path, colour, thickness);
    }

    /* An arrow for a velocity is as long as a second's travel, within limits that keep it legible at any zoom. */
    arrow(from, [vx, vy], minLength, colour) {
        const {camera, pixelRatio} = this, speed = Math.hypot(vx, vy), head = ARROW_HEAD * pixelRatio;
        if (speed === 0) return;
        const length = Math.max(clamp(speed * camera.scale, MIN_ARROW * pixelRatio, MAX_ARROW * pixelRatio), minLength);
        const [x, y] = this.pixelOf(from), dx = vx / speed, dy = vy / speed * camera.down, path = new Path2D();
        const tipX = x + length * dx, tipY = y + length * dy;
        path.moveTo(x, y);
        path.lineTo(tipX, tipY);
        path.moveTo(tipX - head * (dx + dy / 2), tipY - head * (dy - dx / 2));
        path.lineTo(tipX, tipY);
        path.lineTo(tipX - head * (dx - dy / 2), tipY - head * (dy + dx / 2));
        this.stroke(path, colour, 2.5);
    }

    /* Each impulse so far is marked where it hit. The radius of a blast is shown if it is recent, or was the last. */
    drawImpulses(impulses, tick, seconds) {
        const {impulse: colour} = OVERLAY_COLOURS, count = impulses.countUntil(tick);
        const shown = impulses.list.slice(Math.max(count - MAX_DRAWN_IMPULSES, 0), count);
        const lastBlast = shown.filter(impulse => impulse.blast).pop();
        for (const impulse of shown) {
            const {x, y, vector, speedChange, blast} = impulse, perImpulse = speedChange / Math.hypot(...vector);
            if (blast && (impulse === lastBlast || seconds - impulse.seconds < BLAST_SHOWN_S)) {
                this.circle([blast.x, blast.y], blast.radius * this.camera.scale, colour, 2);
                this.circle([blast.x, blast.y], 1.5 * this.pixelRatio, colour, 3);
            }
            this.circle([x, y], 4 * this.pixelRatio, colour, 2);
            this.arrow([x, y], vector.map(part => part * perImpulse), 0, colour);
        }
    }

    drawOrder({order, route}, {goalX, goalY, goalRadius}, position) {
        const {route: colour} = OVERLAY_COLOURS, {camera, pixelRatio} = this;
        for (const i of order.goals) {
            const radius = Math.max(goalRadius[i] * MM * camera.scale, 11 * pixelRatio);
            this.circle([goalX[i] * MM, goalY[i] * MM], radius, colour, 2.5);
        }
        if (!route) return;
        this.polyline([position, ...route.corners], colour, 2.5);
        for (const corner of route.corners) this.circle(corner, 1.5 * pixelRatio, colour, 3);
    }

    draw(selection, crowd) {
        const {snapshot} = crowd, row = selection.indexIn(snapshot), inspection = selection.inspections.get(snapshot);
        const position = row < 0 ? null : [crowd.x[row], crowd.y[row]];
        const lines = selection.trail.linesUntil(snapshot.index);
        if (position && selection.trail.nearestPresent(snapshot.index) === snapshot.index)
            lines[lines.length - 1].push(position);
        for (const line of lines) this.polyline(line, OVERLAY_COLOURS.trail, 2.5);
        if (inspection && inspection.order) this.drawOrder(inspection, snapshot.motion, position);
        if (selection.impulses)
            this.drawImpulses(selection.impulses, snapshot.tick, selection.recording.seconds[snapshot.frame]);
        if (!position) return;

        const radius = snapshot.attributes.radius[row] * this.camera.scale + 5 * this.pixelRatio;
        if (inspection && inspection.desired) {
            const velocity = inspection.desired.map(part => part * CM);
            this.arrow(position, velocity, radius + 2 * ARROW_HEAD * this.pixelRatio, OVERLAY_COLOURS.desired);
        }
        this.circle(position, radius, '#fff', 2);
    }
}
