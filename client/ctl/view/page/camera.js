/* Converts between ground coordinates, in metres along the world's two horizontal axes, and the pixels of a surface. */
/* global clamp */
/* exported Bounds, Camera */
'use strict';

const MIN_SCALE = 2e-5, MAX_SCALE = 2e4, MIN_FIT_M = 0.1, FIT_FRACTION = 0.88;

class Bounds {
    constructor() {
        this.left = this.bottom = Infinity;
        this.right = this.top = -Infinity;
    }

    get isEmpty() { return this.left > this.right; }
    get x() { return (this.left + this.right) / 2; }
    get y() { return (this.bottom + this.top) / 2; }
    get span() { return Math.max(this.right - this.left, this.top - this.bottom); }

    add(x, y, radius = 0) {
        if (x - radius < this.left) this.left = x - radius;
        if (x + radius > this.right) this.right = x + radius;
        if (y - radius < this.bottom) this.bottom = y - radius;
        if (y + radius > this.top) this.top = y + radius;
        return this;
    }

    join(other) {
        return other.isEmpty ? this : this.add(other.left, other.bottom).add(other.right, other.top);
    }
}

class Camera {
    constructor() {
        this.x = this.y = 0;
        this.scale = 10; /* pixels per metre */
        this.down = -1;  /* 1 if ground y increases down the screen, else -1 */
        this.width = this.height = 1;
    }

    copy() { return Object.assign(new Camera(), this); }

    equals(other) { return Object.keys(this).every(key => this[key] === other[key]); }

    screenX(x) { return (x - this.x) * this.scale + this.width / 2; }
    screenY(y) { return (y - this.y) * this.scale * this.down + this.height / 2; }
    groundX(x) { return (x - this.width / 2) / this.scale + this.x; }
    groundY(y) { return (y - this.height / 2) / this.scale * this.down + this.y; }

    pan(right, down) {
        this.x += right / this.scale;
        this.y += down / this.scale * this.down;
    }

    /* Zooms about a pixel, so that the ground under that pixel stays in place. */
    zoom(factor, x = this.width / 2, y = this.height / 2) {
        this.pan(x - this.width / 2, y - this.height / 2);
        this.scale = clamp(this.scale * factor, MIN_SCALE, MAX_SCALE);
        this.pan(this.width / 2 - x, this.height / 2 - y);
    }

    fit(bounds) {
        if (bounds.isEmpty) return;
        const scaleX = this.width / Math.max(bounds.right - bounds.left, MIN_FIT_M);
        const scaleY = this.height / Math.max(bounds.top - bounds.bottom, MIN_FIT_M);
        this.x = bounds.x;
        this.y = bounds.y;
        this.scale = clamp(FIT_FRACTION * Math.min(scaleX, scaleY), MIN_SCALE, MAX_SCALE);
    }
}
