/* The page's entry point and main loop. It draws only when something has changed, so a paused page is idle. */
/* global $, Bounds, Colours, Inspector, Legend, Plot, Player, Recording, MapView, WalkableGround, attachControls,
   formatTime, counted, findGroups, grouped, groupsOf, idAt, levelOf, rounded, setText, showHeading */
'use strict';

const PREFETCH_S = [0.05, 0.1];
const MIN_FOLLOWED_RADIUS = 4; /* in pixels */

/* The initial view shows only the largest group if the whole crowd spans more than MAX_CROWD_RATIO times as much.
 * It includes the level if that spans less than MAX_LEVEL_RATIO times as much as the crowd. */
const MAX_CROWD_RATIO = 8, MAX_LEVEL_RATIO = 2;

const boundsOf = groups => groups.reduce((all, group) => all.join(group.bounds), new Bounds());

class Viewer {
    /* `samples` holds snapshots from across the recording, starting with the first. They decide the initial view.
     * `walkable` is null if the page has no walkable ground. */
    constructor(recording, samples, walkable) {
        this.recording = recording;
        this.walkable = walkable;
        this.player = new Player(recording);
        this.mapView = new MapView(recording.metadata.upAxis);
        this.plot = new Plot(recording);
        this.colours = new Colours(recording.metadata);
        this.legend = new Legend();
        this.inspector = new Inspector(recording);
        this.latestDecoded = samples[0];
        this.group = 0;
        this.isScheduled = false;
        this.drawnAt = null; /* the time of the last draw, during playback */

        recording.onload = snapshot => {
            if (snapshot && snapshot.index <= this.player.snapshotIndex) this.latestDecoded = snapshot;
            this.invalidate();
        };
        new ResizeObserver(() => this.resize()).observe($('map'));
        attachControls(this);
        this.open(samples);
    }

    open(samples) {
        const hasTeams = samples.some(({attributes: {team}}) => team.some(each => each !== team[0]));
        this.colourBy(hasTeams ? 'team' : 'speed');
        this.follow(false);
        for (const id of ['by-arrival', 'show-goals']) $(id).hidden = !this.recording.metadata.hasGoals;
        $('show-goals').setAttribute('aria-pressed', this.mapView.showsGoals);
        $('show-walkable').hidden = !this.walkable;

        const groups = findGroups(samples), all = boundsOf(groups), level = levelOf(samples[0]);
        const crowd = groups.length > 1 && all.span > MAX_CROWD_RATIO * groups[0].bounds.span ? groups[0].bounds : all;
        const wider = new Bounds().join(crowd).join(level ? level.bounds : crowd);
        this.mapView.camera.fit(crowd.isEmpty || wider.span < MAX_LEVEL_RATIO * crowd.span ? wider : crowd);
        $('next-group').hidden = samples.every(snapshot => groupsOf(snapshot).length < 2);
        this.draw(performance.now());
    }

    get shown() { return this.mapView.crowd.snapshot; }

    resize() {
        this.mapView.resize();
        this.plot.resize();
        this.draw(performance.now());
    }

    toggleGoals() {
        this.mapView.showsGoals = !this.mapView.showsGoals;
        $('show-goals').setAttribute('aria-pressed', this.mapView.showsGoals);
    }

    toggleWalkable() {
        this.mapView.walkable = this.mapView.walkable ? null : this.walkable;
        $('show-walkable').setAttribute('aria-pressed', this.mapView.walkable !== null);
    }

    colourBy(mode) {
        if (mode === 'arrival' && !this.recording.metadata.hasGoals) return;
        this.colours.mode = mode;
        for (const each of Object.keys(this.colours.scales))
            $(`by-${each}`).setAttribute('aria-pressed', each === mode);
    }

    select(id) {
        this.inspector.id = id;
        this.follow(false);
    }

    follow(isFollowing) {
        this.isFollowing = isFollowing && this.inspector.id !== null;
        $('follow').setAttribute('aria-pressed', this.isFollowing);
        const index = this.isFollowing ? this.inspector.indexIn(this.shown) : -1, {camera} = this.mapView;
        const radius = index < 0 ? 0 : this.shown.attributes.radius[index] * camera.scale;
        if (radius > 0 && radius < MIN_FOLLOWED_RADIUS) camera.zoom(MIN_FOLLOWED_RADIUS / radius);
    }

    pan(right, down) {
        this.follow(false);
        this.mapView.camera.pan(right, down);
    }

    showBounds(bounds) {
        this.follow(false);
        this.mapView.camera.fit(bounds);
    }

    fit() {
        const {camera} = this.mapView, before = camera.copy(), crowd = boundsOf(groupsOf(this.shown));
        this.showBounds(crowd);
        if (camera.equals(before) && this.shown.level) this.showBounds(crowd.join(levelOf(this.shown).bounds));
    }

    nextGroup() {
        const groups = groupsOf(this.shown);
        if (groups.length > 0) this.showBounds(groups[++this.group % groups.length].bounds);
    }

    click({x, y}) {
        const ring = this.mapView.ringAt(x, y), index = this.mapView.agentAt(x, y);
        if (ring) this.showBounds(ring.bounds);
        else this.select(index < 0 ? null : idAt(this.shown.attributes, index));
    }

    invalidate() {
        if (this.isScheduled) return;
        this.isScheduled = true;
        requestAnimationFrame(now => {
            this.isScheduled = false;
            this.draw(now);
        });
    }

    /* Positions the crowd for the current tick, and returns the seconds since the start of the shown snapshot's frame.
     * While the snapshot that is due is being decoded, the most recently decoded one is shown instead. */
    placeCrowd() {
        const {recording, player} = this;
        const due = recording.peek(player.snapshotIndex), snapshot = due || this.latestDecoded;
        const next = player.isPlaying && due ? recording.peek(due.index + 1) : null;
        if (player.isPlaying) {
            for (const seconds of PREFETCH_S) recording.peek(recording.snapshotAt(player.tickAfter(seconds)) + 1);
        }
        this.latestDecoded = snapshot;
        const dt = recording.metadata.dt[snapshot.frame];
        const interpolates = next && !recording.hasGapBetween(snapshot.tick, next.tick) && player.tick > snapshot.tick;
        const ticks = interpolates ? player.tick - snapshot.tick : 0;
        const ticksApart = interpolates ? next.tick - snapshot.tick : 1;
        this.mapView.crowd.place(snapshot, interpolates ? next : null, ticks / ticksApart, ticksApart * dt);
        return (1 + ticks) * dt;
    }

    draw(now) {
        const {player, mapView} = this, {camera, crowd} = mapView;
        if (this.drawnAt !== null) player.advance(Math.max(now - this.drawnAt, 0) / 1000);
        this.drawnAt = player.isPlaying ? now : null;

        const seconds = this.placeCrowd(), selected = this.inspector.indexIn(this.shown);
        if (this.isFollowing && selected >= 0) Object.assign(camera, {x: crowd.x[selected], y: crowd.y[selected]});
        const isFinal = mapView.draw(this.colours, seconds, selected);
        this.legend.show(this.shown, this.colours, mapView);
        this.inspector.show(this.shown);
        this.plot.show(player.tick);
        this.showPosition();
        if (player.isPlaying || !isFinal) this.invalidate();
    }

    showPosition() {
        const {recording, player, shown: {tick, frame}} = this, {agentCount, solveUs} = recording.metadata;
        const gap = recording.gapAt(player.tick);
        setText($('play'), player.isPlaying ? 'Pause' : 'Play');
        setText($('position'), [`Tick ${grouped(tick)}`, formatTime(recording.seconds[frame]),
                                counted(agentCount[frame], 'agent'),
                                `${rounded(solveUs[frame] / 1000)} ms`].join('  ·  '));
        $('banner').hidden = !gap;
        if (!gap) return;
        const ticks = gap.first < gap.last ? `Ticks ${grouped(gap.first)} to ${grouped(gap.last)} were`
            : `Tick ${grouped(gap.first)} was`;
        setText($('banner'), `${ticks} ${gap.reason}. This is tick ${grouped(tick)}.`);
    }
}

function showFailure(reason) {
    $('banner').hidden = false;
    $('banner').textContent = reason;
    for (const control of document.querySelectorAll('button, select, input')) control.disabled = true;
}

async function start() {
    if (!window.DecompressionStream) throw new Error('This browser is too old: it lacks DecompressionStream.');
    const recording = await Recording.open(), last = recording.snapshotTicks.length - 1;
    showHeading(recording.metadata);
    if (last < 0) {
        showFailure('This recording holds no frames.');
        return;
    }
    const samples = await Promise.all([0, last >> 1, last].map(index => recording.load(index)));
    const {walkableSection} = recording.metadata;
    const walkable = walkableSection < 0 ? null : new WalkableGround(await recording.decoder.decode(walkableSection));
    window.viewer = new Viewer(recording, samples, walkable);
}

window.addEventListener('unhandledrejection', ({reason}) => showFailure(reason.message));
document.addEventListener('DOMContentLoaded', () => start().finally(() => document.body.classList.add('ready')));
