/* The text around the picture: the heading with its warnings, the legend and the agent inspector. */
/* global $, AGENT_GHOST, ARRIVED_COLOUR, GOAL_COLOUR, MM, MOVING_EDGE, NO_ROUTE_COLOUR, REJECTED_COLOUR,
   RESULT_ARRIVED, RESULT_NO_ROUTE, RESULT_REJECTED, counted, css, element, ghostColour, grouped,
   indexOfId, rounded, row, teamColour */
/* exported showHeading, Legend, Inspector */
'use strict';

/* ---- The heading, and the warnings about what the page leaves out. jostlectl prints the same warnings. */

function showHeading({fileName, worldName, summary, warnings}) {
    const title = worldName || fileName, details = worldName ? `${fileName} · ${summary}` : summary;
    document.title = `${title} – jostle`;
    $('title').textContent = $('title').title = title;
    $('summary').textContent = $('summary').title = details;
    for (const warning of warnings.split('\n').filter(Boolean)) {
        const [, topic, initial, rest] = warning.match(/^(.*?): (.)(.*)$/);
        $('warnings').append(element('p', '', element('b', '', topic), ` ${initial.toUpperCase()}${rest}`));
    }
}

/* ---- The legend explains the colours in the picture. */

const LISTED_TEAMS = 10;

function swatchRow(colour, name, count) {
    const swatch = element('span', 'swatch');
    swatch.style.background = css(colour);
    return row(swatch, name, count === undefined ? '' : grouped(count));
}

function teamRows({team}) {
    const counts = new Uint32Array(team.reduce((max, each) => Math.max(max, each), 0) + 1), present = [];
    for (let i = 0; i < team.length; i++) if (counts[team[i]]++ === 0) present.push(team[i]);
    const listed = present.sort((a, b) => counts[b] - counts[a] || a - b).slice(0, LISTED_TEAMS).sort((a, b) => a - b);
    const rows = listed.map(each => swatchRow(teamColour(each), each ? `Team ${each}` : 'No team', counts[each]));
    const others = present.length - listed.length;
    return others > 0 ? [...rows, element('div', 'ticks', `and ${counted(others, 'team')} more`)] : rows;
}

function rampRows({colours, ticks}) {
    const bar = element('div', 'ramp');
    bar.style.background = `linear-gradient(to right, ${[0, 64, 128, 191, 255].map(i => css(colours[i]))})`;
    return [bar, element('div', 'ticks', ...ticks.map(tick => element('span', '', tick)))];
}

function countFlagged(values, flag) {
    let count = 0;
    for (let i = 0; i < values.length; i++) if (values[i] & flag) count++;
    return count;
}

function arrivalCounts({count, motion: {resultFlags}}) {
    const arrived = countFlagged(resultFlags, RESULT_ARRIVED), noRoute = countFlagged(resultFlags, RESULT_NO_ROUTE);
    return [[ARRIVED_COLOUR, 'Arrived', arrived], [NO_ROUTE_COLOUR, 'No route', noRoute],
            [teamColour(0), 'Others', count - arrived - noRoute]];
}

const walkableRows = ({title, legend}) =>
    [element('h2', '', 'Ground'), element('div', 'ticks', title), ...legend.map(kind => swatchRow(...kind))];

class Legend {
    show(snapshot, {scale, mode}, {showsGoals, walkable}) {
        const isSameStyle = scale === this.scale && showsGoals === this.showsGoals && walkable === this.walkable;
        if (snapshot === this.snapshot && isSameStyle) return;
        const others = [
            [ghostColour(teamColour(0)), 'Ghosts, dimmed', countFlagged(snapshot.attributes.flags, AGENT_GHOST)],
            [REJECTED_COLOUR, 'Rejected', countFlagged(snapshot.motion.resultFlags, RESULT_REJECTED)],
            [REJECTED_COLOUR, 'Rejected, off the map', snapshot.motion.offMapCount],
            [MOVING_EDGE, 'Obstacles', snapshot.motion.shape.length],
            [GOAL_COLOUR, 'Goals', showsGoals ? snapshot.motion.goalId.length : 0],
        ].filter(([, , count]) => count > 0);
        const counts = mode === 'arrival' ? [...arrivalCounts(snapshot), ...others] : others;
        const isSame = isSameStyle && snapshot.attributes === this.snapshot.attributes &&
                       String(counts) === this.counts;
        Object.assign(this, {snapshot, scale, showsGoals, walkable, counts: String(counts)});
        if (isSame) return;
        $('legend').hidden = false;
        $('legend').replaceChildren(element('h2', '', scale.title),
                                    ...scale.colours ? rampRows(scale) : [],
                                    ...mode === 'team' ? teamRows(snapshot.attributes) : [],
                                    ...counts.map(each => swatchRow(...each)),
                                    ...walkable ? walkableRows(walkable) : []);
    }
}

/* ---- The inspector shows the selected agent's state, in the world's own units and axes. The selection is an id, so it
 * survives as other agents come and go. */

const AGENT_FLAGS = ['kinematic', 'flying', 'disabled', 'own floor', 'ghost', 'holds'];
const RESULT_FLAGS = ['grounded', 'on steep ground', 'touched an agent', 'touched a wall', 'crushed', 'overcrowded',
                      'rejected', 'arrived', 'no route'];

const flagNames = (flags, names) => names.filter((_, bit) => flags >> bit & 1).join(', ') || 'none';

class Inspector {
    constructor(recording) {
        this.recording = recording;
        this.id = null;
        this.shown = {};
    }

    indexIn(snapshot) { return this.id === null ? -1 : indexOfId(snapshot.attributes, this.id); }

    /* Formats a stored integer, whose unit is the given number of metres, in world units. It shows no more decimals
     * than were stored. */
    inUnits(steps, metres) {
        const step = metres * this.recording.metadata.unitsPerMetre;
        return (steps * step).toFixed(Math.max(Math.ceil(-Math.log10(step) - 1e-6), 0));
    }

    vector(x, y, up, metres) {
        const parts = this.recording.metadata.upAxis === 1 ? [x, up, y] : [x, y, up];
        return parts.map(part => this.inUnits(part, metres)).join(', ');
    }

    describe({tick, attributes, motion, detail}, i) {
        const {unitsPerMetre} = this.recording.metadata, unit = unitsPerMetre === 1 ? 'm' : 'units';
        const {vx, vy, vUp} = motion, size = units => `${rounded(units, 6)} ${unit}`;
        const desired = detail.desiredX.length === 0 ? 'not recorded'
            : `${this.vector(detail.desiredX[i], detail.desiredY[i], detail.desiredUp[i], 0.01)} ${unit}/s`;
        const order = () => `goal ${detail.orderGoal[i]} at ${this.inUnits(detail.orderSpeed[i], 0.01)} ${unit}/s`;
        return [
            ['Tick', grouped(tick)],
            ['Position', `${this.vector(motion.x[i], motion.y[i], detail.up[i], MM)} ${unit}`],
            ['Velocity', `${this.vector(vx[i], vy[i], vUp[i], 0.01)} ${unit}/s`],
            detail.orderGoal[i] ? ['Order', order()] : ['Desired', desired],
            ['Speed', `${this.inUnits(Math.hypot(vx[i], vy[i], vUp[i]), 0.01)} ${unit}/s`],
            ['Pressure', `${rounded(motion.pressure[i])} N`],
            ['Contacts', grouped(detail.contacts[i])],
            ['Ground id', String(detail.groundId[i])],
            ['Result', flagNames(motion.resultFlags[i], RESULT_FLAGS)],
            ['Team', String(attributes.team[i])],
            ['Profile', String(attributes.profile[i])],
            ['Radius', size(attributes.radiusUnits[i])],
            ['Height', size(attributes.heightUnits[i])],
            ['Mass', `${rounded(attributes.mass[i], 6)} kg`],
            ['Flags', flagNames(attributes.flags[i], AGENT_FLAGS)],
        ];
    }

    /* Until a snapshot's detail has been decoded, the previous rows stay on screen, labelled with their own tick. */
    show(snapshot) {
        const {id} = this, index = this.indexIn(snapshot);
        $('inspector').hidden = id === null;
        if (id === null || this.shown.id === id && this.shown.snapshot === snapshot) return;
        if (id !== this.shown.id) {
            $('agent-id').textContent = String(id);
            $('agent-state').replaceChildren();
            this.shown = {id};
        }
        if (index >= 0 && !this.recording.peekDetail(snapshot)) return;
        this.shown = {id, snapshot};
        $('agent-state').replaceChildren(...index < 0
            ? [element('p', '', `Not in the world at tick ${grouped(snapshot.tick)}.`)]
            : this.describe(snapshot, index).map(cells => row(...cells)));
    }
}
