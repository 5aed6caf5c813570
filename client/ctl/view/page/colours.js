/* Colours agents by team, speed, pressure, arrival, profile or height. Each colour scale is fixed for the whole
 * recording, so that frames can be compared. */
/* global AGENT_GHOST, MM, RESULT_ARRIVED, RESULT_NO_ROUTE, RESULT_REJECTED, clamp, mix, niceAbove, rgb, rounded */
/* exported ARRIVED_COLOUR, Colours, NO_ROUTE_COLOUR, REJECTED_COLOUR, ghostColour, teamColour */
'use strict';

const NO_TEAM_COLOUR = rgb(0xb4bfcc), REJECTED_COLOUR = rgb(0xff2bd6);
const ARRIVED_COLOUR = rgb(0x4fd68a), NO_ROUTE_COLOUR = rgb(0xff5252);
const TEAM_COLOURS = [0xff6b4a, 0x3fa7ff, 0x4fd68a, 0xffd24a, 0xb28cff, 0x3fe0dc, 0xff9ec4, 0xb9d94a, 0xc98f5a,
                      0x6f7dff].map(rgb);
const PRESSURE_DECADES = 3, MIN_HEIGHT_SPAN_M = 2;

const teamColour = team => team === 0 ? NO_TEAM_COLOUR : TEAM_COLOURS[(team - 1) % TEAM_COLOURS.length];
const ghostColour = colour => mix(colour, rgb(0x0e1116), 150);

function ramp(...stops) {
    return new Int32Array(256).map((_, i) => {
        const position = i / 255 * (stops.length - 1), before = Math.min(Math.floor(position), stops.length - 2);
        return mix(rgb(stops[before]), rgb(stops[before + 1]), Math.round((position - before) * 256));
    });
}

function speedScale({topSpeed}) {
    const top = topSpeed > 1 && topSpeed < 10 ? Math.ceil(topSpeed) : niceAbove(Math.max(topSpeed, 0.1));
    const colours = ramp(0x4a55b8, 0x2f93c4, 0x2fc79c, 0x9be04f, 0xfff36b), perStep = 2.56 / top;
    return {
        title: 'Speed, m/s',
        colours,
        ticks: ['0', rounded(top / 2), `≥ ${rounded(top)}`],
        fill(out, {motion: {vx, vy, vUp}}) {
            for (let i = 0; i < out.length; i++) {
                const speed = Math.sqrt(vx[i] * vx[i] + vy[i] * vy[i] + vUp[i] * vUp[i]);
                out[i] = colours[Math.min(speed * perStep, 255) | 0];
            }
        },
    };
}

/* The scale is logarithmic, because the pressure in the middle of a jam is a thousand times that at its edge. */
function pressureScale({topPressure}) {
    const top = niceAbove(topPressure || 1000), bottom = top / 10 ** PRESSURE_DECADES;
    const colours = ramp(0x4d5799, 0x8a4bb0, 0xdb4a78, 0xff9440, 0xfff3a8);
    const abbreviate = newtons => newtons >= 1e6 ? `${rounded(newtons / 1e6)}M`
        : newtons >= 1e3 ? `${rounded(newtons / 1e3)}k` : rounded(newtons);

    /* Pressures are stored as bfloat16, so a lookup table can hold the colour of every possible value. */
    const pressures = new Float32Array(new Int32Array(1 << 15).map((_, bfloat16) => bfloat16 << 16).buffer);
    const lookup = Int32Array.from(pressures, pressure =>
        colours[Math.min(Math.log10(Math.max(pressure / bottom, 1)) / PRESSURE_DECADES * 255, 255) | 0]);
    return {
        title: 'Pressure, N',
        colours,
        ticks: [`≤ ${abbreviate(bottom)}`, abbreviate(bottom * 10), abbreviate(bottom * 100), `≥ ${abbreviate(top)}`],
        fill(out, {motion}) {
            const bits = new Int32Array(motion.pressure.buffer);
            for (let i = 0; i < out.length; i++) out[i] = lookup[bits[i] >> 16 & 0x7fff];
        },
    };
}

function heightScale({lowestUp, highestUp}) {
    const bottom = Math.floor(lowestUp * MM + 0.1);
    const top = Math.max(Math.ceil(highestUp * MM - 0.1), bottom + MIN_HEIGHT_SPAN_M);
    const colours = ramp(0x4f7dff, 0x35d0d8, 0x7fe05a, 0xffd24a, 0xff6b4a), perMetre = 255 / (top - bottom);
    const colourAt = metres => colours[clamp((metres - bottom) * perMetre, 0, 255) | 0];
    return {
        title: 'Height, m',
        colours,
        colourAt,
        ticks: [`≤ ${rounded(bottom, 6)}`, rounded((bottom + top) / 2, 6), `≥ ${rounded(top, 6)}`],
        fill(out, {motion: {up}}) {
            for (let i = 0; i < out.length; i++) out[i] = colourAt(up[i] * MM);
        },
    };
}

/* Gives a colour to each value of one of the agents' attributes. */
function categoryScale(title, attribute, colourOf, nameOf) {
    return {
        title, attribute, colourOf, nameOf,
        fill(out, {attributes}) {
            const values = attributes[attribute];
            for (let i = 0; i < out.length; i++) out[i] = colourOf(values[i]);
        },
    };
}

const TEAM_SCALE = categoryScale('Team', 'team', teamColour, team => team ? `Team ${team}` : 'No team');
const PROFILE_SCALE = categoryScale('Profile', 'profile', profile => teamColour(profile + 1),
                                    profile => `Profile ${profile}`);

const ARRIVAL_SCALE = {
    title: 'Arrival',
    fill(out, {motion: {resultFlags}}) {
        for (let i = 0; i < out.length; i++)
            out[i] = resultFlags[i] & RESULT_NO_ROUTE ? NO_ROUTE_COLOUR
                : resultFlags[i] & RESULT_ARRIVED ? ARRIVED_COLOUR : NO_TEAM_COLOUR;
    },
};

class Colours {
    constructor(metadata) {
        this.scales = {team: TEAM_SCALE, speed: speedScale(metadata), pressure: pressureScale(metadata),
                       arrival: ARRIVAL_SCALE, profile: PROFILE_SCALE, height: heightScale(metadata)};
        this.modes = Object.keys(this.scales).filter(mode => mode !== 'arrival' || metadata.hasGoals);
        this.mode = 'team';
        this.filled = {snapshot: null, mode: null, colours: new Int32Array(0)};
    }

    get scale() { return this.scales[this.mode]; }

    of(snapshot) {
        const {filled, mode} = this;
        if (filled.snapshot === snapshot && filled.mode === mode) return filled.colours;
        const colours = filled.colours.length === snapshot.count ? filled.colours : new Int32Array(snapshot.count);
        const {flags} = snapshot.attributes, {resultFlags} = snapshot.motion;
        this.scale.fill(colours, snapshot);
        for (let i = 0; i < colours.length; i++) {
            if (resultFlags[i] & RESULT_REJECTED) colours[i] = REJECTED_COLOUR;
            else if (flags[i] & AGENT_GHOST) colours[i] = ghostColour(colours[i]);
        }
        this.filled = {snapshot, mode, colours};
        return colours;
    }
}
