/* The text around the picture: the heading with its warnings, and the legend. */
/* global $, AGENT_GHOST, ARRIVED_COLOUR, GOAL_COLOUR, MOVING_EDGE, NO_ROUTE_COLOUR, REJECTED_COLOUR, RESULT_ARRIVED,
   RESULT_NO_ROUTE, RESULT_REJECTED, SENSOR_EDGE, counted, css, element, ghostColour, grouped, row, teamColour */
/* exported showHeading, Legend */
'use strict';

/* ---- The heading, and the warnings about what the page leaves out. jostlectl prints the same warnings. */

const NARROW_SCREEN = matchMedia('(max-width: 720px), (max-height: 480px)'); /* as in page.css */

function showHeading({fileName, worldName, summary, warnings}) {
    const title = worldName || fileName, details = worldName ? `${fileName} · ${summary}` : summary;
    document.title = `${title} – jostle`;
    $('title').textContent = $('title').title = title;
    $('summary').textContent = $('summary').title = details;
    const topics = new Set();
    for (const warning of warnings.split('\n').filter(Boolean)) {
        const [, topic, initial, rest] = warning.match(/^(.*?): (.)(.*)$/);
        $('warnings').append(element('p', '', element('b', '', topic), ` ${initial.toUpperCase()}${rest}`));
        topics.add(topic);
    }
    $('warning-topics').textContent = [...topics].join(' · ');
    $('warning-box').hidden = topics.size === 0;
    NARROW_SCREEN.onchange = () => { $('warning-box').open = !NARROW_SCREEN.matches; };
    NARROW_SCREEN.onchange();
}

/* ---- The legend explains the colours in the picture. */

const LISTED_CATEGORIES = 10;

/* The style is a further class for the swatch. */
function swatchRow(colour, name, count, style = '') {
    const swatch = element('span', `swatch ${style}`);
    swatch.style.color = css(colour);
    return row(swatch, name, count === undefined ? '' : grouped(count));
}

function categoryRows({attribute, colourOf, nameOf}, attributes) {
    const values = attributes[attribute], present = [];
    const counts = new Uint32Array(values.reduce((max, each) => Math.max(max, each), 0) + 1);
    for (let i = 0; i < values.length; i++) if (counts[values[i]]++ === 0) present.push(values[i]);
    const listed = present.sort((a, b) => counts[b] - counts[a] || a - b).slice(0, LISTED_CATEGORIES);
    const rows = listed.sort((a, b) => a - b).map(each => swatchRow(colourOf(each), nameOf(each), counts[each]));
    const others = present.length - listed.length;
    return others > 0 ? [...rows, element('div', 'ticks', `and ${counted(others, attribute)} more`)] : rows;
}

function rampRows({colours, ticks}) {
    const bar = element('div', 'ramp');
    bar.style.background = `linear-gradient(to right, ${[0, 64, 128, 191, 255].map(i => css(colours[i]))})`;
    return [element('div', '', bar, element('div', 'ticks', ...ticks.map(tick => element('span', '', tick))))];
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
    show(snapshot, {scale, mode}, {showsGoals, walkable, crowd}) {
        const hidden = `${crowd.coveredCount} ${crowd.cutCount}`;
        const isSameStyle = scale === this.scale && showsGoals === this.showsGoals && walkable === this.walkable &&
                            hidden === this.hidden;
        if (snapshot === this.snapshot && isSameStyle) return;
        const sensorCount = countFlagged(snapshot.motion.isSensor, 1);
        const others = [
            [teamColour(0), 'Under cover', crowd.coveredCount, 'hollow'],
            [teamColour(0), 'Above the cut', crowd.cutCount, 'blank'],
            [ghostColour(teamColour(0)), 'Ghosts, dimmed', countFlagged(snapshot.attributes.flags, AGENT_GHOST)],
            [REJECTED_COLOUR, 'Rejected', countFlagged(snapshot.motion.resultFlags, RESULT_REJECTED)],
            [REJECTED_COLOUR, 'Rejected, off the map', snapshot.motion.offMapCount],
            [MOVING_EDGE, 'Obstacles', snapshot.motion.shape.length - sensorCount],
            [SENSOR_EDGE, 'Sensors', sensorCount, 'hollow'],
            [GOAL_COLOUR, 'Goals', showsGoals ? snapshot.motion.goalId.length : 0],
        ].filter(([, , count]) => count > 0);
        const counts = mode === 'arrival' ? [...arrivalCounts(snapshot), ...others] : others;
        const isSame = isSameStyle && snapshot.attributes === this.snapshot.attributes &&
                       String(counts) === this.counts;
        Object.assign(this, {snapshot, scale, showsGoals, walkable, hidden, counts: String(counts)});
        if (isSame) return;
        $('legend').hidden = false;
        $('legend').replaceChildren(element('h2', '', scale.title),
                                    ...scale.colours ? rampRows(scale) : [],
                                    ...scale.attribute ? categoryRows(scale, snapshot.attributes) : [],
                                    ...counts.map(each => swatchRow(...each)),
                                    ...walkable ? walkableRows(walkable) : []);
    }
}
