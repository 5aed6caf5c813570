/* Reads routes from the forest of nodes that derived/routes.h describes. */
/* global CM, lastAtMost */
/* exported Routes */
'use strict';

const [ROUTE_END, ROUTE_UNTRACED] = [0, 1];
const MAX_CACHED_ROUTE_SECTIONS = 256;

class Routes {
    constructor(recording) {
        this.recording = recording;
        this.nodeSections = new Map();
    }

    /* Returns the nodes that a snapshot added. */
    nodesOf(index) {
        const {recording, nodeSections} = this;
        if (nodeSections.size > MAX_CACHED_ROUTE_SECTIONS) nodeSections.clear();
        if (!nodeSections.has(index)) {
            const section = recording.metadata.snapshotRoutes[index];
            nodeSections.set(index, recording.decode(section, ['nodeX', 'nodeY', 'nodeNext']));
        }
        return nodeSections.get(index);
    }

    /* Returns the corners, as [x, y] in metres, of the route of the agent in that row of a snapshot. Returns null if
     * the page lacks the route. */
    async find(index, row) {
        const {snapshotRoutes, snapshotFirstNode} = this.recording.metadata, corners = [];
        const starts = await this.recording.decode(snapshotRoutes[index], ['agentNode']);
        if (!starts) return null;
        let node = starts.agentNode[row];
        while (node > ROUTE_UNTRACED) {
            const owner = lastAtMost(snapshotFirstNode, node), at = node - snapshotFirstNode[owner];
            const nodes = await this.nodesOf(owner);
            if (!nodes) return null;
            corners.push([nodes.nodeX[at] * CM, nodes.nodeY[at] * CM]);
            node = nodes.nodeNext[at];
        }
        return {corners, isWhole: node === ROUTE_END};
    }
}
