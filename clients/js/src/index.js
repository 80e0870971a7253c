export {EightwayError} from "./error.js";
export {Identity} from "./identity.js";
export {Peer} from "./peer.js";
