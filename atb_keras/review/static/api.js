// Talking to the server.

const ARRAYS = { uint8: Uint8Array, int32: Int32Array, float32: Float32Array, float64: Float64Array };
const PATIENCE_MS = 60000;

/** The server's answer was no, or none came: then `status` is 0. */
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Return the server's JSON, or its header and arrays as one object. */
export async function ask(path, options = {}) {
  let response, body;
  try {
    response = await fetch(path, { signal: AbortSignal.timeout(PATIENCE_MS), ...options });
    body = await response.arrayBuffer();
  } catch {
    const mend = `Run the same \`atb review\` command again, with --port ${location.port}.`;
    throw new Refusal(0, `The server does not answer. ${mend}`);
  }
  if (!response.ok) throw new Refusal(response.status, new TextDecoder().decode(body));
  return response.headers.get("Content-Type") === "application/json" ? parse(body) : unpack(body);
}

function parse(bytes) {
  return JSON.parse(new TextDecoder().decode(bytes));
}

function unpack(buffer) {
  const padded = (bytes) => Math.ceil(bytes / 8) * 8;
  const length = new DataView(buffer).getUint32(0, true);
  const { arrays, ...content } = parse(new Uint8Array(buffer, 8, length));
  let offset = 8 + padded(length);
  for (const [name, type, count] of arrays) {
    content[name] = new ARRAYS[type](buffer, offset, count);
    offset += padded(content[name].byteLength);
  }
  return content;
}
