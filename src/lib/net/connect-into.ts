import { connect, type Socket, type TcpNetConnectOpts } from "node:net";
import type { Writable } from "node:stream";

const BUFFER_BYTES = 512 * 1024;

/**
 * Opens a connection whose bytes go to `sink`, from the moment that it is resumed. They pass through one buffer, at
 * several times the rate of a pipe, which takes a new one for every 64 KiB.
 */
export function connectInto(options: TcpNetConnectOpts, sink: Writable): Socket {
  function passOn(length: number, buffer: Uint8Array): boolean {
    let isPending = false;
    sink.write(buffer.subarray(0, length), () => isPending && socket.resume());
    // Reading stops until the buffer has been written, since the next read would overwrite it.
    isPending = sink.writableLength > 0;
    return !isPending;
  }
  const socket = connect({ ...options, onread: { buffer: Buffer.allocUnsafeSlow(BUFFER_BYTES), callback: passOn } });
  return socket.pause();
}
