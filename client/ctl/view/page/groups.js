/* Finds the parts of a crowd that stand far apart, which no one zoom can show. */
/* global MM, Bounds */
/* exported findGroups, groupsOf */
'use strict';

const CELL_SHIFT = 18; /* 262 m */
const CELLS_IN_ROW = 1 << 33 - CELL_SHIFT;
const NEIGHBOURS = [-1, 0, 1].flatMap(dy => [-1, 0, 1].map(dx => dy * CELLS_IN_ROW + dx));

function fillCells(cells, {count, motion: {x, y}, roster: {radius}}) {
    let latestKey = NaN, cell = null;
    for (let i = 0; i < count; i++) {
        const key = (y[i] >> CELL_SHIFT) * CELLS_IN_ROW + (x[i] >> CELL_SHIFT);
        if (key !== latestKey) {
            if (!cells.has(key)) cells.set(key, {count: 0, bounds: new Bounds()});
            cell = cells.get(key);
            latestKey = key;
        }
        cell.count++;
        cell.bounds.add(x[i] * MM, y[i] * MM, radius[i]);
    }
}

/* Takes a cell out, with all that touch it. */
function takeGroup(cells, firstKey) {
    const group = {count: 0, bounds: new Bounds()};
    for (const keys = [firstKey]; keys.length > 0;) {
        const key = keys.pop(), cell = cells.get(key);
        if (!cell) continue;
        cells.delete(key);
        group.count += cell.count;
        group.bounds.join(cell.bounds);
        for (const offset of NEIGHBOURS) keys.push(key + offset);
    }
    return group;
}

/* Of the stills laid over each other, the largest first. */
function findGroups(stills) {
    const cells = new Map(), groups = [];
    for (const still of stills) fillCells(cells, still);
    for (const key of cells.keys()) groups.push(takeGroup(cells, key));
    return groups.sort((a, b) => b.count - a.count);
}

function groupsOf(still) {
    if (!still.groups) still.groups = findGroups([still]);
    return still.groups;
}
