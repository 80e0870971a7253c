/// Why something ended or was refused. The strings are part of the protocol.
package struct Reason: Hashable, Sendable, CustomStringConvertible {
  package let description: String

  package init(_ text: String) { description = text }

  package static let left = Reason("left")
  package static let timeout = Reason("timeout")
  package static let replaced = Reason("replaced")
  package static let moved = Reason("moved")
  package static let full = Reason("full")
  package static let busy = Reason("busy")
  package static let slow = Reason("slow")
  package static let shutdown = Reason("shutdown")
  package static let superseded = Reason("superseded")
  package static let version = Reason("version")
  package static let unknownService = Reason("unknown_service")
  package static let badKey = Reason("bad_key")
  package static let badIdentity = Reason("bad_identity")
  package static let protocolError = Reason("protocol")
  package static let notKept = Reason("not_kept")
  package static let expired = Reason("expired")
  package static let forbidden = Reason("forbidden")
  package static let kicked = Reason("kicked")
  package static let banned = Reason("banned")
  /// Only counted and logged, since a browser that fails so cannot be told anything.
  package static let tls = Reason("tls")

  // These arise in a client, or answer one of its requests.
  package static let invalid = Reason("invalid")
  package static let tooLarge = Reason("too_large")
  package static let unknownPeer = Reason("unknown_peer")
  package static let wrongRelay = Reason("wrong_relay")
  package static let unreachable = Reason("unreachable")
  package static let undelivered = Reason("undelivered")
  package static let declined = Reason("declined")
  package static let cancelled = Reason("cancelled")
  package static let refused = Reason("refused")
  package static let damaged = Reason("damaged")
  package static let file = Reason("file")
  package static let unsupported = Reason("unsupported")
  package static let localNetworkDenied = Reason("local_network_denied")
}

/// A reason for programs with a sentence for people.
package struct Failure: Error, Hashable, Sendable, CustomStringConvertible {
  package let reason: Reason
  package let message: String

  package init(_ reason: Reason, _ message: String) {
    self.reason = reason
    self.message = message
  }

  /// The other side broke the protocol.
  package static func violation(_ message: String) -> Failure {
    Failure(.protocolError, message)
  }

  /// Nil unless a stream that starts so is of a protocol that is easily dialled by mistake.
  package init?(wrongProtocol start: UnsafeRawBufferPointer) {
    let own = "a relay's own port is \(Limits.defaultPort), unless its config says otherwise"
    switch String(decoding: start.prefix(4), as: UTF8.self) {
    case "HTTP": self = .violation("that is a web or admin port, since it speaks HTTP; \(own)")
    case "INFO": self = .violation("that port is a NATS server's; \(own)")
    case "SSH-": self = .violation("that port is an SSH server's; \(own)")
    case "GET ", "HEAD":
      self = .violation("a browser came to the port for peers; browsers need that of web.listen")
    default: return nil
    }
  }

  package static func tooLarge(_ what: String, bytes: Int, limit: Int) -> Failure {
    Failure(.tooLarge, "\(what) is \(bytes) bytes, over the limit of \(limit) bytes")
  }

  package var description: String { message }
}
