/* The impulses on one agent, from the columns that derived/impulses.c writes. They cover every frame, including those
 * that have no snapshot. */
/* global MM, lastAtMost */
/* exported AgentImpulses */
'use strict';

const IMPULSE_KINDS = ['Handoff', 'Push', 'Blast']; /* as enum impulse_kind */

class AgentImpulses {
    /* `columns` is null if the page has none that can be read. The list is in order of time, and in metres. */
    constructor(recording, columns, id) {
        const high = Number(id >> 32n), low = Number(id & 0xffffffffn);
        this.isDamaged = !columns && recording.metadata.impulseSection >= 0;
        this.list = [];
        for (let i = 0; columns && i < columns.frame.length; i++) {
            if (columns.idLow[i] !== low || columns.idHigh[i] !== high) continue;
            const vector = [columns.impulseX[i], columns.impulseY[i], columns.impulseUp[i]];
            const radius = columns.blastRadius[i];
            this.list.push({
                tick: recording.ticks[columns.frame[i]], seconds: recording.seconds[columns.frame[i]],
                kind: IMPULSE_KINDS[columns.kind[i]], vector, speedChange: Math.hypot(...vector) / columns.mass[i],
                x: columns.agentX[i] * MM, y: columns.agentY[i] * MM,
                blast: radius > 0 ? {x: columns.blastX[i] * MM, y: columns.blastY[i] * MM, radius} : null,
            });
        }
        this.ticks = this.list.map(impulse => impulse.tick);
    }

    /* Returns how many have hit by the end of that tick. */
    countUntil(tick) { return lastAtMost(this.ticks, tick) + 1; }
}
