/** Unary gRPC over a stream that is already open. A gRPC library wants an address, and so a local listener. */
import { once } from "node:events";
import { type ClientHttp2Session, connect, type IncomingHttpHeaders } from "node:http2";
import type { Duplex } from "node:stream";

const largestAnswer = 1 << 20;
const prefixLength = 5;

/** The session ends with the stream. */
export const openSession = (stream: Duplex, authority: string): ClientHttp2Session =>
  // Its failure reaches each call under way.
  connect(`https://${authority}`, { createConnection: () => stream }).on("error", () => {});

export async function unaryCall(session: ClientHttp2Session, path: string, message: Uint8Array): Promise<Buffer> {
  const call = session.request({
    ":method": "POST",
    ":path": path,
    "content-type": "application/grpc",
    te: "trailers",
  });
  const prefix = Buffer.alloc(prefixLength);
  prefix.writeUInt32BE(message.length, 1);
  // A failure's status comes in the headers, and a success's in the trailers.
  const fields: IncomingHttpHeaders = {};
  const collect = (received: IncomingHttpHeaders): unknown => Object.assign(fields, received);
  let answer = Buffer.alloc(0);
  call.on("response", collect).on("trailers", collect);
  call.on("data", (chunk: Buffer) => {
    answer = Buffer.concat([answer, chunk]);
    if (answer.length > largestAnswer) call.destroy(new Error("the answer is larger than 1 MiB"));
  });
  await once(call.end(Buffer.concat([prefix, message])), "close");
  const { "grpc-status": status, "grpc-message": problem = "the connection closed before an answer" } = fields;
  if (status !== "0") throw new Error(String(problem).slice(0, 500));
  return answer.subarray(prefixLength);
}
