/* Tests how the page draws and plays a recording. */
'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const {SOLID, TEAMS, agentColours, assertNear, awaitTick, browser, colourAt, inspect, positionOfTick, probe, probeAgent,
       record, recordScene, view, writePage} = require('./page_helpers.js');

const SCENES = `${__dirname}/../../../config/scenes`;
const OBSTACLE = '6b5a35', REJECTED = 'ff2bd6', GOAL = 'ffffff', SENSOR = 'b98aff';

const brightness = colour => [0, 2, 4].reduce((sum, at) => sum + parseInt(colour.substr(at, 2), 16), 0);

function hueOf(colour) {
    if (brightness(colour) < 100) return 'dark';
    return colour.substr(0, 2) > colour.substr(2, 2) ? 'red' : 'green';
}

async function goTo(tick) {
    await browser.run(tick => window.viewer.goToTick(tick), tick);
    await awaitTick(tick);
}

module.exports = {
    async agents_are_coloured_by_team_speed_or_pressure() {
        await view('plain.jrec');
        assert.equal(await browser.text('warnings'), '');
        assert.deepEqual(await agentColours(1), TEAMS);
        await browser.click('by-speed');
        assert.match(await browser.text('legend'), /Speed, m\/s\s+0\s+1\s+≥ 2/);
        assert.deepEqual(await agentColours(1), ['4a55b8', '2fc79b', 'fff36b']);
        await browser.press('3');
        assert.match(await browser.text('legend'), /Pressure, N\s+≤ 10\s+100\s+1k\s+≥ 10k/);
        const [low, middle, high] = (await agentColours(1)).map(brightness);
        assert.ok(low < middle, `${low} is not darker than ${middle}`);
        assert.ok(middle < high, `${middle} is not darker than ${high}`);
    },

    async the_player_scrubs_steps_and_plays_to_the_end() {
        await view('plain.jrec');
        await browser.drag(await positionOfTick(5), await positionOfTick(70));
        await awaitTick(70);
        assert.deepEqual(await agentColours(70), TEAMS);
        assert.notEqual((await probeAgent(2, 1)).colour, TEAMS[2]);
        assert.match(await browser.text('position'), /^0:07\.00 .* 3 agents .* 70 ms/);
        await browser.press('ArrowRight', 'ArrowRight', 'ArrowLeft');
        await awaitTick(71);
        await browser.press(']', ']', ' ');
        await awaitTick(100);
        assert.equal(await browser.text('play'), 'Play');
        assert.deepEqual(await agentColours(100), TEAMS);
    },

    async the_plot_rises_with_the_frame_times() {
        await view('plain.jrec');
        assert.equal(await browser.text('frame-times'), 'Frame time: median 50 ms, p99 99 ms, worst 100 ms');
        const heights = await browser.run(ticks => ticks.map(tick => {
            const {plot} = window.viewer;
            const {data} = $('plot').getContext('2d').getImageData(plot.xOf(tick + 0.5), 0, 1, 78);
            return data.filter((blue, at) => at % 4 === 2 && blue > 150 && data[at - 2] < 100).length / plot.height;
        }), [30, 80]);
        assertNear(heights[0], 0.3, 0.05);
        assertNear(heights[1], 0.8, 0.05);
    },

    async the_wheel_zooms_about_the_pointer_and_a_drag_pans() {
        await view('plain.jrec');
        const [first, second] = [await probe(10, 5), await probe(11, 5)];
        await browser.wheel({x: first.x, y: first.y}, -300);
        await browser.drag({x: 600, y: 300}, {x: 650, y: 280});
        const [moved, beside] = [await probe(10, 5), await probe(11, 5)];
        assertNear(Math.hypot(moved.x - first.x - 50, moved.y - first.y + 20), 0, 2);
        assertNear((beside.x - moved.x) / (second.x - first.x), 2, 0.01);
        assert.equal((await probeAgent(1, 1)).colour, TEAMS[1]);
        await browser.press('-', '-', '-', '-');
        assert.equal((await probe(10, -10)).colour, OBSTACLE);
    },

    async a_click_shows_an_agents_state_on_a_high_dpi_screen() {
        await browser.resize(1000, 700, 2);
        await view('plain.jrec');
        assert.deepEqual(await inspect(await probeAgent(2, 1)), {
            'Tick': '1', 'Position': '20.200, 10.000, 2.000 m', 'Velocity': '2.00, 0.00, 0.00 m/s',
            'Desired': '4.00, 0.00, 0.00 m/s', 'Goal': 'none', 'Route': 'none', 'Trail': '0 m', 'Speed': '2.00 m/s',
            'Pressure': '9,980 N', 'Contacts': '2', 'Ground id': '0', 'Result': 'grounded', 'Team': '3',
            'Profile': '0', 'Radius': '1 m', 'Height': '3 m', 'Mass': '75 kg', 'Flags': 'none'});
        assert.equal(await browser.text('agent-id'), '18000000000000000003');
        await browser.press('End');
        await browser.awaitText('agent-state', '40.000, 10.000');
    },

    async an_agent_is_found_by_its_id_and_followed() {
        await view('plain.jrec');
        await browser.click('find');
        await browser.press(...'18000000000000000002', 'Enter', 'End');
        await browser.awaitText('agent-state', '20.000, 5.000');
        const middle = await browser.positionIn('map'), agent = await probe(20, 5);
        assertNear(Math.hypot(agent.x - middle.x, agent.y - middle.y), 0, 2);
    },

    async a_world_keeps_its_own_units_and_axes() {
        await view('centimetres.jrec');
        assert.deepEqual(await agentColours(1), TEAMS);
        const state = await inspect(await probeAgent(1, 1));
        assert.deepEqual([state.Position, state.Radius, state.Pressure],
                         ['1010.0, 200.0, 500.0 units', '100 units', '1,000 N']);
        assert.match(await browser.text('axes'), /z ↓\s+y up/);
    },

    async omitted_frames_are_reported() {
        await view('large.jrec', '--max-size', '300kB');
        assert.match(await browser.text('warnings'), /Thinned \d+ of 200 frames are shown/);
        await browser.press('End');
        await awaitTick(200);
    },

    async frames_skipped_by_a_rate_limit_are_not_a_gap() {
        await view('sampled.jrec');
        assert.match(await browser.text('warnings'), /^Sampled At most 2 frames a second were recorded.$/);
        await browser.click(await positionOfTick(50));
        await awaitTick(51);
        assert.equal(await browser.text('banner'), '');
        assert.equal((await inspect(await probeAgent(1, 51))).Desired, 'not recorded');
    },

    async a_flawed_recording_plays_and_shows_each_flaw() {
        await view('flawed.jrec');
        const warnings = await browser.text('warnings');
        for (const warning of [/lacks 20 ticks/, /Another version/, /Cut short/, /Damaged 3 frames/, /refused 1 frame/])
            assert.match(warnings, warning);
        assert.deepEqual(await agentColours(1), TEAMS);
        assert.equal((await probe(30, 15)).colour, REJECTED);
        assert.match(await browser.text('legend'), /Rejected\s+1\s+Rejected, off the map\s+1/);
        await browser.press(' ');
        await browser.until(() => window.viewer.player.tick > 3);
        assert.equal(await browser.text('play'), 'Pause', 'a refused frame must not stop playback');
        await browser.press('End');
        await browser.awaitText('banner', 'Ticks 98 to 100 were damaged in the recording. This is tick 97.');
        await browser.click(await positionOfTick(50));
        await browser.awaitText('banner', 'Ticks 41 to 60 were not recorded. This is tick 40.');
    },

    async names_stay_text() {
        const file = '<b onclick="x">&amp;\'.jrec';
        fs.renameSync('named.jrec', file);
        await view(file);
        assert.equal(await browser.text('title'), '</script><img src=x onerror=alert(1)>&lt;\\xff\\x0a戦');
        assert.ok((await browser.text('summary')).startsWith(file));
        assert.equal(await browser.run(() => document.querySelectorAll('header img, header b').length), 0);
    },

    async a_page_with_nothing_to_show_says_why() {
        await view('empty.jrec');
        assert.match(await browser.text('banner'), /holds no frames/);
    },

    async a_real_run_shows_its_terrain_mesh_and_shapes() {
        record(`${SCENES}/town.yaml`, 'town.jrec', 5);
        await view('town.jrec');
        assert.match(await browser.text('legend'), /Team 1\s+900\s+Team 2\s+900\s+Team 3\s+700/);
        await browser.press('o', '+');
        const [fountain, wall, cart, street] = await Promise.all([[0, 0], [25, 51], [-8, -62], [0, 15]].map(
            async ([x, y]) => (await probe(x, y)).colour));
        assert.deepEqual([fountain, wall, cart], [SOLID, SOLID, OBSTACLE]);
        assert.ok(street.substr(2, 2) > street.substr(4, 2), `terrain is green, and this is ${street}`);
    },

    async goals_are_marked_and_agents_are_coloured_by_arrival() {
        await view('plain.jrec');
        for (const id of ['by-arrival', 'show-goals', 'show-walkable']) assert.equal(await browser.text(id), '');
        await view('goals.jrec');
        await browser.press('-', '-');
        assert.equal((await probe(20, 20)).colour, GOAL);
        await browser.click('show-goals');
        assert.notEqual((await probe(20, 20)).colour, GOAL);
        await browser.press('o', '4');
        assert.deepEqual(await agentColours(1), ['b4bfcc', '4fd68a', 'ff5252']);
        assert.match(await browser.text('legend'), /Arrived\s+1\s+No route\s+1\s+Others\s+1[^]*Goals\s+3/);
        const state = await inspect(await probeAgent(2, 1));
        assert.deepEqual([state.Goal, state.Result],
                         ['3 at 3000.0, 0.0, 2000.0 units, speed 300', 'grounded, no route']);
    },

    async a_results_only_recording_has_goals_but_no_walkable_ground() {
        await view('sampled-goals.jrec');
        await browser.press('-', '-', 'n');
        assert.equal((await probe(20, 20)).colour, GOAL);
        assert.equal(await browser.text('show-walkable'), '');
    },

    async the_walkable_ground_shows_costs_and_follows_an_obstacle_that_appears() {
        recordScene('pond', 12, `
            groups:
              few: {count: 1, radius: 1, position: [-20, -12], goal: [20, -12]}
              many: {count: 3, radius: 0.6, position: [20, 12], goal: [-20, 12]}
            obstacles: {hut: {position: [0, 0], size: [4, 4, 3], appear: 0.1}}
            areas:
              pond: {position: [-10, 0], radius: 3, cost: barred}
              mud: {position: [10, 0], radius: 3, cost: 3}`);
        await view('pond.jrec');
        assert.notEqual((await probe(10.3, 0.3)).colour, SOLID);
        await browser.click('show-walkable');
        assert.match(await browser.text('legend'), /Profile 1, radius 0.6 m, height 3 m\s+Walkable\s+Costs more/);
        const hues = () => Promise.all([2.3, 3.3, -10.3, 10.3].map(async x => hueOf((await probe(x, 0.3)).colour)));
        assert.deepEqual(await hues(), ['green', 'green', 'dark', 'red']);
        await browser.press('End');
        await awaitTick(12);
        assert.deepEqual(await hues(), ['dark', 'green', 'dark', 'red']);
    },

    /* The terrain is one 40 m cell whose north-east corner is 8 m high. Both diagonals pass through the cell's centre,
     * so the height there shows which one is used. */
    async terrain_is_split_along_the_levels_diagonal() {
        fs.writeFileSync('cell.r16', Buffer.from([0, 0, 255, 255, 0, 0, 0, 0]));
        for (const [flip, expected] of [['no', 4000], ['yes', 0]]) {
            recordScene(`cell-${flip}`, 1, 'groups: {a: {count: 1}}\n' +
                        `terrain: {file: cell.r16, size: 40, heights: 8, flip_diagonals: ${flip}}\n`);
            await view(`cell-${flip}.jrec`);
            assert.equal(await browser.run(() => {
                const [field] = window.levelOf(window.viewer.mapView.crowd.snapshot).terrain.fields;
                return field.interpolate(field.heights, 0, field.columns, 0.5, 0.5);
            }), expected);
        }
    },

    async each_frame_shows_its_own_set_of_heightfields() {
        await view('terrain.jrec');
        await browser.press('-', '-');
        const colours = () => Promise.all([-10, 10].map(x => Promise.all([12, 13, 14].map(y => colourAt(x, y)))));
        const [shared, changed] = await colours();
        await browser.press('End');
        await awaitTick(20);
        const later = await colours();
        assert.equal(new Set(shared).size, 3);
        assert.notDeepEqual(later[1], changed);
        assert.deepEqual(await browser.run(() => window.viewer.shown.geometry.parts.map(({piece}) =>
            window.viewer.recording.cache.get(0).geometry.parts.some(part => part.piece === piece))), [true, false]);
    },

    async craters_are_shown_as_they_were_in_each_frame_and_after_a_rollback() {
        writePage('craters.jrec');
        await browser.open('page.html', '#x=0&y=-25&width=150');
        const groundAt = async tick => {
            await goTo(tick);
            return browser.run(points => {
                const {surface, camera} = window.viewer.mapView.levelCache;
                const at = ([x, y]) => surface.indexAt(camera.screenX(x), camera.screenY(y));
                return {heights: points.map(point => Math.round(surface.depths[at(point)])),
                        digest: surface.pixels.reduce((sum, pixel) => Math.imul(sum, 31) + pixel | 0)};
            }, [[-52, -52], [48, -52], [8, -32]]); /* the centres of craters 1, 6 and 10 */
        };
        const first = await groundAt(1), before = await groundAt(10);
        assert.deepEqual([first.heights, before.heights], [[-6, 2, 2], [-6, -6, -6]]);
        assert.deepEqual((await groundAt(11)).heights, [-6, 10, 2]);
        assert.match(await browser.text('position'), /^game tick 6 · 0:01/);
        assert.deepEqual((await groundAt(20)).heights, [-6, 10, 10]);
        assert.deepEqual([await groundAt(10), await groundAt(1)], [before, first]);
        await goTo(13);
    },

    async every_level_of_a_frame_is_shown_as_tiles_come_and_go() {
        writePage('tiles.jrec');
        await browser.open('page.html', '#x=100&y=60&width=300');
        const hasGround = () => browser.run(() => [1, 2, 3, 4, 5].map(tile => {
            const {surface, camera} = window.viewer.mapView.levelCache;
            return Number(surface.depths[surface.indexAt(camera.screenX(32 * tile + 16), camera.screenY(116))] > 0);
        }));
        assert.deepEqual(await hasGround(), [1, 1, 1, 0, 0]);
        await goTo(3);
        assert.deepEqual(await hasGround(), [0, 0, 1, 1, 1]);
    },

    async a_sensor_is_a_dashed_outline_that_hides_nothing() {
        writePage('craters.jrec');
        await browser.open('page.html', '#x=10&y=-5&width=50');
        assert.equal(await colourAt(10, -10), await colourAt(15, -10));
        const edge = await Promise.all(Array.from({length: 30}, (_, i) => colourAt(8.5 + i / 10, -8)));
        assert.deepEqual([edge.includes(SENSOR), edge.includes(await colourAt(15, -10))], [true, true]);
        assert.match(await browser.text('legend'), /Sensors\s+1/);
        assert.doesNotMatch(await browser.text('legend'), /Obstacles|Under cover/);
    },

    async a_hundred_thousand_agents_are_all_drawn() {
        recordScene('host', 3, 'groups:\n  host: {count: 100k, team: 1, goal: [0, 500]}\n');
        await browser.resize(1920, 1080);
        await view('host.jrec');
        await browser.press('1', ' ');
        await awaitTick(3);
        assert.equal(await browser.run(() => {
            const {crowd, camera, context} = window.viewer.mapView;
            const {data, width} = context.getImageData(0, 0, camera.width, camera.height);
            const redAt = (x, y) => data[4 * ((camera.screenY(y) | 0) * width + (camera.screenX(x) | 0))];
            return crowd.x.subarray(0, crowd.snapshot.count).filter((x, i) => redAt(x, crowd.y[i]) > 128).length;
        }), 100000);
    },
};
