// The kernel's end of Jupyter's wire protocol.

import { createHmac, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { Publisher, Reply, Router } from "zeromq";

/**
 * @typedef {object} Request
 * @property {Buffer[]} route
 * @property {{ msg_type: string }} header
 * @property {{ code: string, silent?: boolean }} content
 */

const DELIMITER = "<IDS|MSG>";

export class Wire {
  shell = new Router();
  control = new Router();
  // Without a timeout it sends at once, so output streams from a cell that never yields.
  #iopub = new Publisher({ sendTimeout: 0, sendHighWaterMark: 0 });
  #heartbeat = new Reply();
  #session = randomUUID();
  #connection;

  /** @param {string} connectionFile */
  constructor(connectionFile) {
    this.#connection = JSON.parse(readFileSync(connectionFile, "utf8"));
  }

  async listen() {
    const { transport, ip } = this.#connection;
    const sockets = { iopub: this.#iopub, hb: this.#heartbeat, control: this.control, shell: this.shell };
    for (const [name, socket] of Object.entries(sockets)) {
      await socket.bind(`${transport}://${ip}${transport === "ipc" ? "-" : ":"}${this.#connection[`${name}_port`]}`);
    }
    void this.#beat();
  }

  async #beat() {
    for await (const frames of this.#heartbeat) await this.#heartbeat.send(frames);
  }

  /** @param {(string | Buffer)[]} parts */
  #sign(parts) {
    const hmac = createHmac("sha256", this.#connection.key);
    for (const part of parts) hmac.update(part);
    return hmac.digest("hex");
  }

  /** @param {string} type @param {object} content @param {Request | undefined} parent */
  #frames(type, content, parent) {
    const header = {
      msg_id: randomUUID(),
      msg_type: type,
      session: this.#session,
      username: "kernel",
      date: new Date().toISOString(),
      version: "5.3",
    };
    const parts = [header, parent?.header ?? {}, {}, content].map((part) => JSON.stringify(part));
    return [DELIMITER, this.#sign(parts), ...parts];
  }

  /** @param {Router} socket @returns {AsyncGenerator<Request>} */
  async *requests(socket) {
    for await (const frames of socket) {
      const start = frames.findIndex((frame) => frame.toString() === DELIMITER);
      const [signature, ...parts] = frames.slice(start + 1, start + 6).map(String);
      if (signature === this.#sign(parts)) {
        yield { route: frames.slice(0, start), header: JSON.parse(parts[0]), content: JSON.parse(parts[3]) };
      }
    }
  }

  /** @param {Router} socket @param {Request} request @param {object} content */
  reply(socket, request, content) {
    const type = request.header.msg_type.replace("_request", "_reply");
    return socket.send([...request.route, ...this.#frames(type, content, request)]);
  }

  /** @param {string} type @param {object} content @param {Request | undefined} parent */
  publish(type, content, parent) {
    void this.#iopub.send([type, ...this.#frames(type, content, parent)]);
  }
}
