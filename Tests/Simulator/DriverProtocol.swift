import EightwayPeerCore
import EightwayWire
import Foundation

// The simulator writes a driver one line of JSON, a `Request`, and reads one, a list of `Report`s.
// Times are in milliseconds, bytes are in base64, and 64-bit numbers are in hexadecimal.

/// The calls that one client has been given since its last turn. The driver makes them in order,
/// and then runs the client until it has nothing left to do at the time of the last.
struct Request: Encodable {
  let client: Int
  /// Whether a new run begins, so that all earlier clients can be forgotten.
  let isFirst: Bool
  /// What waits on the client's latest connection.
  let backlog: Int
  let calls: [Call]
}

/// Has the fields of every kind, of which `kind` says which count.
struct Call: Encodable {
  enum Kind: String, Encodable {
    case start, setInfo, join, attach, receive, closed, fail, turn
    case read, send, flush, leave, invite, accept, decline, open, take
    /// `name` is the key or the file's ID, `number` is `last`, and `message` is a cursor.
    case write, history, share, fetch
  }

  let kind: Kind
  /// Nil leaves the clock as it is.
  var now: Int64?
  /// Sessions, requests and transfers are numbered by the simulator. `nearby` is a session too.
  var session: Int?
  var nearby: Int?
  var request: Int?
  /// An invitation or an incoming transfer, by the number that its report gave.
  var handle: Int?
  var name: String?
  var run: String?
  var flow: [String: Int]?
  var info: [String: String]?
  /// The service, the session, and a mesh or nothing.
  var path: [String]?
  var life: String?
  var lineage: String?
  /// The version of info, the number of a generation or a connection, or a count of events.
  var number: Int?
  var meshSize: Int?
  var grace: Int64?
  var bytes: Data?
  var reason: String?
  var message: String?
  var topic: String?
  /// Nil if `peers` lists the recipients.
  var scope: String?
  var peers: [String]?
  var isReliable: Bool?
  var timeout: Int64?
}

/// One thing that happened in a client. Has the fields of every kind, as `Call` does.
struct Report: Decodable {
  enum Kind: String, Decodable {
    /// The driver or the client threw.
    case error
    case write, lost, deadline
    /// Gives a member, as it is at one moment, the number by which later reports name it.
    case member
    /// A session's mesh, ending and roster. A change is reported before any later `done`.
    case state
    case event
    /// A request has ended, or a transfer, with `number` bytes moved.
    case done, transferred
    /// An item of the history `handle`. `name` is its ID or key, and `message` the cursor after it.
    case kept
  }

  enum ItemKind: String, Decodable { case message, state, file, gap, caughtUp, failed }

  enum EventKind: String, Decodable {
    case seated, joined, changed, left, message, gap, undelivered, disconnected, reconnected
    case connecting, notConnected, invited, offered, notKept, forbidden, rights, rightsChanged
  }

  let kind: Kind
  let session: Int?
  let request: Int?
  let handle: Int?
  /// That of a connection or a member, a count, or a time.
  let number: Int?
  let bytes: Data?
  let reason: String?
  let message: String?
  let mayRetry: Bool?
  let record: GuestMember?
  let mesh: String?
  let roster: [Int]?
  let event: EventKind?
  let item: ItemKind?
  let member: Int?
  let topic: String?
  let name: String?

  var failure: Failure? { reason.map { Failure(Reason($0), message ?? "") } }
}

/// A member as a client shows it, with what the audit needs and the client's API hides.
struct GuestMember: Decodable {
  let id: String
  let life: String
  let name: String
  let home: String
  let mesh: String
  let isSeated: Bool
  let isAway: Bool
  let source: Int
  let version: Int
  let info: [String: String]
  let features: Int

  func snapshot() throws -> MemberSnapshot {
    let parts = home.pathParts
    let reserved = [Label.advertising, .browsing, .unnamed].first { "\($0)" == parts[1] }
    var record = try MemberRecord(
      life: Life(peer: NodeID(parsing: id), number: UInt64(life, radix: 16)!),
      name: DisplayName(name),
      session: SessionID(service: ServiceType(parts[0]), name: reserved ?? Label(parts[1])),
      mesh: Label(mesh), isAway: isAway,
      info: VersionedInfo(source: .init(rawValue: source)!, version: version, info: PeerInfo(info)))
    (record.isSeated, record.features) = (isSeated, Features(rawValue: features))
    return MemberSnapshot(record)
  }
}

extension UInt64 {
  var hex: String { withUnsafeBytes(of: bigEndian, Array.init).hex }
}
