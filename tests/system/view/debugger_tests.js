/* Tests the page as a debugger: its address, the chosen agent, finding a frame, its messages, storeys, a small screen
 * and the keyboard. */
'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const {SOLID, TEAMS, agentColours, agentState, assertNear, awaitTick, browser, colourAt, inspect, positionOfTick, probe,
       probeAgent, recordScene, view, writePage} = require('./page_helpers.js');

const TRAIL = 'd9c8ff', ROUTE = '5ffbf1', DESIRED = 'fff04d', IMPULSE = 'ff9d2e', DARK = '0e1116';
const idOf = k => String(18000000000000000001n + BigInt(k));

const type = (key, text) => browser.press(key, ...text, 'Enter');
const awaitAddress = part => browser.until(part => location.hash.includes(part), part);
const focusedId = () => browser.run(() => document.activeElement.id);

/* Whether a line of that colour passes within three pixels of a point on the ground. */
const isMarked = (colour, x, y) => browser.run((colour, x, y) => {
    const {camera, context} = window.viewer.mapView;
    const {data} = context.getImageData(camera.screenX(x) - 3, camera.screenY(y) - 3, 7, 7);
    const parts = [0, 2, 4].map(at => parseInt(colour.substr(at, 2), 16));
    return data.some((_, at) => at % 4 === 0 && parts.every((part, k) => Math.abs(data[at + k] - part) < 24));
}, colour, x, y);

/* Returns the id of the element that the user sees at a window position. */
const idSeenAt = ({x, y}) => browser.run((x, y) => (document.elementFromPoint(x, y) || {}).id, x, y);

/* Replaces part of the nth data section of page.html, where a negative n counts from the end. */
function damageSection(n, replace = text => `${text.slice(0, 60)}AAAAAAAA${text.slice(68)}`) {
    const page = fs.readFileSync('page.html', 'utf8'), section = page.match(/<script class="section".*\n/g).at(n);
    fs.writeFileSync('page.html', page.replace(section, replace(section)));
}

/* Firefox logs every stream that fails to inflate, even though the page handles the failure. */
function forgetInflateErrors() {
    browser.errors = browser.errors.filter(error => !error.includes('Failed to read data from the ReadableStream'));
}

const addressTests = {
    async the_address_holds_the_moment_through_a_reload_and_on_another_screen() {
        await view('plain.jrec');
        await inspect(await probeAgent(1, 1));
        await type('t', '42');
        await browser.press('+', 'd', 'm', '2');
        await awaitAddress('colour=speed');
        const fragment = await browser.run(() => location.hash), before = await probeAgent(1, 42);
        assert.match(fragment, /^#tick=42&x=[\d.]+&y=[\d.]+&width=[\d.]+&colour=speed&agent=18000000000000000002&/);
        await browser.reload();
        await awaitTick(42);
        assert.equal((await agentState()).Position, '14.200, 5.000, 2.000 m');
        const after = await probeAgent(1, 42);
        assertNear(Math.hypot(after.x - before.x, after.y - before.y), 0, 0.5);
        assert.equal(after.colour, '2fc79b');

        await browser.resize(390, 700, 2);
        await browser.open('page.html', fragment);
        await awaitTick(42);
        await awaitAddress(fragment.match(/&width=.*/)[0]);
        assert.equal(await browser.text('agent-id'), idOf(1));
    },

    async an_edited_address_is_followed_and_its_bad_parts_are_named() {
        await view('plain.jrec');
        await browser.run(() => { location.hash = '#tick=9&colour=<b>x&width=-1&x=NaN&agent=1.5'; });
        await awaitTick(9);
        assert.match(await browser.text('notice'), /x “NaN”, agent “1.5”, width “-1”, colour “<b>x”/);
        assert.deepEqual(await agentColours(9), TEAMS);
    },

    async a_tick_can_be_typed() {
        await view('sampled.jrec');
        await browser.click('tick');
        await browser.press('7', '6', 'Enter');
        await awaitTick(76);
        assert.deepEqual([await agentColours(76), await browser.text('notice')], [TEAMS, '']);
        await type('t', '30');
        await awaitTick(31);
        assert.match(await browser.text('notice'), /Tick 30 is not in this page. The nearest to it is tick 31/);
        await type('t', '5,000');
        await awaitTick(96);
        assert.match(await browser.text('notice'), /This page has ticks 1 to 96/);
        await type('t', 'soon');
        assert.match(await browser.text('notice'), /“soon” is not a tick/);
    },
};

const agentTests = {
    async an_agent_shows_its_trail_and_desired_velocity() {
        writePage('plain.jrec');
        await browser.open('page.html', `#tick=60&agent=${idOf(2)}&x=30&y=10&width=46`);
        await awaitTick(60);
        assert.equal((await agentState()).Trail, '11.8 m');
        const marks = (colour, xs) => Promise.all(xs.map(x => isMarked(colour, x, 10)));
        assert.deepEqual(await marks(TRAIL, [19, 21, 29, 38]), [false, true, true, false]);
        assert.deepEqual(await marks(DESIRED, [29, 35.5, 37]), [false, true, false]);
        await type('t', '20');
        await awaitTick(20);
        assert.deepEqual(await marks(TRAIL, [21, 29]), [true, false]);
    },

    async an_agent_shows_its_goal_and_the_route_round_a_wall() {
        recordScene('wall', 40, `
            groups:
              a: {count: 1, position: [0, -10], goal: [0, 10], goal_radius: 2}
              b: {count: 1, position: [-20, -10], goal: [-20, 10], goal_radius: 2}
            obstacles: {wall: {position: [-3, 0], size: [20, 4, 3]}}`);
        writePage('wall.jrec');
        await browser.open('page.html', '#tick=2&agent=1&x=-5&y=0&width=50');
        await awaitTick(2);
        const state = await agentState();
        assert.equal(state.Goal, '1 at 0.000, 10.000, 0.000 m, speed 3.00');
        assert.match(state.Route, /^2[56](\.\d)? m, \d corners$/);
        const [vx, vy] = state.Desired.split(', ').map(Number);
        assertNear(Math.hypot(vx, vy), 3, 0.02);
        assertNear(vx / vy, 1, 0.15);
        assert.deepEqual(await Promise.all([[7.5, 0], [0, 0], [-2, 10], [-22, 10]].map(at => isMarked(ROUTE, ...at))),
                         [true, false, true, false]);
        await browser.press('.');
        await browser.awaitText('agent-state', '20 m, straight');
    },

    async an_agents_goal_is_that_of_its_own_member_of_a_shared_world() {
        writePage('shared.jrec');
        await browser.open('page.html', `#agent=${idOf(2)}`);
        assert.match((await agentState()).Goal, /^1 at 10.000, 20.000, 0.000 m/);
        await browser.press(',');
        await browser.awaitText('agent-state', '1 in 2 places');
    },

    async an_agent_lists_and_marks_the_impulses_that_hit_it() {
        writePage('hit.jrec');
        await browser.open('page.html', `#agent=${idOf(1)}&x=15&y=6&width=46`);
        await browser.awaitText('impulse-count', '0 of 3');
        assert.deepEqual((await browser.text('impulses')).split(/\n+/), [
            'Handoff at tick 13: 2 m/s', '150, 0, 0 N·s', 'Push at tick 37: 4 m/s', '0, 300, 0 N·s',
            'Blast at tick 62: 6 m/s', '0, -450, 0 N·s']);
        await browser.press('k', 'k');
        await awaitTick(37);
        const marks = () => Promise.all([[13.7, 8], [16.2, 12], [16.2, 1]].map(at => isMarked(IMPULSE, ...at)));
        assert.deepEqual(await marks(), [true, false, false]);
        await browser.click('next-impulse');
        await awaitTick(62);
        assert.deepEqual(await marks(), [true, true, true]);
        await browser.press('j');
        await awaitTick(37);
        await browser.press(',');
        await browser.awaitText('impulse-count', 'none');
    },

    async impulses_in_omitted_frames_are_still_shown() {
        writePage('large.jrec', '--max-size', '300kB');
        await browser.open('page.html', `#agent=${idOf(1)}`);
        await browser.awaitText('impulses', 'Blast at tick 62');
        const ticks = await browser.run(() => [...window.viewer.recording.snapshotTicks]);
        assert.ok(!ticks.includes(13));
        await browser.press('k');
        await awaitTick(ticks.find(tick => tick > 13));
        assert.match(await browser.text('impulses'), /^Handoff at tick 13/);
    },

    async the_panel_shows_the_tick_of_the_picture_throughout_play() {
        writePage('large.jrec');
        await browser.open('page.html', `#agent=${idOf(1)}`);
        await agentState();
        await browser.press(']', ']', ']', ' ');
        const seen = await browser.run(async () => {
            const rows = [];
            while (window.viewer.player.isPlaying) {
                await new Promise(requestAnimationFrame);
                const [tick, position] = [...$('agent-state').children].map(row => row.lastChild.textContent);
                rows.push([Number($('tick').value), Number(tick), parseFloat(position), $('agent-state').hidden]);
            }
            return rows;
        });
        assert.ok(new Set(seen.map(([tick]) => tick)).size > 2, `too few pictures: ${seen}`);
        for (const [tick, ...panel] of seen) assert.deepEqual(panel, [tick, (100 + tick) / 10, false]);
    },

    async a_results_only_recording_has_a_trail_and_says_what_it_lacks() {
        writePage('sampled-goals.jrec');
        await browser.open('page.html', `#tick=16&agent=${idOf(2)}`);
        await awaitTick(16);
        const {Desired, Goal, Route, Trail} = await agentState();
        assert.deepEqual([Desired, Goal, Route, await browser.text('impulse-count')], Array(4).fill('not recorded'));
        assert.equal(Trail, '3 m');
    },
};

const timelineTests = {
    async one_control_goes_to_the_slowest_frame_and_one_to_the_highest_pressure() {
        await view('large.jrec', '--max-size', '300kB');
        await browser.click('go-to-slowest');
        await awaitTick(123);
        assert.match(await browser.text('position'), / 9 ms$/);
        await browser.press('x');
        await awaitTick(50);
        await browser.click('go-to-pressure');
        await awaitTick(77);
        assert.deepEqual([(await agentState()).Pressure, await browser.text('agent-id')], ['49,900 N', idOf(2)]);
        assert.equal(await idSeenAt(await probeAgent(2, 77)), 'map');
    },

    async a_click_near_a_spike_lands_on_it_whether_or_not_the_page_is_thinned() {
        for (const options of [['long.jrec'], ['large.jrec', '--max-size', '300kB']]) {
            await view(...options);
            for (const [tick, pixels] of [[123, 2], [171, -2], [50, -1]]) {
                const {x, y} = await positionOfTick(tick);
                await browser.click({x: x + pixels, y});
                await awaitTick(tick);
            }
        }
    },

    async the_plot_has_a_readout_and_a_time_axis_on_the_recordings_clock() {
        await view('flawed.jrec', '--from', '65', '--to', '95');
        assert.match(await browser.text('position'), /^0:06\.50 /);
        await browser.hover(await positionOfTick(80));
        assert.equal(await browser.text('readout'), 'Tick 80 · 0:08.00 · 80 ms · 5 agents · peak 9,980 N');
        await browser.hover(await browser.positionIn('map'));
        assert.equal(await browser.text('readout'), '');
        const labels = await browser.run(() => {
            const {plot} = window.viewer, context = plot.chart.getContext('2d'), drawn = {};
            context.fillText = (text, x) => { drawn[text] = plot.tickAt(x); };
            plot.resize();
            return drawn;
        });
        assertNear(labels['0:07.00'], 70, 0.01);
        assertNear(labels['0:09.00'], 90, 0.01);
    },
};

const messageTests = {
    async the_count_leaves_out_disabled_agents() {
        await view('disabled.jrec', '--to', '10');
        assert.match(await browser.text('summary'), /^10 frames · 3 agents/);
        await view('disabled.jrec');
        assert.match(await browser.text('position'), / 3 agents /);
        await type('/', idOf(4));
        await browser.awaitText('absence', 'Go to tick 11');
        assert.match(await browser.text('absence'), /Not in the world at tick 1, or disabled/);
        await browser.click('go-to-agent');
        await awaitTick(11);
        assert.match(await browser.text('position'), / 5 agents /);
    },

    async a_bad_id_gets_words_that_stay() {
        await view('plain.jrec');
        await type('/', '<i>7');
        await browser.click('forward');
        await awaitTick(2);
        assert.match(await browser.text('notice'), /^“<i>7” is not an id/);
        await type('/', '7');
        await browser.press('End');
        await awaitTick(100);
        await browser.awaitText('absence', 'No agent has the id 7 in any frame of this page');
        assert.equal(await browser.text('notice'), '');
    },

    async a_damaged_frame_gets_words_that_stay_and_the_rest_still_plays() {
        await view('plain.jrec');
        damageSection(await browser.run(() => window.viewer.recording.metadata.snapshotMotion[1]));
        await browser.open('page.html', '#x=20&y=5&width=80');
        await browser.press('ArrowRight');
        await browser.awaitText('banner', 'Tick 2 was damaged in this page. This is tick 1.');
        await browser.press('.');
        assert.equal((await agentState()).Tick, '1');
        await browser.press(']', ']', ']', ' ');
        await awaitTick(100);
        assert.match(await browser.text('damage'), /Part of this file cannot be read/);
        assert.deepEqual([await agentColours(100), await browser.text('banner')], [TEAMS, '']);
        forgetInflateErrors();
    },

    async a_page_that_cannot_be_shown_says_so_whatever_is_damaged() {
        const cases = [
            [() => damageSection(-1), /damaged: its data cannot be read/],
            [() => damageSection(5, () => ''), /damaged: its data cannot be read/],
            [() => fs.truncateSync('page.html', fs.statSync('page.html').size - 2000), /has been truncated/],
            [() => fs.truncateSync('page.html', 60000), /has been truncated/],
            [() => fs.writeFileSync('page.html', fs.readFileSync('page.html', 'utf8').replace('class Plot', '} ')),
             /damaged, or has met a fault/],
        ];
        for (const [damage, words] of cases) {
            writePage('plain.jrec');
            damage();
            await browser.open('page.html');
            await browser.press(' ', 'End');
            assert.match(await browser.text('banner'), words);
        }
        assert.match(browser.errors.pop(), /SyntaxError/);
        forgetInflateErrors();
    },
};

const layoutTests = {
    async agents_are_coloured_by_profile() {
        await view('plain.jrec');
        await browser.click('by-profile');
        assert.deepEqual(await agentColours(1), [TEAMS[0], TEAMS[1], TEAMS[0]]);
        assert.match(await browser.text('legend'), /Profile 0\s+2\s+Profile 1\s+1/);
    },

    async storeys_are_told_apart_by_cover_colour_and_a_cut() {
        recordScene('house', 2, `
            groups:
              below: {count: 1, team: 1, radius: 0.6, height: 2, position: [-3, 0, 2]}
              above: {count: 1, team: 2, radius: 0.6, height: 2, position: [3, 0]}
            obstacles: {deck: {position: [0, 0, 3.9], size: [12, 12, 0.2]}}`);
        writePage('house.jrec');
        await browser.open('page.html', '#x=0&y=0&width=30');
        const colours = () => Promise.all([-3, 0.3, 3].map(x => colourAt(x, 0.1)));
        assert.deepEqual(await colours(), [DARK, SOLID, TEAMS[1]]);
        assert.match(await browser.text('legend'), /Under cover\s+1/);
        await browser.press(...Array(8).fill('PageDown'));
        assert.equal(await browser.text('cut-height'), '3.5 m');
        const [below, floor, above] = await colours();
        assert.deepEqual([below, above, floor === SOLID], [TEAMS[0], floor, false]);
        await awaitAddress('cut=3.5');

        await type('/', '2');
        await browser.press('c', '6', 'f');
        await browser.awaitText('cut-height', '5.5 m');
        assert.match(await browser.text('legend'), /Height, m\s+≤ 0\s+2\s+≥ 4/);
        assert.equal(await colourAt(3, 0.1), 'ff6b4a');
        await browser.press(',');
        await browser.awaitText('cut-height', '1.5 m');
        assert.equal(await colourAt(-3, 0.1), '4f7dff');
    },

    async a_phone_shows_the_agent_beside_its_panel_and_every_control() {
        await browser.resize(390, 664, 2);
        await view('goals.jrec');
        const [position, beside] = [await probeAgent(0, 1), await probe(0.5, 0.5)];
        assert.equal(beside.colour, TEAMS[0]);
        assert.equal((await inspect(position)).Team, '1');
        assert.equal(await idSeenAt(await probe(0, 0)), 'map');
        assert.ok(await browser.run(() => $('map').clientHeight > 200 && $('inspector').clientHeight > 150));
        await browser.click('show-options');
        for (const id of ['by-team', 'by-height', 'show-walkable', 'cut', 'find', 'show-help', 'fit', 'follow',
                          'deselect', 'back', 'rate', 'tick', 'go-to-slowest', 'go-to-pressure', 'plot'])
            assert.equal(await idSeenAt(await browser.positionIn(id)), id);
        assert.equal(await idSeenAt(await probe(0, 0)), 'map');
        assert.deepEqual(await browser.run(() => [...document.querySelectorAll('body *')].filter(
            each => each.getBoundingClientRect().right > 390.5).map(each => each.id || each.tagName)), []);
    },

    async every_control_is_reached_and_worked_by_keyboard() {
        writePage('hit.jrec');
        await browser.open('page.html', `#agent=${idOf(1)}`);
        await browser.awaitText('impulses', 'Blast');
        const controls = await browser.run(() => [...document.querySelectorAll('button, input, select, canvas')]
            .filter(each => each.checkVisibility()).map(each => each.id));
        const actions = {'by-speed': ' ', 'cut': 'ArrowLeft', 'next-impulse': 'Enter', 'rate': 'ArrowDown'};
        const reached = [];
        while (reached.at(-1) !== 'plot' && reached.length <= controls.length) {
            await browser.press('Tab');
            reached.push(await focusedId());
            if (actions[reached.at(-1)]) await browser.press(actions[reached.at(-1)]);
        }
        assert.deepEqual(reached.filter(id => id !== 'inspector'), controls);
        await awaitAddress('colour=speed');
        await awaitTick(13);
        assert.deepEqual([await browser.text('cut-height'), await browser.run(() => $('rate').value)], ['5 m', '2']);
    },

    async an_agent_is_chosen_without_a_pointer_or_an_id() {
        writePage('plain.jrec');
        await browser.open('page.html', '#x=10&y=5&width=60');
        await browser.press('d', 'd', 'Enter');
        assert.equal(await browser.text('agent-id'), idOf(2));
        assert.ok(await browser.run(() => $('crosshair').checkVisibility()));
        await browser.press(',', ',');
        assert.equal(await browser.text('agent-id'), idOf(0));
        await browser.press('?');
        assert.match(await browser.text('help'), /Choose the agent nearest the centre\s+Enter/);
        await browser.press('Escape');
        assert.deepEqual([await browser.text('help'), await browser.text('agent-id')], ['', idOf(0)]);
        await browser.press('Escape', 'x');
        await awaitTick(100);
        assert.deepEqual([await browser.text('inspector'), await focusedId()], ['', 'map']);
    },
};

module.exports = {...addressTests, ...agentTests, ...timelineTests, ...messageTests, ...layoutTests};
