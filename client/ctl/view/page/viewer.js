/* Ties the parts together. It draws only when something has changed, so a paused page is idle. */
/* global $, Bounds, Colours, Inspector, Legend, Plot, Player, Reel, Stage, attachControls, clock, counted, findGroups,
   grouped, groupsOf, idAt, levelOf, rounded, setText, showHeading */
'use strict';

const LOOK_AHEAD_S = [0.05, 0.1], OPENING_SPREAD = 8, OPENING_LEVEL = 2, FOLLOWED_RADIUS = 4;

const boundsOf = groups => groups.reduce((all, group) => all.join(group.bounds), new Bounds());

class Viewer {
    /* The samples are stills from all through the recording, beginning with the first. */
    constructor(reel, samples) {
        this.reel = reel;
        this.player = new Player(reel);
        this.stage = new Stage(reel.contents.upAxis);
        this.plot = new Plot(reel);
        this.colours = new Colours(reel.contents);
        this.legend = new Legend();
        this.inspector = new Inspector(reel);
        this.arrived = samples[0];
        this.group = 0;
        this.isScheduled = false;
        this.drawnAt = null; /* while it plays */

        reel.onload = still => {
            if (still && still.index <= this.player.still) this.arrived = still;
            this.invalidate();
        };
        new ResizeObserver(() => this.resize()).observe($('stage'));
        attachControls(this);
        this.open(samples);
    }

    open(samples) {
        const hasTeams = samples.some(({roster: {team}}) => team.some(each => each !== team[0]));
        this.colourBy(hasTeams ? 'team' : 'speed');
        this.follow(false);

        const groups = findGroups(samples), all = boundsOf(groups), level = levelOf(samples[0]);
        const crowd = groups.length > 1 && all.span > OPENING_SPREAD * groups[0].bounds.span ? groups[0].bounds : all;
        const wider = new Bounds().join(crowd).join(level ? level.bounds : crowd);
        this.stage.camera.fit(crowd.isEmpty || wider.span < OPENING_LEVEL * crowd.span ? wider : crowd);
        $('next-group').hidden = samples.every(still => groupsOf(still).length < 2);
        this.draw(performance.now());
    }

    get shown() { return this.stage.crowd.still; }

    resize() {
        this.stage.resize();
        this.plot.resize();
        this.draw(performance.now());
    }

    colourBy(mode) {
        this.colours.mode = mode;
        for (const each of Object.keys(this.colours.scales))
            $(`by-${each}`).setAttribute('aria-pressed', each === mode);
    }

    choose(id) {
        this.inspector.id = id;
        this.follow(false);
    }

    follow(isFollowing) {
        this.isFollowing = isFollowing && this.inspector.id !== null;
        $('follow').setAttribute('aria-pressed', this.isFollowing);
        const index = this.isFollowing ? this.inspector.indexIn(this.shown) : -1, {camera} = this.stage;
        const radius = index < 0 ? 0 : this.shown.roster.radius[index] * camera.scale;
        if (radius > 0 && radius < FOLLOWED_RADIUS) camera.zoom(FOLLOWED_RADIUS / radius);
    }

    pan(right, down) {
        this.follow(false);
        this.stage.camera.pan(right, down);
    }

    look(bounds) {
        this.follow(false);
        this.stage.camera.fit(bounds);
    }

    fit() {
        const {camera} = this.stage, before = camera.copy(), crowd = boundsOf(groupsOf(this.shown));
        this.look(crowd);
        if (camera.equals(before) && this.shown.level) this.look(crowd.join(levelOf(this.shown).bounds));
    }

    nextGroup() {
        const groups = groupsOf(this.shown);
        if (groups.length > 0) this.look(groups[++this.group % groups.length].bounds);
    }

    click({x, y}) {
        const ring = this.stage.ringAt(x, y), index = this.stage.agentAt(x, y);
        if (ring) this.look(ring.bounds);
        else this.choose(index < 0 ? null : idAt(this.shown.roster, index));
    }

    invalidate() {
        if (this.isScheduled) return;
        this.isScheduled = true;
        requestAnimationFrame(now => {
            this.isScheduled = false;
            this.draw(now);
        });
    }

    /* Places the crowd, and gives the seconds since the start of its still's frame. While the still that is due
     * is being unpacked, the latest to have come stands in. */
    placeCrowd() {
        const {reel, player} = this, due = reel.peek(player.still), still = due || this.arrived;
        const next = player.isPlaying && due ? reel.peek(due.index + 1) : null;
        if (player.isPlaying) {
            for (const seconds of LOOK_AHEAD_S) reel.peek(reel.stillAt(player.tickAfter(seconds)) + 1);
        }
        this.arrived = still;
        const dt = reel.contents.dt[still.frame];
        const glides = next && !reel.hasGapBetween(still.tick, next.tick) && player.tick > still.tick;
        const ticks = glides ? player.tick - still.tick : 0, ticksApart = glides ? next.tick - still.tick : 1;
        this.stage.crowd.place(still, glides ? next : null, ticks / ticksApart, ticksApart * dt);
        return (1 + ticks) * dt;
    }

    draw(now) {
        const {player, stage} = this, {camera, crowd} = stage;
        if (this.drawnAt !== null) player.advance(Math.max(now - this.drawnAt, 0) / 1000);
        this.drawnAt = player.isPlaying ? now : null;

        const seconds = this.placeCrowd(), chosen = this.inspector.indexIn(this.shown);
        if (this.isFollowing && chosen >= 0) Object.assign(camera, {x: crowd.x[chosen], y: crowd.y[chosen]});
        const isFinal = stage.draw(this.colours, seconds, chosen);
        this.legend.show(this.shown, this.colours);
        this.inspector.show(this.shown);
        this.plot.show(player.tick);
        this.showPosition();
        if (player.isPlaying || !isFinal) this.invalidate();
    }

    showPosition() {
        const {reel, player, shown: {tick, frame}} = this, {agentCount, solveUs} = reel.contents;
        const gap = reel.gapAt(player.tick);
        setText($('play'), player.isPlaying ? 'Pause' : 'Play');
        setText($('position'), [`Tick ${grouped(tick)}`, clock(reel.seconds[frame]),
                                counted(agentCount[frame], 'agent'),
                                `${rounded(solveUs[frame] / 1000)} ms`].join('  ·  '));
        $('banner').hidden = !gap;
        if (!gap) return;
        const ticks = gap.first < gap.last ? `Ticks ${grouped(gap.first)} to ${grouped(gap.last)} were`
            : `Tick ${grouped(gap.first)} was`;
        setText($('banner'), `${ticks} ${gap.fate}. This is tick ${grouped(tick)}.`);
    }
}

function giveUp(reason) {
    $('banner').hidden = false;
    $('banner').textContent = reason;
    for (const control of document.querySelectorAll('button, select, input')) control.disabled = true;
}

async function start() {
    if (!window.DecompressionStream) throw new Error('This browser is too old: it lacks DecompressionStream.');
    const reel = await Reel.open(), last = reel.stillTicks.length - 1;
    showHeading(reel.contents);
    if (last < 0) giveUp('This recording holds no frames.');
    else window.viewer = new Viewer(reel, await Promise.all([0, last >> 1, last].map(index => reel.load(index))));
}

window.addEventListener('unhandledrejection', ({reason}) => giveUp(reason.message));
document.addEventListener('DOMContentLoaded', () => start().finally(() => document.body.classList.add('ready')));
