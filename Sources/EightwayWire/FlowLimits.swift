/// The sizes that govern back pressure. Only the simulation changes them, to fill them quickly.
package struct FlowLimits: Sendable {
  /// How long an acknowledgement may wait. Well under any `patience`.
  package static let ackDelay = Interval.milliseconds(150)
  /// Only this near its deadline does it ride on another write, so that it covers several batches.
  package static let ackRide = Interval.milliseconds(60)

  /// How much a sender may have unconfirmed in one session. Part of the protocol.
  package var window = 8 << 20
  /// A sender starts a new batch once one is this large, and cuts a larger message into pieces.
  package var batch = 64 << 10
  /// Messages are handed to a connection only while less than this is waiting on it. It is
  /// also how much of the control stream between two relays may be unacknowledged.
  package var congestion = 256 << 10
  /// What is sent at a time on a slow path. With its headers it fits one packet.
  package var slice = 1200
  /// The most that is on its way over one hop, however fast and long that is.
  package var inFlight = 4 << 20
  /// A receiver acknowledges this far ahead of what its app has read.
  package var acknowledgedAhead = 1 << 20
  /// A receiver asks for a pause when this much is unread.
  package var unread = 4 << 20

  /// Data is handed to a link only while less than this is waiting on it.
  package var linkQueue = 32 << 10
  /// The most data that waits for one link. More is dropped, and its channel sends it again.
  package var transit = 16 << 20
  /// Once so many others on the backbone share a service, they take turns to watch each other.
  package var crowd = 8

  /// What a relay counts for a member besides its record, and for an unfinished handshake.
  package var memberCost = 2 << 10
  package var handshakeCost = 32 << 10

  /// The most unfinished files that are offered to one peer, and that one peer may send at once.
  package var offeredFiles = 512
  package var acceptedFiles = 16

  package init() {}

  /// With its headers, a piece of a message fits a buffer of 16 KiB.
  package var piece: Int { batch * 125 / 512 }
  /// A sender that has no more than this waiting goes ahead of those with bulk.
  package var small: Int { slice + slice / 4 }
  /// A batch of this size for one recipient is forgotten as soon as that one has it.
  package var releasable: Int { slice / 2 }

  /// What a batch counts against the window. The constant stands for its bookkeeping.
  package static func cost(batchBytes: Int, audience: Audience) -> Int {
    128 + batchBytes + 8 * audience.listedCount
  }
}
