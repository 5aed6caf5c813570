/* Input handling: keys, buttons, the mouse and touch. */
/* global $, row */
/* exported attachControls */
'use strict';

const ZOOM_STEP = 1.5, PAN_FRACTION = 0.15, DRAG_THRESHOLD = 4, SHIFT_STEP = 10;

function changeRate(viewer, steps) {
    const rate = $('rate');
    if (rate.options[rate.selectedIndex + steps]) rate.selectedIndex += steps;
    viewer.player.rate = Number(rate.value);
}

function toggleHelp() { $('help').hidden = !$('help').hidden; }

/* Each row holds a description, the key names to show in the help, and a map from keys to actions. */
function keyTable(viewer) {
    const {player, mapView: {camera}} = viewer;
    const pan = (right, down) => () =>
        viewer.pan(right * PAN_FRACTION * camera.height, down * PAN_FRACTION * camera.height);
    const step = count => event => player.step(event.shiftKey ? SHIFT_STEP * count : count);
    const zoom = factor => () => camera.zoom(factor);
    const colour = mode => () => viewer.colourBy(mode);
    return [
        ['Play or pause', 'Space', {' ': () => player.toggle()}],
        ['Step a frame, or ten with Shift', '← →', {arrowleft: step(-1), arrowright: step(1)}],
        ['First or last tick', 'Home End', {home: () => player.seek(-Infinity), end: () => player.seek(Infinity)}],
        ['Slower or faster', '[ ]', {'[': () => changeRate(viewer, -1), ']': () => changeRate(viewer, 1)}],
        ['Colour by team, speed, pressure or arrival', '1 2 3 4',
         {1: colour('team'), 2: colour('speed'), 3: colour('pressure'), 4: colour('arrival')}],
        ['Show the goals, or the walkable ground', 'O N',
         {o: () => viewer.toggleGoals(), n: () => viewer.toggleWalkable()}],
        ['Zoom (or use the wheel)', '+ −', {'+': zoom(ZOOM_STEP), '=': zoom(ZOOM_STEP), '-': zoom(1 / ZOOM_STEP)}],
        ['Pan (or drag)', 'W A S D', {w: pan(0, -1), a: pan(-1, 0), s: pan(0, 1), d: pan(1, 0)}],
        ['Fit the crowd; again for the level too', '0', {0: () => viewer.fit()}],
        ['Go to the next group', 'G', {g: () => viewer.nextGroup()}],
        ['Mirror, for a left-handed world', 'M', {m: () => { camera.down *= -1; }}],
        ['Find an agent by id', '/', {'/': () => $('find').select()}],
        ['Follow the selected agent', 'F', {f: () => viewer.follow(!viewer.isFollowing)}],
        ['Close', 'Esc', {escape: () => $('help').hidden ? viewer.select(null) : toggleHelp()}],
        ['Show these keys', '?', {'?': toggleHelp}],
    ];
}

function attachKeys(viewer) {
    const table = keyTable(viewer), actions = new Map(table.flatMap(([, , keys]) => Object.entries(keys)));
    $('keys').append(...table.map(([what, names]) => row(what, names)));
    document.addEventListener('keydown', event => {
        const action = actions.get(event.key.toLowerCase());
        const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState('AltGraph');
        const isForControl = event.target === $('find') || event.key === ' ' && event.target.matches('button, select');
        if (!action || isShortcut || isForControl) return;
        event.preventDefault();
        action(event);
        viewer.invalidate();
    });
}

function attachButtons(viewer) {
    const {player, mapView: {camera}} = viewer;
    const actions = {
        'play': () => player.toggle(),
        'back': () => player.step(-1),
        'forward': () => player.step(1),
        'by-team': () => viewer.colourBy('team'),
        'by-speed': () => viewer.colourBy('speed'),
        'by-pressure': () => viewer.colourBy('pressure'),
        'by-arrival': () => viewer.colourBy('arrival'),
        'show-goals': () => viewer.toggleGoals(),
        'show-walkable': () => viewer.toggleWalkable(),
        'zoom-in': () => camera.zoom(ZOOM_STEP),
        'zoom-out': () => camera.zoom(1 / ZOOM_STEP),
        'fit': () => viewer.fit(),
        'next-group': () => viewer.nextGroup(),
        'follow': () => viewer.follow(!viewer.isFollowing),
        'deselect': () => viewer.select(null),
        'show-help': toggleHelp,
    };
    for (const [id, action] of Object.entries(actions)) {
        $(id).onclick = event => {
            if (event.detail > 0) $(id).blur(); /* after a click, Space should play rather than click again */
            action();
            viewer.invalidate();
        };
    }
    $('rate').onchange = () => changeRate(viewer, 0);
}

function attachFind(viewer) {
    const find = $('find');
    find.oninput = () => find.removeAttribute('aria-invalid');
    find.onkeydown = ({key}) => {
        if (key === 'Escape') find.blur();
        if (key !== 'Enter') return;
        const text = find.value.replace(/[\s,_]/g, '');
        const isId = /^(\d+|0x[\da-f]+)$/i.test(text) && BigInt(text) < 1n << 64n;
        find.setAttribute('aria-invalid', !isId);
        if (!isId) return;
        find.blur();
        viewer.select(BigInt(text));
        viewer.follow(true);
        viewer.invalidate();
    };
}

/* One pointer pans or clicks. Two pointers pinch to zoom. */
function attachPointer(viewer) {
    const {mapView} = viewer, {canvas, camera} = mapView, pointers = new Map();
    const positionOf = event => ({x: event.offsetX * mapView.pixelRatio, y: event.offsetY * mapView.pixelRatio});
    const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
    canvas.onpointerdown = event => {
        if (event.button !== 0) return;
        canvas.setPointerCapture(event.pointerId);
        pointers.set(event.pointerId, positionOf(event));
    };
    canvas.onpointermove = event => {
        const before = pointers.get(event.pointerId), now = positionOf(event);
        if (!before) return;
        const isBelowThreshold = distance(before, now) < DRAG_THRESHOLD * mapView.pixelRatio;
        if (isBelowThreshold && !canvas.classList.contains('dragged')) return;
        canvas.classList.add('dragged');
        const other = [...pointers.values()].find(position => position !== before);
        if (other) camera.zoom((distance(now, other) + 1) / (distance(before, other) + 1), other.x, other.y);
        else viewer.pan(before.x - now.x, before.y - now.y);
        pointers.set(event.pointerId, now);
        viewer.invalidate();
    };
    canvas.onpointerup = canvas.onpointercancel = event => {
        if (!pointers.delete(event.pointerId)) return;
        if (event.type === 'pointerup' && !canvas.classList.contains('dragged')) viewer.click(positionOf(event));
        if (pointers.size === 0) canvas.classList.remove('dragged');
        viewer.invalidate();
    };
    canvas.addEventListener('wheel', event => {
        const {x, y} = positionOf(event), pixels = event.deltaY * (event.deltaMode === event.DOM_DELTA_PIXEL ? 1 : 30);
        event.preventDefault();
        camera.zoom(2 ** (-pixels / (event.ctrlKey ? 80 : 300)), x, y); /* a touchpad's pinch sets ctrlKey */
        viewer.invalidate();
    }, {passive: false});
}

function attachScrubbing(viewer) {
    const {plot, player} = viewer, {canvas} = plot;
    canvas.onpointerdown = canvas.onpointermove = event => {
        if (event.type === 'pointerdown') canvas.setPointerCapture(event.pointerId);
        else if (!canvas.hasPointerCapture(event.pointerId)) return;
        player.isPlaying = false;
        player.seek(plot.tickAt(event.offsetX));
        viewer.invalidate();
    };
}

function attachControls(viewer) {
    for (const attach of [attachKeys, attachButtons, attachFind, attachPointer, attachScrubbing]) attach(viewer);
    changeRate(viewer, 0); /* browsers keep the selected rate across a reload */
}
