/* Everything that is known of the chosen agent. It is chosen by id, so the choice survives as others come and go. */
/* global AgentImpulses, Trail, indexOfId */
/* exported AgentSelection */
'use strict';

/* Returns the indices of the goals that an order names. Each member of a shared world has its own ids. */
function goalsOfOrder({goalId, memberGoals}, id, member) {
    const first = memberGoals.subarray(0, member).reduce((sum, count) => sum + count, 0), goals = [];
    for (let i = first; i < first + memberGoals[member]; i++) if (goalId[i] === id) goals.push(i);
    return goals;
}

class AgentSelection {
    constructor(viewer, id) {
        const {recording, player} = viewer;
        Object.assign(this, {recording, id, routes: viewer.routes});
        this.inspections = new WeakMap();
        this.impulses = null; /* until they have been decoded */
        this.trail = new Trail(recording, id, player, index => {
            if (index <= player.snapshotIndex || this.trail.isComplete) viewer.invalidate();
        });
        recording.loadImpulses().then(columns => {
            this.impulses = new AgentImpulses(recording, columns, id);
            viewer.invalidate();
        });
    }

    cancel() { this.trail.isCancelled = true; }

    /* Returns the agent's row in a snapshot, or -1. */
    indexIn(snapshot) { return indexOfId(snapshot.attributes, this.id); }

    /* Decodes what only the chosen agent needs of a snapshot, into `inspections`. The recording waits for this before
     * it offers a snapshot, so the panel and the picture always show the same tick. */
    async inspect(snapshot) {
        const {recording} = this, row = this.indexIn(snapshot);
        const [detail, route] = row < 0 ? [] : await Promise.all([
            recording.decode(recording.metadata.snapshotDetail[snapshot.index]),
            this.routes.find(snapshot.index, row)]);
        const inspection = {row, isDamaged: row >= 0 && !detail, desired: null, order: null, route};
        if (detail) Object.assign(inspection, {contacts: detail.contacts[row], groundId: detail.groundId[row]});
        if (detail && detail.desiredX.length > 0)
            inspection.desired = [detail.desiredX[row], detail.desiredY[row], detail.desiredUp[row]];
        if (detail && detail.orderGoal[row]) {
            const id = detail.orderGoal[row];
            inspection.order = {id, speed: detail.orderSpeed[row],
                                goals: goalsOfOrder(snapshot.motion, id, detail.orderMember[row])};
        }
        this.inspections.set(snapshot, inspection);
    }
}
