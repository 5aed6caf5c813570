/* Says what the colours in the picture mean. */
/* global $, AGENT_GHOST, MOVING_EDGE, REJECTED_COLOUR, RESULT_REJECTED, counted, css, element, ghostly, grouped, row,
   teamColour */
/* exported Legend */
'use strict';

const LISTED_TEAMS = 10;

function swatchRow(colour, name, count) {
    const swatch = element('span', 'swatch');
    swatch.style.background = css(colour);
    return row(swatch, name, grouped(count));
}

function teamRows({team}) {
    const counts = new Uint32Array(team.reduce((most, each) => Math.max(most, each), 0) + 1), present = [];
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

class Legend {
    show(still, {scale}) {
        if (still === this.still && scale === this.scale) return;
        const others = [
            [ghostly(teamColour(0)), 'Ghosts, dimmed', countFlagged(still.roster.flags, AGENT_GHOST)],
            [REJECTED_COLOUR, 'Rejected', countFlagged(still.motion.outcome, RESULT_REJECTED)],
            [REJECTED_COLOUR, 'Rejected, off the map', still.motion.unplacedCount],
            [MOVING_EDGE, 'Obstacles', still.motion.shape.length],
        ].filter(([, , count]) => count > 0);
        const isSame = scale === this.scale && still.roster === this.still.roster && String(others) === this.others;
        Object.assign(this, {still, scale, others: String(others)});
        if (isSame) return;
        $('legend').hidden = false;
        $('legend').replaceChildren(element('h2', '', scale.title),
                                    ...scale.colours ? rampRows(scale) : teamRows(still.roster),
                                    ...others.map(other => swatchRow(...other)));
    }
}
