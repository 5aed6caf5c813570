/* The control of the section cut, which hides everything above a height so that a lower storey can be seen. */
/* global $, MM, clamp, niceAbove, rounded, setText */
/* exported CutControl */
'use strict';

const CUT_HEADROOM_M = 3, MIN_CUT_STEP_M = 0.5, MAX_CUT_STEPS = 200;

class CutControl {
    /* The slider covers the heights at which agents stand. Its last position turns the cut off. */
    constructor({lowestUp, highestUp}) {
        this.step = niceAbove(Math.max((highestUp - lowestUp) * MM / MAX_CUT_STEPS, MIN_CUT_STEP_M));
        this.min = (Math.round(lowestUp * MM / this.step) + 1) * this.step;
        this.max = (Math.ceil((highestUp * MM + CUT_HEADROOM_M) / this.step) + 1) * this.step;
        Object.assign($('cut'), {min: this.min, max: this.max, step: this.step});
        this.set(Infinity);
    }

    /* The setting is a height in metres, Infinity for no cut, or 'agent' for the chosen agent's storey. */
    set(setting) {
        this.setting = setting;
        $('cut-at-agent').setAttribute('aria-pressed', setting === 'agent');
        this.show(setting === 'agent' ? Infinity : setting);
    }

    slideTo(height) { this.set(height >= this.max ? Infinity : Math.max(height, this.min)); }

    move(steps) { this.slideTo(Math.min(this.height, this.max) + steps * this.step); }

    /* Cuts through the agent's upper half, and so below any ceiling that it fits under. The cut moves only when it
     * leaves that half, so that the level is not drawn again for every step on a slope. */
    track({motion, attributes}, index, unitsPerMetre) {
        const feet = motion.up[index] * MM, tallness = attributes.heightUnits[index] / unitsPerMetre;
        const half = Math.max(tallness / 2 || 0, attributes.radius[index]);
        const isStillInside = this.height >= feet + half && this.height <= feet + 2 * half;
        if (this.setting === 'agent' && !isStillInside) this.show(feet + 1.5 * half);
    }

    show(height) {
        const text = height === Infinity ? 'off' : `${rounded(height, 4)} m`;
        this.height = height;
        $('cut').value = clamp(height, this.min, this.max);
        $('cut').setAttribute('aria-valuetext', text);
        setText($('cut-height'), text);
    }
}
