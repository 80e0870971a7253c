// The JSON lines of the output.

import {once} from "node:events";

/** @param {{text: string | null, data: Uint8Array | null}} value */
export const content = ({text, data}) =>
  (text === null && data ? {base64: Buffer.from(data).toString("base64")} : {text});

/** @param {Partial<import("../index").Author>} member */
export const roleFields = ({role, verified}) => ({role, verified});

/** @param {import("../index").Rights} rights */
export const rightsFields = ({messagesPerSecond, bytesPerSecond, ...rest}) =>
  ({...rest, messages_per_second: messagesPerSecond, bytes_per_second: bytesPerSecond});

/** @param {import("../index").Message | import("../index").KeptMessage} message */
export function messageFields(message) {
  const {id, sender, topic} = message;
  const author = {from: sender.id, name: sender.name, ...roleFields(sender)};
  return {...author, topic, ...content(message), message_id: id};
}

/** While a loop waits here it reads nothing, which slows the senders down. */
export const drained = () => once(process.stdout, "drain");

/** Resolves once all that was written so far has left this process. */
export const written = () => new Promise((resolve) => process.stdout.write("", resolve));
