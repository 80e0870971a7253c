/// Constants of the protocol. Changing one changes what other implementations must accept.
package enum Limits {
  package static let version = 1
  package static let defaultPort: UInt16 = 7808

  package static let nameBytes = 63
  package static let infoPairBytes = 255
  package static let infoBytes = 1024
  package static let topicBytes = 255
  package static let messageBytes = 4 << 20
  /// For the name of a stream or a file, and for an invitation's context.
  package static let labelBytes = 16 << 10
  package static let certificateBytes = 8 << 10
  /// The frames in one datagram. With DTLS and IPv6 around them they fit the smallest MTU.
  package static let datagramBytes = 1150
  package static let batchBytes = messageBytes + 1024
  package static let frameBytes = messageBytes + (256 << 10)
  /// The frame limit until both sides have proved themselves, so a stranger costs little memory.
  package static let handshakeFrameBytes = 2048

  /// Of one service, with those that have been lifted. A box takes twice as many from others.
  package static let sanctions = 4096
  package static let keyBytes = 255
  /// The most topics that a reader of history may list, and logs that a frame may.
  package static let queryTopics = 64
  package static let logs = 16_384
  /// The most of the latest messages that a reader may ask to start with.
  package static let queryLast = 100_000
  /// How far a reader of history or a file may be sent ahead, and a file that is being shared.
  package static let storeWindow = 1 << 20
  /// The most reads, fetches and shares that one connection may have open, and shares alone.
  package static let storeRequests = 256
  package static let shares = 4

  package static let meshSizes = 2...8
  package static let peersPerSession = 1024
  package static let sessionsPerConnection = 64
  /// Larger than a session, since bridges add to a roster.
  package static let rosterEntries = 65_536

  /// The most relays that one may be linked to, and the most that it keeps the state of.
  package static let links = 64
  package static let relays = 256
  package static let leafLinks = 192
  /// Messages cross links in pieces, so that control frames can pass between them.
  package static let segmentBytes = 16_000
  package static let linkCost = 60_000
  /// The highest seat stamp, with room left to count on.
  package static let stamp = 1 << 50

  /// The largest integer on the wire. It is exact in JavaScript, and adding to it cannot overflow.
  package static let integer = (1 << 53) - 1

  /// A datagram could overtake the frame that makes sense of it, so for this long after such a
  /// frame, unreliable messages follow it on the connection.
  package static let datagramDelay = Interval.milliseconds(250)
  /// Datagrams are used while one has come the other way within this.
  package static let datagramTimeout = Interval.seconds(2)
  /// The longest round trip that timeouts and windows allow for.
  package static let roundTrip = Interval.seconds(3)
  /// Each side writes something at least this often.
  package static let heartbeat = Interval.seconds(2)
}
