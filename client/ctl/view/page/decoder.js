/* A web worker that decodes one data section of the page into an object of typed arrays, with one property for each
 * column. page_encoder.h describes the format. */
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

/* Decodes varints that hold the zigzag-encoded differences between consecutive values. */
function readDeltas(bytes, count) {
    const values = new Int32Array(count);
    for (let i = 0, at = 0, value = 0; i < count; i++) {
        let byte = bytes[at++], zigzag = byte & 127;
        for (let shift = 7; byte > 127; shift += 7) {
            byte = bytes[at++];
            zigzag |= (byte & 127) << shift;
        }
        value = (value + ((zigzag >>> 1) ^ -(zigzag & 1))) | 0;
        values[i] = value;
    }
    return values;
}

/* The keys are the values of enum column_type. */
const READERS = {
    i: readDeltas,
    u: (bytes, count) => new Uint32Array(readDeltas(bytes, count).buffer),
    f: (bytes, count) => new Float32Array(readDeltas(bytes, count).buffer),
    h: (bytes, count) => new Float32Array(readDeltas(bytes, count).map(bfloat16 => bfloat16 << 16).buffer),
    d: bytes => new Float64Array(bytes.slice().buffer),
    n: bytes => new Float64Array(bytes.slice().buffer)[0],
    t: bytes => new TextDecoder().decode(bytes),
};

/* Reads the columns with the given names, or all if there are none. */
function readColumns(bytes, names) {
    const view = new DataView(bytes.buffer), columns = {};
    for (let at = 0; at < bytes.length;) {
        const end = bytes.indexOf(0, at), start = end + 10;
        const name = READERS.t(bytes.subarray(at, end)), type = String.fromCharCode(bytes[end + 1]);
        at = start + view.getUint32(end + 6, true);
        if (names && !names.includes(name)) continue;
        columns[name] = READERS[type](bytes.subarray(start, at), view.getUint32(end + 2, true));
    }
    return columns;
}

self.onmessage = async ({data: {requestId, text, names}}) => {
    try {
        const columns = readColumns(await inflate(fromBase64(text)), names);
        self.postMessage({requestId, columns}, Object.values(columns).map(column => column.buffer).filter(Boolean));
    } catch (error) {
        self.postMessage({requestId, columns: null});
    }
};
