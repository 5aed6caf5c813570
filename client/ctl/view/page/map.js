/* The main picture: the level, moving obstacles, agents, goals, markers and the scale bar. */
/* global $, AgentOverlay, LevelCache, Bounds, Camera, Crowd, MM, Surface, counted, css, drawArea, fillShape,
   formatDistance, gridStep, groupsOf, isArea, levelOf, rgb, setText, shapeOutline */
/* exported GOAL_COLOUR, MapView, MOVING_EDGE, SENSOR_EDGE */
'use strict';

const MOVING = rgb(0x6b5a35), MOVING_EDGE = rgb(0xe0bd6f), SENSOR_EDGE = rgb(0xb98aff);
const GOAL_COLOUR = rgb(0xffffff), GOAL_MARK = 6, MAX_LABELLED_GOALS = 200;
const MAX_PIXELS = 2.6e6; /* a larger canvas is rendered at reduced resolution, to stay fast */
const RING_RADIUS = 14, MAX_RINGS = 40, PICK_TOLERANCE = 6; /* sizes in CSS pixels */
const RINGS_FROM_M = 1500; /* groups are ringed once the picture is this wide */

class MapView {
    constructor(upAxis) {
        this.canvas = $('map');
        this.context = this.canvas.getContext('2d', {alpha: false});
        this.upAxis = upAxis;
        this.camera = new Camera();
        this.isMirrored = false;
        this.cut = Infinity; /* nothing above this height is drawn */
        this.crowd = new Crowd();
        this.rings = [];
        this.showsGoals = true;
        this.walkable = null; /* the WalkableGround, while it is shown */
        this.pixelRatio = 1; /* surface pixels per CSS pixel */
        this.resize();
    }

    /* Both up axes are shown as right-handed, unless the picture is mirrored. */
    get isMirrored() { return this.camera.down > 0 !== (this.upAxis === 1); }
    set isMirrored(isMirrored) { this.camera.down = isMirrored !== (this.upAxis === 1) ? 1 : -1; }

    resize() {
        const {canvas, camera} = this;
        const cssWidth = Math.max(canvas.clientWidth, 1), cssHeight = Math.max(canvas.clientHeight, 1);
        const pixelRatio = Math.min(devicePixelRatio, Math.sqrt(MAX_PIXELS / (cssWidth * cssHeight)));
        const width = Math.ceil(cssWidth * pixelRatio), height = Math.ceil(cssHeight * pixelRatio);
        $('crosshair').style.top = `${canvas.offsetTop + cssHeight / 2}px`;
        if (this.surface && width === camera.width && height === camera.height) return;
        camera.scale *= pixelRatio / this.pixelRatio;
        this.pixelRatio = pixelRatio;
        canvas.width = camera.width = width;
        canvas.height = camera.height = height;
        this.surface = new Surface(width, height);
        this.levelCache = new LevelCache(width, height);
    }

    /* An obstacle under a floor is only outlined. Returns whether any was filled. */
    drawObstacles({motion}, seconds) {
        const {surface, camera, cut} = this;
        let hasFilled = false;
        for (let i = 0; i < motion.shape.length; i++) {
            const shape = shapeOutline(motion, i, camera, this.upAxis, seconds);
            if (!shape || shape.bottom > cut || motion.isSensor[i]) continue;
            if (isArea(motion, i, motion.areaLayers)) {
                drawArea(surface, shape);
                continue;
            }
            if (this.levelCache.undersideAt(motion.shapeX[i] * MM, motion.shapeY[i] * MM) < shape.top) {
                if (!hasFilled) surface.clearHeights(cut);
                hasFilled = true;
                fillShape(surface, shape, MOVING);
            }
            surface.outline(shape.points, MOVING_EDGE);
        }
        return hasFilled;
    }

    /* A sensor stops nobody and hides nothing, so it is only a dashed outline. It is drawn over the crowd. */
    markSensors({motion}, seconds) {
        const {context, pixelRatio} = this;
        context.save();
        Object.assign(context, {strokeStyle: css(SENSOR_EDGE), fillStyle: css(SENSOR_EDGE), lineWidth: 2 * pixelRatio});
        context.setLineDash([6 * pixelRatio, 4 * pixelRatio]);
        for (let i = 0; i < motion.shape.length; i++) {
            const shape = motion.isSensor[i] && shapeOutline(motion, i, this.camera, this.upAxis, seconds);
            if (!shape || shape.bottom > this.cut) continue;
            const {points} = shape;
            if (points.length === 2) context.fillRect(points[0], points[1], 1, 1);
            context.beginPath();
            for (let k = 0; k < points.length; k += 2) context.lineTo(points[k], points[k + 1]);
            context.closePath();
            context.stroke();
        }
        context.restore();
    }

    /* Draws the crowd at its current positions, and the obstacles at that many seconds into their frame. Returns false
     * if the level is only approximate and should be drawn again. */
    draw(colours, seconds, selection) {
        const {surface, camera, crowd, cut, levelCache} = this, {snapshot} = crowd, level = levelOf(snapshot);
        const content = {level, cut, areaLayers: snapshot.motion.areaLayers,
                         walkable: this.walkable && this.walkable.at(snapshot.index),
                         heightScale: colours.mode === 'height' ? colours.scale : null};
        const isFinal = levelCache.copyOnto(surface, content, camera, this.upAxis);
        const hasObstacles = this.drawObstacles(snapshot, seconds);
        const undersideAt = (x, y) => {
            const at = hasObstacles ? surface.indexAt(camera.screenX(x), camera.screenY(y)) : -1;
            return Math.max(levelCache.undersideAt(x, y), at < 0 ? -Infinity : surface.undersides[at]);
        };
        crowd.findVisibility(cut, hasObstacles || level && level.solids.length > 0 ? undersideAt : null, camera.scale);
        crowd.draw(surface, camera, colours.of(snapshot));
        this.context.putImageData(surface.image, 0, 0);
        this.markSensors(snapshot, seconds);
        if (this.showsGoals) this.markGoals();
        this.markGroups();
        if (selection) new AgentOverlay(this).draw(selection, crowd);
        this.showRuler();
        return isFinal;
    }

    ring(x, y, radius, colour, thickness) {
        const {context} = this;
        context.strokeStyle = colour;
        context.lineWidth = thickness * this.pixelRatio;
        context.beginPath();
        context.arc(x, y, radius, 0, 2 * Math.PI);
        context.stroke();
    }

    /* Returns the goals that reach into the picture, in pixels. Of several with one centre and radius, one is kept. */
    visibleGoals() {
        const {camera} = this, {goalId, goalX, goalY, goalUp, goalRadius} = this.crowd.snapshot.motion;
        const goals = new Map();
        for (let i = 0; i < goalId.length; i++) {
            if (goalUp[i] * MM > this.cut) continue;
            const x = camera.screenX(goalX[i] * MM), y = camera.screenY(goalY[i] * MM);
            const radius = Math.max(goalRadius[i] * MM * camera.scale, 0), key = [x, y, radius].map(Math.round).join();
            if (x < -radius || y < -radius || x > camera.width + radius || y > camera.height + radius) continue;
            if (!goals.has(key)) goals.set(key, {x, y, radius, ids: new Set()});
            goals.get(key).ids.add(goalId[i]);
        }
        return [...goals.values()];
    }

    /* Each goal is a diamond with its id, inside the circle of its radius. Very many goals are only dots. */
    markGoals() {
        const {context, pixelRatio} = this, goals = this.visibleGoals(), size = GOAL_MARK * pixelRatio;
        Object.assign(context, {fillStyle: css(GOAL_COLOUR), textAlign: 'left',
                                font: `${12 * pixelRatio}px system-ui`});
        if (goals.length > MAX_LABELLED_GOALS) {
            for (const {x, y} of goals) context.fillRect(x - size / 4, y - size / 4, size / 2, size / 2);
            return;
        }
        for (const {x, y, radius, ids} of goals) {
            if (radius > size) this.ring(x, y, radius, css(GOAL_COLOUR), 1);
            const diamond = new Path2D(`M${x - size} ${y}l${size} ${-size}l${size} ${size}l${-size} ${size}z`);
            const label = [...ids].slice(0, 3).join(', ') + (ids.size > 3 ? ', …' : '');
            Object.assign(context, {strokeStyle: '#000', lineWidth: 3 * pixelRatio, lineJoin: 'round'});
            context.stroke(diamond);
            context.fill(diamond);
            context.strokeText(label, x + 1.4 * size, y - size / 2);
            context.fillText(label, x + 1.4 * size, y - size / 2);
        }
    }

    /* Draws a ring around each group that is too small to see. Groups whose rings would overlap share one. */
    markGroups() {
        const {camera, context, pixelRatio} = this, radius = RING_RADIUS * pixelRatio;
        this.rings = [];
        if (camera.width / camera.scale < RINGS_FROM_M) return;
        for (const {count, bounds} of groupsOf(this.crowd.snapshot)) {
            if (bounds.span * camera.scale > radius) continue;
            const x = camera.screenX(bounds.x), y = camera.screenY(bounds.y);
            if (x < 0 || y < 0 || x > camera.width || y > camera.height) continue;
            const near = this.rings.find(ring => Math.hypot(ring.x - x, ring.y - y) < 2 * radius);
            if (near) Object.assign(near, {count: near.count + count, bounds: near.bounds.join(bounds)});
            else if (this.rings.length < MAX_RINGS) this.rings.push({x, y, count, bounds: new Bounds().join(bounds)});
        }
        Object.assign(context, {fillStyle: '#e4e9f0', textAlign: 'center', font: `${12 * pixelRatio}px system-ui`});
        for (const {x, y, count} of this.rings) {
            this.ring(x, y, radius, '#5cc8ff', 1.5);
            context.fillText(counted(count, 'agent'), x, y + 2.1 * radius);
        }
    }

    showRuler() {
        const {camera} = this, step = gridStep(camera), [second, up] = this.upAxis === 1 ? 'zy' : 'yz';
        $('scale-bar').style.width = `${step * camera.scale / this.pixelRatio}px`;
        setText($('scale-bar'), formatDistance(step));
        setText($('axes'), `x →   ${second} ${camera.down > 0 ? '↓' : '↑'}   ${up} up`);
    }

    /* These two take a position in surface pixels. */
    ringAt(x, y) { return this.rings.find(ring => Math.hypot(ring.x - x, ring.y - y) < RING_RADIUS * this.pixelRatio); }

    agentAt(x, y) {
        const {camera} = this;
        return this.crowd.pick(camera.groundX(x), camera.groundY(y), PICK_TOLERANCE * this.pixelRatio / camera.scale);
    }
}
