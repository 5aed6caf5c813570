/* Keeps the state of the view in the fragment of the page's address, so that a moment can be sent or reloaded:
 *
 *     #tick=960&x=12.5&y=-3&width=80&colour=pressure&agent=17&follow=1
 *
 * The camera is the ground position of the picture's centre and the picture's width, in metres, so it does not depend
 * on the size of the screen. An address is untrusted input. */
/* global parseId, parseTick, quoted, showNotice */
/* exported Address */
'use strict';

const ADDRESS_INTERVAL_MS = 250; /* browsers refuse to replace an address much more often */
const MAX_ADDRESS_M = 1e8;

function parseMetres(text) {
    return text.trim() !== '' && Math.abs(Number(text)) <= MAX_ADDRESS_M ? Number(text) : null;
}

const parseSwitch = text => text === '1' ? true : text === '0' ? false : null;

class Address {
    constructor(viewer) {
        this.viewer = viewer;
        this.isWaiting = false;
        this.written = null;
        window.addEventListener('hashchange', () => this.read());
    }

    /* Returns the valid fields, and tells the user of the others. A parser returns null for an invalid value. */
    parse() {
        const parsers = {
            tick: parseTick, x: parseMetres, y: parseMetres, agent: parseId,
            width: text => parseMetres(text) > 0 ? Number(text) : null,
            colour: text => this.viewer.colours.modes.includes(text) ? text : null,
            cut: text => text === 'agent' ? text : parseMetres(text),
            follow: parseSwitch, goals: parseSwitch, walkable: parseSwitch, mirror: parseSwitch,
        };
        const given = new URLSearchParams(location.hash.slice(1)), fields = {}, invalid = [];
        for (const [name, parser] of Object.entries(parsers)) {
            const value = given.has(name) ? parser(given.get(name)) : undefined;
            if (value === null) invalid.push(`${name} ${quoted(given.get(name))}`);
            else fields[name] = value;
        }
        return {fields, complaint: invalid.length > 0 ? `Ignored in the address: ${invalid.join(', ')}.` : ''};
    }

    /* The camera comes last, because the agent's panel changes the width of the picture. */
    read() {
        const {viewer} = this, {mapView} = viewer, {camera} = mapView, {fields, complaint} = this.parse();
        const {tick, colour, agent = null, cut = Infinity, follow = false, goals = true, walkable = false} = fields;
        if (colour) viewer.colourBy(colour);
        viewer.showGoals(goals);
        viewer.showWalkable(walkable);
        mapView.isMirrored = fields.mirror === true;
        viewer.select(agent);
        viewer.follow(follow);
        viewer.cutControl.set(cut);
        if (tick !== undefined) viewer.goToTick(tick);
        const {x = camera.x, y = camera.y, width = camera.width / camera.scale} = fields;
        Object.assign(camera, {x, y}).zoom(camera.width / width / camera.scale);
        viewer.revealsAgent = agent !== null && fields.x === undefined;
        if (complaint) showNotice(complaint);
        this.written = null;
        viewer.invalidate();
    }

    /* Positions are rounded to a fraction of a pixel. Switches that are at their defaults are left out. */
    get fragment() {
        const {player, colours, selection, isFollowing, cutControl, mapView} = this.viewer, {camera} = mapView;
        const decimals = Math.max(Math.ceil(Math.log10(camera.scale)) + 1, 0);
        const fields = new URLSearchParams({
            tick: player.isPlaying ? this.viewer.shown.tick : player.tick,
            x: Number(camera.x.toFixed(decimals)), y: Number(camera.y.toFixed(decimals)),
            width: Number((camera.width / camera.scale).toPrecision(5)), colour: colours.mode});
        if (selection) fields.set('agent', selection.id);
        if (isFollowing) fields.set('follow', 1);
        if (cutControl.setting !== Infinity) fields.set('cut', cutControl.setting);
        if (!mapView.showsGoals) fields.set('goals', 0);
        if (mapView.walkable) fields.set('walkable', 1);
        if (mapView.isMirrored) fields.set('mirror', 1);
        return `#${fields}`;
    }

    /* Writes a change at once, and any that follow it at the end of the interval. It does not overwrite an address that
     * the user has just entered and that is yet to be read. */
    write() {
        const {fragment} = this, isEdited = this.written !== null && location.hash !== this.written;
        if (this.isWaiting || isEdited || fragment === this.written) return;
        this.isWaiting = true;
        try {
            history.replaceState(null, '', fragment);
        } catch (error) {
            return; /* a preview inside a sandboxed frame has no address of its own, so this stops trying */
        }
        this.written = location.hash;
        setTimeout(() => {
            this.isWaiting = false;
            this.write();
        }, ADDRESS_INTERVAL_MS);
    }
}
