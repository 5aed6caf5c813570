/* The picture: level, moving obstacles, agents and marks, with its scale bar. */
/* global $, Backdrop, Bounds, Camera, Crowd, Surface, counted, distanceWords, gridStep, groupsOf, levelOf, rgb,
   setText, traceShape */
/* exported Stage, MOVING_EDGE */
'use strict';

const MOVING = rgb(0x6b5a35), MOVING_EDGE = rgb(0xe0bd6f);
const MOST_PIXELS = 2.6e6; /* beyond which a dense screen gets a softer picture rather than a slower one */
const RING_RADIUS = 14, MOST_RINGS = 40, PICK_SLACK = 6; /* sizes in CSS pixels */
const RINGS_FROM_M = 1500; /* across the picture */

class Stage {
    constructor(upAxis) {
        this.canvas = $('stage');
        this.context = this.canvas.getContext('2d', {alpha: false});
        this.upAxis = upAxis;
        this.camera = new Camera();
        this.camera.down = upAxis === 1 ? 1 : -1; /* right-handed either way */
        this.crowd = new Crowd();
        this.rings = [];
        this.density = 1; /* the surface's pixels in a CSS pixel */
        this.resize();
    }

    resize() {
        const {canvas, camera} = this;
        const cssWidth = Math.max(canvas.clientWidth, 1), cssHeight = Math.max(canvas.clientHeight, 1);
        const density = Math.min(devicePixelRatio, Math.sqrt(MOST_PIXELS / (cssWidth * cssHeight)));
        const width = Math.ceil(cssWidth * density), height = Math.ceil(cssHeight * density);
        if (this.surface && width === camera.width && height === camera.height) return;
        camera.scale *= density / this.density;
        this.density = density;
        canvas.width = camera.width = width;
        canvas.height = camera.height = height;
        this.surface = new Surface(width, height, false);
        this.backdrop = new Backdrop(width, height);
    }

    /* Draws the crowd as last placed, and obstacles so many seconds into their frame. Gives whether the picture
     * is final. */
    draw(colours, seconds, selected) {
        const {surface, camera, upAxis, crowd} = this, {still} = crowd;
        const isFinal = this.backdrop.copyOnto(surface, levelOf(still), camera, upAxis);
        for (let i = 0; i < still.motion.shape.length; i++) {
            const shape = traceShape(still.motion, i, camera, upAxis, seconds);
            if (!shape) continue;
            surface.polygon(shape.points, MOVING);
            surface.outline(shape.points, MOVING_EDGE);
        }
        crowd.draw(surface, camera, colours.of(still));
        this.context.putImageData(surface.image, 0, 0);
        this.markGroups();
        if (selected >= 0) this.markAgent(selected);
        this.showRuler();
        return isFinal;
    }

    ring(x, y, radius, colour, thickness) {
        const {context} = this;
        context.strokeStyle = colour;
        context.lineWidth = thickness * this.density;
        context.beginPath();
        context.arc(x, y, radius, 0, 2 * Math.PI);
        context.stroke();
    }

    markAgent(index) {
        const {camera, crowd} = this, x = camera.screenX(crowd.x[index]), y = camera.screenY(crowd.y[index]);
        const radius = crowd.still.roster.radius[index] * camera.scale + 5 * this.density;
        this.ring(x, y, radius, '#000', 5);
        this.ring(x, y, radius, '#fff', 2);
    }

    /* Rings each group that is too small to see. Groups that would share a ring do. */
    markGroups() {
        const {camera, context, density} = this, radius = RING_RADIUS * density;
        this.rings = [];
        if (camera.width / camera.scale < RINGS_FROM_M) return;
        for (const {count, bounds} of groupsOf(this.crowd.still)) {
            if (bounds.span * camera.scale > radius) continue;
            const x = camera.screenX(bounds.x), y = camera.screenY(bounds.y);
            if (x < 0 || y < 0 || x > camera.width || y > camera.height) continue;
            const near = this.rings.find(ring => Math.hypot(ring.x - x, ring.y - y) < 2 * radius);
            if (near) Object.assign(near, {count: near.count + count, bounds: near.bounds.join(bounds)});
            else if (this.rings.length < MOST_RINGS) this.rings.push({x, y, count, bounds: new Bounds().join(bounds)});
        }
        Object.assign(context, {fillStyle: '#e4e9f0', textAlign: 'center', font: `${12 * density}px system-ui`});
        for (const {x, y, count} of this.rings) {
            this.ring(x, y, radius, '#5cc8ff', 1.5);
            context.fillText(counted(count, 'agent'), x, y + 2.1 * radius);
        }
    }

    showRuler() {
        const {camera} = this, step = gridStep(camera), [second, up] = this.upAxis === 1 ? 'zy' : 'yz';
        $('scale-bar').style.width = `${step * camera.scale / this.density}px`;
        setText($('scale-bar'), distanceWords(step));
        setText($('axes'), `x →   ${second} ${camera.down > 0 ? '↓' : '↑'}   ${up} up`);
    }

    /* These two take a place in the surface's pixels. */
    ringAt(x, y) { return this.rings.find(ring => Math.hypot(ring.x - x, ring.y - y) < RING_RADIUS * this.density); }

    agentAt(x, y) {
        const {camera} = this;
        return this.crowd.pick(camera.groundX(x), camera.groundY(y), PICK_SLACK * this.density / camera.scale);
    }
}
