import EightwayPeerCore
import EightwayTestKit
import EightwayWire
import Foundation

/// One life of a `GuestCore`.
final class GuestSession: ClientSession {
  /// How many events the driver may read before the app has. That spares a round trip for each,
  /// and an app that stops reading still holds its client up.
  private static let readAhead = 8

  let number: Int
  private(set) var mesh: Label?
  private(set) var ending: Failure?
  private(set) var roster: [MemberSnapshot] = []
  var unread: ArraySlice<Report> = []
  private unowned let client: GuestCore
  private var readCount = 0
  /// How many events the driver has been told that it may read in all.
  private var allowed = 0

  init(_ number: Int, of client: GuestCore) { (self.number, self.client) = (number, client) }

  var wantsEvents: Bool { readCount >= allowed }

  func reportReading() {
    guard allowed < readCount + Self.readAhead else { return }
    allowed = readCount + Self.readAhead
    client.queue(Call(kind: .read, session: number, number: allowed))
  }

  func update(_ state: Report) throws {
    mesh = try state.mesh.map { try Label($0) }
    (ending, roster) = (state.failure, state.roster!.map(client.member))
  }

  func nextEvent() -> ClientEvent? {
    guard let report = unread.popFirst() else { return nil }
    readCount += 1
    var member: MemberSnapshot { client.member(report.member) }
    let bytes = Array(report.bytes ?? Data())
    return switch report.event! {
    case .seated: .event(.seated(try! Label(report.mesh!)))
    case .joined: .event(.joined(member))
    case .changed: .event(.changed(member))
    case .left: .event(.left(member, Reason(report.reason!)))
    case .message:
      .event(
        .message(from: member, topic: try! Topic(report.topic!), bytes: bytes[...], place: (0, 0)))
    case .notKept: .event(.notKept(count: report.number!, report.failure!))
    case .forbidden: .event(.forbidden(count: report.number!, report.failure!))
    // The audit judges by what a guest can do, and not by what it says of its rights.
    case .rights, .rightsChanged: .event(.rights(Rights()))
    case .gap: .event(.gap(from: member))
    case .undelivered: .event(.undelivered(to: member, count: report.number!))
    case .disconnected: .event(.disconnected(report.failure!))
    case .reconnected: .event(.reconnected)
    case .connecting: .event(.connecting(member))
    case .notConnected: .event(.notConnected(member, report.failure!))
    case .invited: .invited(SimInvitation(sender: member, context: bytes, handle: report.handle!))
    case .offered: .offered(client.take(report.handle!, named: report.name!), from: member)
    }
  }

  func send(
    _ bytes: [UInt8], topic: Topic, to scope: Scope, isReliable: Bool, then: @escaping RequestEnd
  ) {
    var call = Call(
      kind: .send, session: number, bytes: Data(bytes), topic: topic.text, isReliable: isReliable)
    switch scope {
    case .session: call.scope = "session"
    case .mesh: call.scope = "mesh"
    case .peers(let ids): call.peers = ids.map(\.description)
    case .lives: preconditionFailure("only Swift's client can address a life")
    }
    client.queue(call, then: then)
  }

  func flush(then: @escaping RequestEnd) {
    client.queue(Call(kind: .flush, session: number), then: then)
  }

  func leave() { client.queue(Call(kind: .leave, session: number)) }

  func invite(
    _ id: NodeID, foundBy browser: any ClientSession, context: [UInt8], timeout: Interval,
    then: @escaping RequestEnd
  ) {
    let call = Call(
      kind: .invite, session: number, nearby: (browser as! GuestSession).number,
      bytes: Data(context), peers: ["\(id)"], timeout: timeout.milliseconds)
    client.queue(call, then: then)
  }

  func accept(
    _ invitation: SimInvitation, from advertiser: any ClientSession, then: @escaping RequestEnd
  ) {
    client.queue(
      Call(kind: .accept, session: number, handle: invitation.handle as? Int), then: then)
  }

  func decline(_ invitation: SimInvitation) {
    client.queue(Call(kind: .decline, handle: invitation.handle as? Int))
  }

  func open(_ plan: TransferPlan, to id: NodeID) throws(Failure) -> any SimTransfer {
    let transfer = client.open(plan, to: id, in: number)
    if let failure = transfer.failure { throw failure }
    return transfer
  }

  func write(_ value: [UInt8]?, key: String, topic: Topic, then: @escaping RequestEnd) {
    let bytes = value.map { Data($0) }
    client.queue(
      Call(kind: .write, session: number, name: key, bytes: bytes, topic: topic.text), then: then)
  }

  func history(last: Int?, after cursor: String?) -> any ClientHistory {
    client.history(in: number, last: last, after: cursor)
  }

  func share(_ bytes: [UInt8], life: UInt64, then: @escaping RequestEnd) {
    client.queue(
      Call(kind: .share, session: number, name: "file", life: life.hex, bytes: Data(bytes)),
      then: then)
  }

  func fetch(_ id: String, then: @escaping (Result<[UInt8], Failure>) -> Void) {
    client.queue(
      Call(kind: .fetch, session: number, name: id),
      answer: { then($0.failure.map(Result.failure) ?? .success(Array($0.bytes ?? Data()))) })
  }
}

/// A stream of history in a `GuestCore`, which its driver reads as fast as it comes.
final class GuestHistory: ClientHistory {
  var unread: ArraySlice<Report> = []
  private(set) var cursor: String

  init(after cursor: String?) { self.cursor = cursor ?? Cursor().description }

  func next() -> KeptItem? {
    guard let report = unread.popFirst() else { return nil }
    if report.item != .failed { cursor = report.message! }
    let bytes = report.bytes.map(Array.init)
    return switch report.item! {
    case .message: .message(id: report.name!, topic: report.topic!, bytes: bytes ?? [])
    case .state: .state(key: report.name!, topic: report.topic!, bytes: bytes)
    case .file: .file(id: report.name!)
    case .gap: .gap
    case .caughtUp: .caughtUp
    case .failed: .failed(report.failure!)
    }
  }
}

/// One end of a stream or a file in a `GuestCore`. Only its outcome is reported.
final class GuestTransfer: SimTransfer {
  let plan: TransferPlan
  private(set) var position = 0
  private(set) var isWhole = false
  private(set) var failure: Failure?
  var isPaused = false {
    didSet { precondition(!isPaused, "a guest's transfer cannot be paused") }
  }

  init(_ plan: TransferPlan) { self.plan = plan }

  func end(at position: Int, with failure: Failure?) {
    (self.position, self.failure, isWhole) = (position, failure, failure == nil)
  }
}
