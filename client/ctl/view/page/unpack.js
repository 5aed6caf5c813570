/* A worker that turns a parcel, as parcel.h lays it out, into an object of typed arrays. */
/* eslint-env worker */
'use strict';

function fromBase64(text) {
    if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text);
    const binary = atob(text), bytes = new Uint8Array(binary.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
    return bytes;
}

async function inflate(bytes) {
    const stream = new DecompressionStream('deflate');
    const writer = stream.writable.getWriter();
    const [buffer] = await Promise.all([new Response(stream.readable).arrayBuffer(), writer.write(bytes),
                                        writer.close()]);
    return new Uint8Array(buffer);
}

function readSteps(bytes, count) {
    const values = new Int32Array(count);
    for (let i = 0, at = 0, value = 0; i < count; i++) {
        let byte = bytes[at++], folded = byte & 127;
        for (let shift = 7; byte > 127; shift += 7) {
            byte = bytes[at++];
            folded |= (byte & 127) << shift;
        }
        value = (value + ((folded >>> 1) ^ -(folded & 1))) | 0;
        values[i] = value;
    }
    return values;
}

const READERS = {
    i: readSteps,
    u: (bytes, count) => new Uint32Array(readSteps(bytes, count).buffer),
    f: (bytes, count) => new Float32Array(readSteps(bytes, count).buffer),
    h: (bytes, count) => new Float32Array(readSteps(bytes, count).map(half => half << 16).buffer),
    d: bytes => new Float64Array(bytes.slice().buffer),
    n: bytes => new Float64Array(bytes.slice().buffer)[0],
    t: bytes => new TextDecoder().decode(bytes),
};

function readColumns(bytes) {
    const view = new DataView(bytes.buffer), columns = {};
    for (let at = 0; at < bytes.length;) {
        const end = bytes.indexOf(0, at), start = end + 10;
        const name = READERS.t(bytes.subarray(at, end)), kind = String.fromCharCode(bytes[end + 1]);
        at = start + view.getUint32(end + 6, true);
        columns[name] = READERS[kind](bytes.subarray(start, at), view.getUint32(end + 2, true));
    }
    return columns;
}

self.onmessage = async ({data: {ticket, text}}) => {
    try {
        const columns = readColumns(await inflate(fromBase64(text)));
        self.postMessage({ticket, columns}, Object.values(columns).map(column => column.buffer).filter(Boolean));
    } catch (error) {
        self.postMessage({ticket, failure: error.message});
    }
};
