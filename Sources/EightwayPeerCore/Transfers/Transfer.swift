import EightwayWire

/// What a file that has stopped is waiting for.
package enum TransferWait: String, Sendable {
  case relay, peer, turn, acceptance, receiver, network
}

/// One end of a stream or a file. Touch it only as the `PeerCore` may be touched.
package class Transfer: @unchecked Sendable {
  package let name: String
  /// Nil for a stream.
  package let size: Int?
  package internal(set) var failure: Failure?
  /// How many bytes the reader has been sent for certain.
  package internal(set) var received = 0 { didSet { if received != oldValue { moved() } } }
  package internal(set) var isEnded = false
  /// Why a file has not moved for some seconds.
  package private(set) var wait: TransferWait?

  let id: Int
  let peer: PeerTransfers
  /// How many bytes in all the writer may send.
  var limit: Int { didSet { if limit != oldValue { moved() } } }
  var waiters: [Ticket] = []
  private var idleChecks = 0

  fileprivate init(id: Int, name: String, size: Int?, peer: PeerTransfers) {
    (self.id, self.name, self.size, self.peer) = (id, name, size, peer)
    // A file waits to be accepted. A stream may start at once.
    limit = size == nil ? Transfers.firstCredit : 0
  }

  /// Called once a second. Returns whether `wait` has changed. `roundTrip` is that to the relay.
  func updateWait(isOnline: Bool, roundTrip: Interval) -> Bool {
    idleChecks += 1
    let usual = max(roundTrip, peer.congestion.roundTrip) * 2
    guard size != nil, .seconds(idleChecks - 3) + .milliseconds(500) >= usual else { return false }
    let member = peer.member
    let cause = !isOnline ? .relay : member.snapshot.record.isAway ? .peer : ownWait
    return exchange(&wait, with: cause) != cause
  }

  private func moved() { (wait, idleChecks) = (nil, 0) }

  /// What it waits for while both ends are connected. Nil if that is its own app.
  fileprivate var ownWait: TransferWait? { nil }
}

package final class Outgoing: Transfer, @unchecked Sendable {
  /// The reader has stored the whole file.
  package internal(set) var isDone = false
  /// The reader has given it credit.
  package var isAccepted: Bool { limit > 0 }
  var sent = 0
  var isBlocked = false
  var digest: [UInt8] = []

  override init(id: Int, name: String, size: Int?, peer: PeerTransfers) {
    super.init(id: id, name: name, size: size, peer: peer)
  }

  fileprivate override var ownWait: TransferWait? {
    if peer.offers.isWaiting(self) { return .turn }
    guard isAccepted else { return .acceptance }
    return received == limit || isEnded && received == sent ? .receiver : .network
  }
}

package final class Incoming: Transfer, @unchecked Sendable {
  package let sender: MemberSnapshot
  package internal(set) var digest: [UInt8] = []
  var chunks = Queue<ArraySlice<UInt8>>()
  var consumed = 0
  var isCreditDue = false

  override init(id: Int, name: String, size: Int?, peer: PeerTransfers) {
    sender = peer.member.snapshot
    super.init(id: id, name: name, size: size, peer: peer)
  }

  fileprivate override var ownWait: TransferWait? {
    peer.acceptances.isWaiting(self) ? .turn : isEnded || received >= limit ? nil : .network
  }

  /// A small piece is copied, or it would keep its whole batch alive.
  func append(_ bytes: ArraySlice<UInt8>) {
    received += bytes.count
    guard bytes.count < Transfers.chunk / 2 else { return chunks.append(bytes) }
    if chunks.last?.count ?? .max >= Transfers.chunk / 2 { chunks.append([]) }
    chunks[chunks.count - 1] += bytes
  }
}

/// The transfers that run between this life and one other.
final class PeerTransfers {
  let member: RosterEntry
  let serial: Int
  var outgoing: [Int: Outgoing] = [:]
  var incoming: [Int: Incoming] = [:]
  var congestion: CongestionWindow
  /// The files that have been offered, and those that wait for one of them to end.
  var offers = FileQueue<Outgoing>()
  /// Of those that the app is reading, the files that have credit and those that wait for it.
  var acceptances = FileQueue<Incoming>()

  init(_ member: RosterEntry, serial: Int, flow: FlowLimits) {
    (self.member, self.serial) = (member, serial)
    congestion = CongestionWindow(slice: flow.slice, limit: flow.inFlight)
  }
}

/// Lets only so many files run at once, and the others in the order that they came.
struct FileQueue<File: Transfer> {
  private var running: Set<Int> = []
  private var waiting = BoundedMap<Int, File>(capacity: .max)

  func isWaiting(_ file: File) -> Bool { waiting[file.id] != nil }

  /// Returns whether it may run now. It may be asked again.
  mutating func enter(_ file: File, limit: Int) -> Bool {
    if running.count < limit, waiting.count == 0 { running.insert(file.id) }
    guard !running.contains(file.id) else { return true }
    if !isWaiting(file) { waiting.insert(file, for: file.id) }
    return false
  }

  /// Returns the file that runs in its place, if any.
  mutating func leave(_ file: File) -> File? {
    waiting.remove(file.id)
    guard running.remove(file.id) != nil, let next = waiting.oldest?.value else { return nil }
    waiting.remove(next.id)
    running.insert(next.id)
    return next
  }
}
