/* Input handling: keys, buttons, the mouse and touch. */
/* global $, parseId, parseTick, quoted, row, showNotice */
/* exported attachControls */
'use strict';

const ZOOM_STEP = 1.5, PAN_FRACTION = 0.15, DRAG_THRESHOLD = 4, SHIFT_STEP = 10;
const MOUSE_REACH = 4, TOUCH_REACH = 10; /* how near a spike a pointer must be, in CSS pixels */

function changeRate(viewer, steps) {
    const rate = $('rate');
    if (rate.options[rate.selectedIndex + steps]) rate.selectedIndex += steps;
    viewer.player.rate = Number(rate.value);
}

function toggleHelp() {
    if ($('help').open) $('help').close();
    else $('help').showModal();
}

function toggleOptions() {
    $('show-options').setAttribute('aria-expanded', document.body.classList.toggle('shows-options'));
}

function editField(id) {
    $(id).focus();
    $(id).select();
}

/* Each row holds a description, the key names to show in the help, and a map from keys to actions. */
function keyTable(viewer) {
    const {player, cutControl, mapView} = viewer, {camera} = mapView;
    const pan = (right, down) => ({shiftKey}) => {
        const pixels = PAN_FRACTION * camera.height / (shiftKey ? SHIFT_STEP : 1);
        mapView.canvas.focus(); /* which shows the crosshair */
        viewer.pan(right * pixels, down * pixels);
    };
    const step = count => event => player.step(event.shiftKey ? SHIFT_STEP * count : count);
    const zoom = factor => () => camera.zoom(factor);
    const colourKeys = Object.keys(viewer.colours.scales).map((mode, i) => [i + 1, () => viewer.colourBy(mode)]);
    return [
        ['Play or pause', 'Space', {' ': () => player.toggle()}],
        ['Step a frame, or ten with Shift', '← →', {arrowleft: step(-1), arrowright: step(1)}],
        ['First or last tick', 'Home End', {home: () => player.seek(-Infinity), end: () => player.seek(Infinity)}],
        ['Type a tick', 'T', {t: () => editField('tick')}],
        ['Go to the slowest frame, or the highest pressure', 'X P',
         {x: () => viewer.goToSlowest(), p: () => viewer.goToPeakPressure()}],
        ['Slower or faster', '[ ]', {'[': () => changeRate(viewer, -1), ']': () => changeRate(viewer, 1)}],
        ['Colour by team, speed, pressure, arrival, profile or height', '1 to 6', Object.fromEntries(colourKeys)],
        ['Show the goals, or the walkable ground', 'O N',
         {o: () => viewer.showGoals(!mapView.showsGoals), n: () => viewer.showWalkable(!mapView.walkable)}],
        ['Raise or lower the cut, above which all is hidden', 'PgUp PgDn',
         {pageup: () => cutControl.move(1), pagedown: () => cutControl.move(-1)}],
        ['Zoom (or use the wheel)', '+ −', {'+': zoom(ZOOM_STEP), '=': zoom(ZOOM_STEP), '-': zoom(1 / ZOOM_STEP)}],
        ['Pan, finely with Shift (or drag)', 'W A S D', {w: pan(0, -1), a: pan(-1, 0), s: pan(0, 1), d: pan(1, 0)}],
        ['Fit the crowd; again for the level too', '0', {0: () => viewer.fit()}],
        ['Go to the next group', 'G', {g: () => viewer.nextGroup()}],
        ['Mirror, for a left-handed world', 'M', {m: () => { mapView.isMirrored = !mapView.isMirrored; }}],
        ['Choose the agent nearest the centre', 'Enter', {enter: () => viewer.selectNearestToCentre()}],
        ['Choose an agent by id', '/', {'/': () => editField('find')}],
        ['Choose the previous or next id', ', .', {',': () => viewer.selectNext(-1), '.': () => viewer.selectNext(1)}],
        ['Follow the agent; cut at its storey', 'F C',
         {f: () => viewer.follow(!viewer.isFollowing), c: () => viewer.toggleCutAtAgent()}],
        ['Go to its previous or next impulse', 'J K',
         {j: () => viewer.goToImpulse(-1), k: () => viewer.goToImpulse(1)}],
        ['Close the message, or the agent', 'Esc',
         {escape: () => $('notice').hidden ? viewer.select(null) : showNotice('')}],
        ['Show these keys', '?', {'?': toggleHelp}],
    ];
}

/* Whether the element that has the focus uses the key itself. */
function isForControl({target, key}) {
    if ($('help').open) return key !== '?';
    if (target.matches('input[type="text"]')) return true;
    if (target.matches('input') && /^(Arrow|Page|Home|End)/.test(key)) return true;
    if (target.matches('button, select, summary') && [' ', 'Enter'].includes(key)) return true;
    return target === $('inspector') && key.startsWith('Page');
}

function attachKeys(viewer) {
    const table = keyTable(viewer), actions = new Map(table.flatMap(([, , keys]) => Object.entries(keys)));
    $('keys').append(...table.map(([what, names]) => row(what, names)));
    document.addEventListener('keydown', event => {
        const action = actions.get(event.key.toLowerCase());
        const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState('AltGraph');
        if (!action || isShortcut || isForControl(event)) return;
        event.preventDefault();
        action(event);
        viewer.invalidate();
    });
}

function attachButtons(viewer) {
    const {player, mapView} = viewer, {camera} = mapView;
    const actions = {
        'play': () => player.toggle(),
        'back': () => player.step(-1),
        'forward': () => player.step(1),
        'go-to-slowest': () => viewer.goToSlowest(),
        'go-to-pressure': () => viewer.goToPeakPressure(),
        'show-goals': () => viewer.showGoals(!mapView.showsGoals),
        'show-walkable': () => viewer.showWalkable(!mapView.walkable),
        'zoom-in': () => camera.zoom(ZOOM_STEP),
        'zoom-out': () => camera.zoom(1 / ZOOM_STEP),
        'fit': () => viewer.fit(),
        'next-group': () => viewer.nextGroup(),
        'follow': () => viewer.follow(!viewer.isFollowing),
        'deselect': () => viewer.select(null),
        'cut-at-agent': () => viewer.toggleCutAtAgent(),
        'previous-impulse': () => viewer.goToImpulse(-1),
        'next-impulse': () => viewer.goToImpulse(1),
        'close-notice': () => showNotice(''),
        'show-options': toggleOptions,
        'show-help': toggleHelp,
        'close-help': toggleHelp,
    };
    for (const mode of viewer.colours.modes) actions[`by-${mode}`] = () => viewer.colourBy(mode);
    const attach = (button, action) => {
        button.onclick = event => {
            if (event.detail > 0) button.blur(); /* after a click, Space should play rather than click again */
            action();
            viewer.invalidate();
        };
    };
    for (const [id, action] of Object.entries(actions)) attach($(id), action);
    for (const button of [...$('impulses').children, $('go-to-agent')])
        attach(button, () => viewer.goToFirstSnapshotFrom(Number(button.value)));
    $('rate').onchange = () => changeRate(viewer, 0);
    $('cut').oninput = () => {
        viewer.cutControl.slideTo(Number($('cut').value));
        viewer.invalidate();
    };
}

/* `accept` takes the field's text at Enter, and returns what is wrong with it, or else nothing. */
function attachField(viewer, field, accept) {
    field.oninput = () => field.removeAttribute('aria-invalid');
    field.onblur = () => viewer.invalidate();
    field.onkeydown = ({key}) => {
        if (key === 'Escape') viewer.mapView.canvas.focus();
        if (key !== 'Enter') return;
        showNotice('');
        const complaint = accept(field.value);
        field.setAttribute('aria-invalid', Boolean(complaint));
        if (complaint) showNotice(complaint);
        else viewer.mapView.canvas.focus();
    };
}

function attachFields(viewer) {
    attachField(viewer, $('find'), text => {
        const id = parseId(text);
        if (id === null) return `${quoted(text)} is not an id. An id is a 64-bit whole number, such as 17 or 0x11.`;
        viewer.select(id);
        viewer.follow(true);
        return '';
    });
    attachField(viewer, $('tick'), text => {
        const tick = parseTick(text);
        if (tick === null) return `${quoted(text)} is not a tick. ${viewer.rangeText}`;
        viewer.goToTick(tick);
        return '';
    });
    $('tick').onfocus = () => $('tick').select();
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
        plot.hover(event.offsetX, event.pointerType === 'touch' ? TOUCH_REACH : MOUSE_REACH, player);
        if (canvas.hasPointerCapture(event.pointerId)) {
            player.isPlaying = false;
            player.seek(plot.hovered);
            viewer.invalidate();
        }
        viewer.showPlot();
    };
    canvas.onpointerleave = () => {
        plot.endHover();
        viewer.showPlot();
    };
}

function attachControls(viewer) {
    for (const attach of [attachKeys, attachButtons, attachFields, attachPointer, attachScrubbing]) attach(viewer);
    changeRate(viewer, 0); /* browsers keep the selected rate across a reload */
}
