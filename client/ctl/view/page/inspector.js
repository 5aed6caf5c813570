/* The chosen agent's panel. It shows the agent's state in the world's own units and axes, and lists its impulses. Its
 * elements are made once and then only rewritten, so that they keep the keyboard's focus during play. */
/* global $, CM, MM, OVERLAY_COLOURS, RESULT_NO_ROUTE, counted, element, grouped, rounded, row, setText */
/* exported Inspector */
'use strict';

const AGENT_FLAGS = ['kinematic', 'flying', 'disabled', 'own floor', 'ghost', 'holds'];
const RESULT_FLAGS = ['grounded', 'on steep ground', 'touched an agent', 'touched a wall', 'crushed', 'overcrowded',
                      'rejected', 'arrived', 'no route'];
const STATE_ROWS = ['Tick', 'Position', 'Velocity', 'Desired', 'Goal', 'Route', 'Trail', 'Speed', 'Pressure',
                    'Contacts', 'Ground id', 'Result', 'Team', 'Profile', 'Radius', 'Height', 'Mass', 'Flags'];
const ROW_COLOURS = {Desired: OVERLAY_COLOURS.desired, Goal: OVERLAY_COLOURS.route, Route: OVERLAY_COLOURS.route,
                     Trail: OVERLAY_COLOURS.trail};
const LISTED_IMPULSES = 6;

const flagNames = (flags, names) => names.filter((_, bit) => flags >> bit & 1).join(', ') || 'none';

const lengthOf = points => points.reduce((sum, [x, y], i) =>
    i > 0 ? sum + Math.hypot(x - points[i - 1][0], y - points[i - 1][1]) : 0, 0);

class Inspector {
    constructor(recording) {
        this.recording = recording;
        this.unit = this.recording.metadata.unitsPerMetre === 1 ? 'm' : 'units';
        this.cells = new Map(STATE_ROWS.map(name => [name, element('span', '')]));
        $('agent-state').append(...STATE_ROWS.map(name => row(name, this.cells.get(name))));
        for (const [name, colour] of Object.entries(ROW_COLOURS))
            this.cells.get(name).previousSibling.style.color = colour;
        $('impulse-heading').style.color = OVERLAY_COLOURS.impulse;
        for (let i = 0; i < LISTED_IMPULSES; i++)
            $('impulses').append(element('button', 'impulse', element('span', ''), element('span', '')));
    }

    /* Formats a stored integer, whose unit is the given number of metres, in world units. It shows no more decimals
     * than were stored. */
    inUnits(steps, metres) {
        const step = metres * this.recording.metadata.unitsPerMetre;
        return (steps * step).toFixed(Math.max(Math.ceil(-Math.log10(step) - 1e-6), 0));
    }

    inWorldAxes([x, y, up]) { return this.recording.metadata.upAxis === 1 ? [x, up, y] : [x, y, up]; }

    position(parts) { return `${this.inWorldAxes(parts).map(part => this.inUnits(part, MM)).join(', ')} ${this.unit}`; }

    velocity(parts) {
        return `${this.inWorldAxes(parts).map(part => this.inUnits(part, CM)).join(', ')} ${this.unit}/s`;
    }

    distance(metres) { return `${rounded(metres * this.recording.metadata.unitsPerMetre)} ${this.unit}`; }

    describeGoal({id, speed, goals}, {goalX, goalY, goalUp}) {
        const [i] = goals, where = goals.length === 1 ? `at ${this.position([goalX[i], goalY[i], goalUp[i]])}`
            : goals.length > 1 ? `in ${goals.length} places` : 'not in this frame';
        return `${id} ${where}, speed ${this.inUnits(speed, CM)}`;
    }

    describeRoute({route, row: i}, {x, y, resultFlags}) {
        if (!route) return 'not in this page';
        if (route.corners.length === 0) return 'none: it has stopped, or is not steered';
        const length = this.distance(lengthOf([[x[i] * MM, y[i] * MM], ...route.corners]));
        if (!route.isWhole) return `${length}, and not traced beyond that`;
        const shape = route.corners.length > 1 ? counted(route.corners.length - 1, 'corner') : 'straight';
        return `${length}, ${shape}${resultFlags[i] & RESULT_NO_ROUTE ? ', as near as it can get' : ''}`;
    }

    describeIntent(inspection, motion) {
        const {desired, order, isDamaged} = inspection, missing = isDamaged ? 'damaged' : 'not recorded';
        if (!desired) return {Desired: missing, Goal: missing, Route: missing};
        return {Desired: this.velocity(desired), Goal: order ? this.describeGoal(order, motion) : 'none',
                Route: order ? this.describeRoute(inspection, motion) : 'none'};
    }

    describe({index, tick, attributes, motion}, inspection, trail) {
        const {row: i, isDamaged} = inspection, velocity = [motion.vx[i], motion.vy[i], motion.vUp[i]];
        const travelled = trail.linesUntil(index).reduce((sum, line) => sum + lengthOf(line), 0);
        return {
            'Tick': grouped(tick),
            'Position': this.position([motion.x[i], motion.y[i], motion.up[i]]),
            'Velocity': this.velocity(velocity),
            ...this.describeIntent(inspection, motion),
            'Trail': `${this.distance(travelled)}${trail.isComplete ? '' : ', still reading'}`,
            'Speed': `${this.inUnits(Math.hypot(...velocity), CM)} ${this.unit}/s`,
            'Pressure': `${rounded(motion.pressure[i])} N`,
            'Contacts': isDamaged ? 'damaged' : grouped(inspection.contacts),
            'Ground id': isDamaged ? 'damaged' : String(inspection.groundId),
            'Result': flagNames(motion.resultFlags[i], RESULT_FLAGS),
            'Team': String(attributes.team[i]),
            'Profile': String(attributes.profile[i]),
            'Radius': `${rounded(attributes.radiusUnits[i], 6)} ${this.unit}`,
            'Height': `${rounded(attributes.heightUnits[i], 6)} ${this.unit}`,
            'Mass': `${rounded(attributes.mass[i], 6)} kg`,
            'Flags': flagNames(attributes.flags[i], AGENT_FLAGS),
        };
    }

    showAbsence({id, trail}, {index, tick}) {
        const nearest = trail.nearestPresent(index), nearestTick = this.recording.snapshotTicks[nearest];
        setText($('absence-reason'), nearest < 0 && trail.isComplete
            ? `No agent has the id ${id} in any frame of this page. Disabled agents are left out.`
            : `Not in the world at tick ${grouped(tick)}, or disabled.`);
        $('go-to-agent').hidden = nearest < 0;
        if (nearest < 0) return;
        $('go-to-agent').value = nearestTick;
        setText($('go-to-agent'), `Go to tick ${grouped(nearestTick)}, where it is`);
    }

    /* Lists the page of impulses that holds the latest one. Those still to come are dimmed. */
    showImpulses(impulses, tick) {
        const list = impulses ? impulses.list : [], past = impulses ? impulses.countUntil(tick) : 0;
        const first = Math.max(past - 1, 0) - Math.max(past - 1, 0) % LISTED_IMPULSES;
        setText($('impulse-count'), !this.recording.metadata.hasInputs ? 'not recorded' : !impulses ? 'reading'
            : impulses.isDamaged ? 'damaged' : list.length === 0 ? 'none'
            : `${grouped(past)} of ${grouped(list.length)} so far`);
        $('previous-impulse').hidden = $('next-impulse').hidden = list.length === 0;
        [...$('impulses').children].forEach((button, i) => {
            const impulse = list[first + i];
            button.hidden = !impulse;
            if (!impulse) return;
            const {vector, speedChange, kind} = impulse, size = Math.hypot(...vector);
            const parts = this.inWorldAxes(vector).map(part => Math.abs(part) < size * 1e-4 ? 0 : rounded(part));
            button.value = impulse.tick;
            button.classList.toggle('future', first + i >= past);
            setText(button.firstChild, `${kind} at tick ${grouped(impulse.tick)}: ${this.distance(speedChange)}/s`);
            setText(button.lastChild, `${parts.join(', ')} N·s`);
        });
    }

    show(selection, snapshot) {
        const inspection = selection.inspections.get(snapshot);
        setText($('agent-id'), String(selection.id));
        $('agent-state').hidden = !inspection || inspection.row < 0;
        $('absence').hidden = !inspection || inspection.row >= 0;
        this.showImpulses(selection.impulses, snapshot.tick);
        if (!inspection) return;
        if (inspection.row < 0) {
            this.showAbsence(selection, snapshot);
            return;
        }
        for (const [name, text] of Object.entries(this.describe(snapshot, inspection, selection.trail)))
            setText(this.cells.get(name), text);
    }
}
