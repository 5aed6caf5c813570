/* The page's entry point and main loop. It draws only when something has changed, so a paused page is idle. */
/* global $, Address, AgentSelection, Bounds, Colours, CutControl, Inspector, Legend, Plot, Player, Recording, Routes,
   MapView, WalkableGround, attachControls, clamp, formatTime, counted, findGroups, grouped, groupsOf, idAt, levelOf,
   rounded, setText, showFailure, showHeading, showNotice */
'use strict';

const PREFETCH_S = [0.05, 0.1];
const MIN_FOLLOWED_RADIUS = 4; /* in pixels */
const REVEAL_MARGIN = 48; /* in CSS pixels; the buttons and the ruler are nearer than this to the edge */

/* The initial view shows only the largest group if the whole crowd spans more than MAX_CROWD_RATIO times as much.
 * It includes the level if that spans less than MAX_LEVEL_RATIO times as much as the crowd. */
const MAX_CROWD_RATIO = 8, MAX_LEVEL_RATIO = 2;

const boundsOf = groups => groups.reduce((all, group) => all.join(group.bounds), new Bounds());

class Viewer {
    /* `samples` holds snapshots from across the recording, in order. They decide the initial view.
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
        this.cutControl = new CutControl(recording.metadata);
        this.routes = new Routes(recording);
        this.address = new Address(this);
        this.selection = null;
        this.revealsAgent = false; /* the chosen agent is to be brought into view, once the due snapshot is shown */
        this.latestDecoded = samples[0];
        this.group = 0;
        this.slowRank = -1; /* of the frame that goToSlowest went to last */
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
        $('show-walkable').hidden = !this.walkable;
        $('go-to-pressure').disabled = !this.hasPressure;

        const groups = findGroups(samples), all = boundsOf(groups), level = levelOf(samples[0]);
        const crowd = groups.length > 1 && all.span > MAX_CROWD_RATIO * groups[0].bounds.span ? groups[0].bounds : all;
        const wider = new Bounds().join(crowd).join(level ? level.bounds : crowd);
        this.mapView.camera.fit(crowd.isEmpty || wider.span < MAX_LEVEL_RATIO * crowd.span ? wider : crowd);
        $('next-group').hidden = samples.every(snapshot => groupsOf(snapshot).length < 2);
        this.placeCrowd();
        this.address.read();
        this.draw(performance.now());
    }

    get shown() { return this.mapView.crowd.snapshot; }

    get selectedIndex() { return this.selection ? this.selection.indexIn(this.shown) : -1; }

    /* A chosen agent that is in view stays so. */
    resize() {
        const wasInView = this.isAgentWithin(REVEAL_MARGIN);
        this.mapView.resize();
        this.plot.resize();
        if (wasInView && !this.isAgentWithin(REVEAL_MARGIN)) this.revealsAgent = true;
        this.draw(performance.now());
    }

    /* ---- What is shown */

    showGoals(isShown) {
        this.mapView.showsGoals = isShown;
        $('show-goals').setAttribute('aria-pressed', isShown);
    }

    showWalkable(isShown) {
        this.mapView.walkable = isShown ? this.walkable : null;
        $('show-walkable').setAttribute('aria-pressed', this.mapView.walkable !== null);
    }

    colourBy(mode) {
        if (!this.colours.modes.includes(mode)) return;
        this.colours.mode = mode;
        for (const each of this.colours.modes) $(`by-${each}`).setAttribute('aria-pressed', each === mode);
    }

    toggleCutAtAgent() {
        if (this.selection) this.cutControl.set(this.cutControl.setting === 'agent' ? Infinity : 'agent');
    }

    /* ---- Going to a moment */

    get rangeText() { return `This page has ticks ${grouped(this.player.first)} to ${grouped(this.player.last)}.`; }

    /* Pauses at the tick, or at the nearest that the page has, and then says so. */
    goToTick(tick) {
        const {player} = this;
        player.isPlaying = false;
        player.seek(tick);
        const reason = tick < player.first || tick > player.last ? this.rangeText
            : `Tick ${grouped(tick)} is not in this page.`;
        showNotice(player.tick === tick ? '' : `${reason} The nearest to it is tick ${grouped(player.tick)}.`);
        this.invalidate();
    }

    /* An impulse's effect is seen only after it, so the nearest snapshot would not do. */
    goToFirstSnapshotFrom(tick) {
        const ticks = this.recording.snapshotTicks, index = this.recording.snapshotAt(tick);
        this.goToTick(ticks[Math.min(ticks[index] < tick ? index + 1 : index, ticks.length - 1)]);
        this.revealsAgent = true;
    }

    /* Used again, this goes on to the next slowest, since the slowest of all is often just the first frame. */
    goToSlowest() {
        const {ticks, metadata: {snapshotFrame, solveUs}} = this.recording;
        const frames = snapshotFrame.slice().sort((a, b) => solveUs[b] - solveUs[a] || a - b);
        const isAgain = this.player.tick === ticks[frames[this.slowRank]];
        this.slowRank = isAgain ? (this.slowRank + 1) % frames.length : 0;
        this.goToTick(ticks[frames[this.slowRank]]);
    }

    get hasPressure() { return this.recording.metadata.peakPressure[this.recording.metadata.peakPressureFrame] > 0; }

    goToPeakPressure() {
        const {ticks, metadata: {peakPressureFrame, peakPressureId: [high, low]}} = this.recording;
        if (!this.hasPressure) return;
        this.goToTick(ticks[peakPressureFrame]);
        this.colourBy('pressure');
        this.select(idAt({idHigh: [high], idLow: [low]}, 0));
        this.follow(true);
    }

    /* Backward, this passes over the impulses that the present snapshot is the first to show. */
    goToImpulse(direction) {
        const impulses = this.selection && this.selection.impulses, {snapshotIndex} = this.player;
        if (!impulses) return;
        const {snapshotTicks} = this.recording;
        const impulse = impulses.list[direction > 0 ? impulses.countUntil(snapshotTicks[snapshotIndex])
            : impulses.countUntil(snapshotIndex > 0 ? snapshotTicks[snapshotIndex - 1] : -1) - 1];
        if (impulse) this.goToFirstSnapshotFrom(impulse.tick);
    }

    /* ---- The chosen agent */

    select(id) {
        const {mapView} = this;
        if (this.selection) this.selection.cancel();
        this.recording.selection = this.selection = id === null ? null : new AgentSelection(this, id);
        if (id === null && $('inspector').contains(document.activeElement)) mapView.canvas.focus();
        if (id === null && this.cutControl.setting === 'agent') this.cutControl.set(Infinity);
        $('inspector').hidden = id === null;
        mapView.resize();
        this.follow(false);
        this.revealsAgent = id !== null;
    }

    selectNext(direction) {
        const {shown, selectedIndex: index, isFollowing} = this;
        if (shown.count === 0) return;
        this.select(idAt(shown.attributes, index < 0 ? 0 : clamp(index + direction, 0, shown.count - 1)));
        this.follow(isFollowing);
    }

    selectNearestToCentre() {
        const {camera, crowd} = this.mapView, index = crowd.pick(camera.x, camera.y, Infinity);
        if (index >= 0) this.select(idAt(this.shown.attributes, index));
    }

    follow(isFollowing) {
        this.isFollowing = isFollowing && this.selection !== null;
        $('follow').setAttribute('aria-pressed', this.isFollowing);
        const index = this.isFollowing ? this.selectedIndex : -1, {camera} = this.mapView;
        const radius = index < 0 ? 0 : this.shown.attributes.radius[index] * camera.scale;
        if (radius > 0 && radius < MIN_FOLLOWED_RADIUS) camera.zoom(MIN_FOLLOWED_RADIUS / radius);
    }

    /* Whether the chosen agent is in the picture, and at least that many CSS pixels from every edge. */
    isAgentWithin(margin) {
        const {camera, crowd, pixelRatio} = this.mapView, index = this.selectedIndex;
        const x = camera.screenX(crowd.x[index]), y = camera.screenY(crowd.y[index]);
        return index >= 0 && Math.min(x, y, camera.width - x, camera.height - y) >= margin * pixelRatio;
    }

    /* Moves the camera and the cut to the chosen agent, as far as the user has asked for that. */
    trackAgent() {
        const {camera, crowd} = this.mapView, index = this.selectedIndex;
        const reveals = this.revealsAgent && this.shown.index === this.player.snapshotIndex;
        if (reveals) this.revealsAgent = false;
        if (index < 0) return;
        if (this.isFollowing || reveals && !this.isAgentWithin(REVEAL_MARGIN))
            Object.assign(camera, {x: crowd.x[index], y: crowd.y[index]});
        this.cutControl.track(this.shown, index, this.recording.metadata.unitsPerMetre);
    }

    /* ---- The camera */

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
        if (camera.equals(before) && this.shown.geometry) this.showBounds(crowd.join(levelOf(this.shown).bounds));
    }

    nextGroup() {
        const groups = groupsOf(this.shown);
        if (groups.length > 0) this.showBounds(groups[++this.group % groups.length].bounds);
    }

    /* The panel takes its space from the picture. What was clicked stays under the pointer all the same. */
    click({x, y}) {
        const {mapView} = this, {camera} = mapView, ring = mapView.ringAt(x, y), index = mapView.agentAt(x, y);
        if (ring) {
            this.showBounds(ring.bounds);
            return;
        }
        const [groundX, groundY] = [camera.groundX(x), camera.groundY(y)];
        this.select(index < 0 ? null : idAt(this.shown.attributes, index));
        camera.pan(camera.screenX(groundX) - x, camera.screenY(groundY) - y);
    }

    /* ---- Drawing */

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
        /* The snapshot that stands in for a damaged one must be inspected for a newly chosen agent. */
        if (recording.damagedSnapshots.has(player.snapshotIndex)) recording.peek(snapshot.index);
        this.latestDecoded = snapshot;
        const dt = recording.metadata.dt[snapshot.frame];
        const interpolates = next && !recording.hasGapBetween(snapshot.tick, next.tick) && player.tick > snapshot.tick;
        const ticks = interpolates ? player.tick - snapshot.tick : 0;
        const ticksApart = interpolates ? next.tick - snapshot.tick : 1;
        this.mapView.crowd.place(snapshot, interpolates ? next : null, ticks / ticksApart, ticksApart * dt);
        return (1 + ticks) * dt;
    }

    draw(now) {
        const {player, mapView, selection} = this;
        if (document.body.classList.contains('failed')) return;
        if (this.drawnAt !== null) player.advance(Math.max(now - this.drawnAt, 0) / 1000);
        this.drawnAt = player.isPlaying ? now : null;

        const seconds = this.placeCrowd();
        this.trackAgent();
        mapView.cut = this.cutControl.height;
        const isFinal = mapView.draw(this.colours, seconds, selection);
        this.legend.show(this.shown, this.colours, mapView);
        if (selection) this.inspector.show(selection, this.shown);
        this.showPlot();
        this.showPosition();
        this.showBanner();
        this.address.write();
        if (player.isPlaying || !isFinal) this.invalidate();
    }

    showPlot() { this.plot.show(this.player.tick, this.selection && this.selection.impulses); }

    showPosition() {
        const {recording, player, shown: {tick, frame}} = this, {agentCount, solveUs} = recording.metadata;
        setText($('play'), player.isPlaying ? 'Pause' : 'Play');
        if (document.activeElement !== $('tick')) {
            $('tick').value = grouped(tick);
            $('tick').removeAttribute('aria-invalid');
        }
        const gameTick = recording.gameTickOf(frame);
        setText($('position'), [...gameTick ? [`game tick ${gameTick.toLocaleString('en-US')}`] : [],
                                formatTime(recording.seconds[frame]), counted(agentCount[frame], 'agent'),
                                `${rounded(solveUs[frame] / 1000)} ms`].join(' · '));
    }

    /* Says why the picture is not of the present tick. */
    showBanner() {
        const {recording, player} = this, due = recording.snapshotTicks[player.snapshotIndex];
        const gap = recording.damagedSnapshots.has(player.snapshotIndex)
            ? {first: due, last: due, reason: 'damaged in this page'} : recording.gapAt(player.tick);
        $('banner').hidden = !gap;
        if (!gap) return;
        const ticks = gap.first < gap.last ? `Ticks ${grouped(gap.first)} to ${grouped(gap.last)} were`
            : `Tick ${grouped(gap.first)} was`;
        setText($('banner'), `${ticks} ${gap.reason}. This is tick ${grouped(this.shown.tick)}.`);
    }
}

/* Returns the first, middle and last snapshots. If all three are damaged, it returns any that is not. */
async function loadSamples(recording) {
    const last = recording.snapshotTicks.length - 1;
    let samples = await Promise.all([0, last >> 1, last].map(index => recording.load(index)));
    for (let index = 1; index < last && !samples.some(Boolean); index++) samples = [await recording.load(index)];
    return samples.filter(Boolean);
}

/* Returns what keeps the page from being shown, or else nothing. */
async function start() {
    const damaged = 'This page is damaged: its data cannot be read. Fetch or write it again.';
    const recording = await Recording.open();
    if (!recording) return damaged;
    showHeading(recording.metadata);
    if (recording.snapshotTicks.length === 0) return 'This recording holds no frames that can be read.';
    const samples = await loadSamples(recording);
    if (samples.length === 0) return damaged;
    const walkable = await recording.decode(recording.metadata.walkableSection);
    window.viewer = new Viewer(recording, samples, walkable && new WalkableGround(walkable));
    return '';
}

document.addEventListener('DOMContentLoaded', async () => {
    if (document.body.classList.contains('failed')) return;
    const failure = await start();
    if (failure) showFailure(failure);
    document.body.classList.add('ready');
});
