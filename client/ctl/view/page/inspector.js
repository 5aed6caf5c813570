/* The state of the chosen agent, in the world's own units and axes. It is known by its id, so it stays chosen
 * while others come and go. */
/* global $, MM, element, grouped, indexOfId, rounded, row */
/* exported Inspector */
'use strict';

const AGENT_FLAGS = ['kinematic', 'flying', 'disabled', 'own floor', 'ghost'];
const RESULT_FLAGS = ['grounded', 'on steep ground', 'touched an agent', 'touched a wall', 'crushed', 'overcrowded',
                      'rejected'];

const flagNames = (flags, names) => names.filter((_, bit) => flags >> bit & 1).join(', ') || 'none';

class Inspector {
    constructor(reel) {
        this.reel = reel;
        this.id = null;
        this.shown = {};
    }

    indexIn(still) { return this.id === null ? -1 : indexOfId(still.roster, this.id); }

    /* From the page's steps of so many metres, with no more decimals than those steps have. */
    inUnits(steps, metres) {
        const step = metres * this.reel.contents.unitsPerMetre;
        return (steps * step).toFixed(Math.max(Math.ceil(-Math.log10(step) - 1e-6), 0));
    }

    vector(x, y, up, metres) {
        const parts = this.reel.contents.upAxis === 1 ? [x, up, y] : [x, y, up];
        return parts.map(part => this.inUnits(part, metres)).join(', ');
    }

    describe({tick, roster, motion, detail}, i) {
        const {unitsPerMetre} = this.reel.contents, unit = unitsPerMetre === 1 ? 'm' : 'units';
        const {vx, vy, vUp} = motion, size = units => `${rounded(units, 6)} ${unit}`;
        const desired = detail.wantX.length === 0 ? 'not recorded'
            : `${this.vector(detail.wantX[i], detail.wantY[i], detail.wantUp[i], 0.01)} ${unit}/s`;
        return [
            ['Tick', grouped(tick)],
            ['Position', `${this.vector(motion.x[i], motion.y[i], detail.up[i], MM)} ${unit}`],
            ['Velocity', `${this.vector(vx[i], vy[i], vUp[i], 0.01)} ${unit}/s`],
            ['Desired', desired],
            ['Speed', `${this.inUnits(Math.hypot(vx[i], vy[i], vUp[i]), 0.01)} ${unit}/s`],
            ['Pressure', `${rounded(motion.pressure[i])} N`],
            ['Contacts', grouped(detail.contacts[i])],
            ['Ground id', String(detail.groundId[i])],
            ['Result', flagNames(motion.outcome[i], RESULT_FLAGS)],
            ['Team', String(roster.team[i])],
            ['Profile', String(roster.profile[i])],
            ['Radius', size(roster.ownRadius[i])],
            ['Height', size(roster.ownHeight[i])],
            ['Mass', `${rounded(roster.mass[i], 6)} kg`],
            ['Flags', flagNames(roster.flags[i], AGENT_FLAGS)],
        ];
    }

    /* Until a still's detail is unpacked the old rows stay, with their own tick. */
    show(still) {
        const {id} = this, index = this.indexIn(still);
        $('inspector').hidden = id === null;
        if (id === null || this.shown.id === id && this.shown.still === still) return;
        if (id !== this.shown.id) {
            $('agent-id').textContent = String(id);
            $('agent-state').replaceChildren();
            this.shown = {id};
        }
        if (index >= 0 && !this.reel.peekDetail(still)) return;
        this.shown = {id, still};
        $('agent-state').replaceChildren(...index < 0
            ? [element('p', '', `Not in the world at tick ${grouped(still.tick)}.`)]
            : this.describe(still, index).map(cells => row(...cells)));
    }
}
