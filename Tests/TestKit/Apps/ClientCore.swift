import EightwayPeerCore
import EightwayWire

/// One client's logic, as the simulation drives it: Swift's `PeerCore`, or another language's core
/// in a process of its own. It reads the time from the world. The handshake is made for it.
package protocol ClientCore: AnyObject {
  func setInfo(_ info: PeerInfo)
  func join(_ path: JoinPath, life: UInt64, options: LifeOptions) -> any ClientSession

  /// Takes over a connection that has been welcomed, in place of any other.
  func attach(_ transport: any Transport, terms: Terms)
  func receive(_ bytes: UnsafeRawBufferPointer)
  func closed(_ failure: Failure)
  /// No relay will have this client.
  func fail(_ failure: Failure)

  /// Acts on deadlines, writes, and calls the completions of the requests that have ended. Returns
  /// the loss of the connection, if the turn brought that.
  func endTurn() -> (failure: Failure, mayRetry: Bool)?
  /// Moves each transfer as far as it can go.
  func advanceTransfers()
  /// Whether `endTurn` is due before `nextDeadline`.
  var wantsTurn: Bool { get }
  var nextDeadline: Instant { get }
}

/// Called once, at once or in a later turn.
package typealias RequestEnd = (Failure?) -> Void

/// One life of a `ClientCore`.
package protocol ClientSession: AnyObject {
  var mesh: Label? { get }
  var ending: Failure? { get }
  /// As the core has it now, which may be ahead of the events.
  var roster: [MemberSnapshot] { get }
  func nextEvent() -> ClientEvent?

  /// Completes once the message has its place in the window, with `roster` as it was then.
  func send(
    _ bytes: [UInt8], topic: Topic, to scope: Scope, isReliable: Bool, then: @escaping RequestEnd)
  func flush(then: @escaping RequestEnd)
  func leave()

  func invite(
    _ id: NodeID, foundBy browser: any ClientSession, context: [UInt8], timeout: Interval,
    then: @escaping RequestEnd)
  func accept(
    _ invitation: SimInvitation, from advertiser: any ClientSession, then: @escaping RequestEnd)
  /// For an advertiser.
  func decline(_ invitation: SimInvitation)

  /// The transfer then runs by itself.
  func open(_ plan: TransferPlan, to id: NodeID) throws(Failure) -> any SimTransfer

  /// With no value it removes the key. It completes as `send` does.
  func write(_ value: [UInt8]?, key: String, topic: Topic, then: @escaping RequestEnd)
  func history(last: Int?, after cursor: String?) -> any ClientHistory
  func share(_ bytes: [UInt8], life: UInt64, then: @escaping RequestEnd)
  /// For a file that one of its histories has given.
  func fetch(_ id: String, then: @escaping (Result<[UInt8], Failure>) -> Void)
}

package protocol ClientHistory: AnyObject {
  func next() -> KeptItem?
  /// As it was after the last item.
  var cursor: String { get }
}

package enum KeptItem: Equatable {
  case message(id: String, topic: String, bytes: [UInt8])
  case state(key: String, topic: String, bytes: [UInt8]?)
  case file(id: String)
  case forgotten(id: String)
  case gap
  case caughtUp
  case failed(Failure)
}

package enum ClientEvent {
  case event(Event)
  case invited(SimInvitation)
  /// It runs by itself once the app has read this.
  case offered(any SimTransfer, from: MemberSnapshot)
}

package struct SimInvitation {
  package let sender: MemberSnapshot
  package let context: [UInt8]
  /// Whatever its core needs in order to answer it.
  package let handle: Any

  package init(sender: MemberSnapshot, context: [UInt8], handle: Any) {
    (self.sender, self.context, self.handle) = (sender, context, handle)
  }
}

/// What a stream or a file is to be. It travels as the transfer's name, `NUMBER LENGTH KIND`, and
/// byte `n` of it is `n % 251`.
package struct TransferPlan {
  package enum Kind: String {
    case stream, file
    /// A file that its reader turns down.
    case unwanted
  }

  package let number: Int
  package let length: Int
  package let kind: Kind

  package var name: String { "\(number) \(length) \(kind)" }
}

extension TransferPlan {
  /// One of length 0 if a raw peer made the name up.
  package init(name: String) {
    let words: [Substring] = name.split(separator: " ") + ["", "", ""]
    self.init(
      number: Int(words[0]) ?? -1, length: Int(words[1]) ?? 0,
      kind: Kind(rawValue: String(words[2])) ?? .stream)
  }
}

/// One end of a stream or a file.
package protocol SimTransfer: AnyObject {
  var plan: TransferPlan { get }
  /// How many bytes have been written, or read and found right.
  var position: Int { get }
  /// A stream was written or read to its end, or a file was stored.
  var isWhole: Bool { get }
  var failure: Failure? { get }
  var isPaused: Bool { get set }
}

extension SimTransfer {
  package var isOver: Bool { isWhole || failure != nil }
}
