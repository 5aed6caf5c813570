/* Maps the ground, in metres along the world's two level axes, to the pixels of a surface. */
/* global clamp */
/* exported Bounds, Camera */
'use strict';

const FARTHEST_SCALE = 2e-5, NEAREST_SCALE = 2e4, LEAST_FITTED_M = 0.1, FITTED_SHARE = 0.88;

class Bounds {
    constructor() {
        this.left = this.bottom = Infinity;
        this.right = this.top = -Infinity;
    }

    get isEmpty() { return this.left > this.right; }
    get x() { return (this.left + this.right) / 2; }
    get y() { return (this.bottom + this.top) / 2; }
    get span() { return Math.max(this.right - this.left, this.top - this.bottom); }

    add(x, y, reach = 0) {
        if (x - reach < this.left) this.left = x - reach;
        if (x + reach > this.right) this.right = x + reach;
        if (y - reach < this.bottom) this.bottom = y - reach;
        if (y + reach > this.top) this.top = y + reach;
        return this;
    }

    join(other) {
        return other.isEmpty ? this : this.add(other.left, other.bottom).add(other.right, other.top);
    }
}

class Camera {
    constructor() {
        this.x = this.y = 0;
        this.scale = 10; /* pixels in a metre */
        this.down = -1;  /* 1 if the second axis runs down the screen */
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

    /* The ground under that pixel stays there. */
    zoom(factor, x = this.width / 2, y = this.height / 2) {
        this.pan(x - this.width / 2, y - this.height / 2);
        this.scale = clamp(this.scale * factor, FARTHEST_SCALE, NEAREST_SCALE);
        this.pan(this.width / 2 - x, this.height / 2 - y);
    }

    fit(bounds) {
        if (bounds.isEmpty) return;
        const across = this.width / Math.max(bounds.right - bounds.left, LEAST_FITTED_M);
        const along = this.height / Math.max(bounds.top - bounds.bottom, LEAST_FITTED_M);
        this.x = bounds.x;
        this.y = bounds.y;
        this.scale = clamp(FITTED_SHARE * Math.min(across, along), FARTHEST_SCALE, NEAREST_SCALE);
    }
}
