import EightwayPeerCore
import EightwayTestKit
import EightwayWire
import Foundation

/// A client in a `Driver`. Calls wait for its next turn, each with the time that it was made, so
/// what is known of the client here is as of its last turn.
final class GuestCore: ClientCore {
  typealias Exchange = (_ calls: [Call], _ backlog: Int) throws -> [Report]

  private(set) var nextDeadline = Instant.never
  private unowned let world: World
  /// A closure, since the check for leaks would take a driver that outlives the run for one.
  private let exchange: Exchange
  private var calls: [Call] = []
  private var sessions: [GuestSession] = []
  private var members: [Int: MemberSnapshot] = [:]
  private var requests: [Int: (Report) -> Void] = [:]
  private var histories: [GuestHistory] = []
  private var transfers: [GuestTransfer] = []
  private var lastRequest = 0
  private var infoVersion = 0
  /// By number. The client may still write to one that the next has replaced.
  private var connections: [any Transport] = []
  /// What the client takes to be waiting on the last of them.
  private var backlog = 0
  private var loss: (failure: Failure, mayRetry: Bool)?
  private var hasThrown = false

  /// Makes the guests of one run.
  static func factory(in driver: Driver) -> Simulation.Guest {
    var (count, isFirst) = (0, true)
    return { name, world in
      count += 1
      return GuestCore(name, in: world) { [client = count] calls, backlog in
        defer { isFirst = false }
        return try driver.exchange(
          Request(client: client, isFirst: isFirst, backlog: backlog, calls: calls))
      }
    }
  }

  private init(_ name: DisplayName, in world: World, exchange: @escaping Exchange) {
    (self.world, self.exchange) = (world, exchange)
    let flow = world.flow
    let limits = [
      "window": flow.window, "batch": flow.batch, "congestion": flow.congestion,
      "slice": flow.slice, "inFlight": flow.inFlight,
      "acknowledgedAhead": flow.acknowledgedAhead, "unread": flow.unread,
      "offeredFiles": flow.offeredFiles, "acceptedFiles": flow.acceptedFiles,
    ]
    queue(Call(kind: .start, name: name.text, run: world.random.next().hex, flow: limits))
  }

  func setInfo(_ info: PeerInfo) {
    infoVersion += 1
    queue(Call(kind: .setInfo, info: info.pairs, number: infoVersion))
  }

  func join(_ path: JoinPath, life: UInt64, options: LifeOptions) -> any ClientSession {
    let (session, generation) = (GuestSession(sessions.count, of: self), options.fields.generation!)
    sessions.append(session)
    queue(
      Call(
        kind: .join, session: session.number,
        path: ["\(path.session.service)", "\(path.session.name)", path.mesh?.description ?? ""],
        life: life.hex, lineage: generation.lineage.hex, number: generation.number))
    return session
  }

  func attach(_ transport: any Transport, terms: Terms) {
    queue(
      Call(
        kind: .attach, number: connections.count, meshSize: terms.meshSize,
        grace: terms.grace.milliseconds))
    connections.append(transport)
    loss = nil
  }

  func receive(_ bytes: UnsafeRawBufferPointer) { queue(Call(kind: .receive, bytes: Data(bytes))) }
  func closed(_ failure: Failure) { queue(Call(kind: .closed)) }

  func fail(_ failure: Failure) {
    queue(Call(kind: .fail, reason: "\(failure.reason)", message: failure.message))
  }

  func endTurn() -> (failure: Failure, mayRetry: Bool)? {
    if wantsTurn || world.now >= nextDeadline {
      for session in sessions { session.reportReading() }
      queue(Call(kind: .turn))
      let due = calls
      calls = []
      run(due)
    }
    return loss.take()
  }

  /// The driver's own tasks move them.
  func advanceTransfers() {}

  var wantsTurn: Bool {
    let limit = world.flow.congestion
    let hasDrained = backlog >= limit && connections.last?.backlog ?? 0 < limit
    return !hasThrown && (!calls.isEmpty || hasDrained || sessions.contains(where: \.wantsEvents))
  }

  func queue(_ call: Call, then end: RequestEnd? = nil) {
    queue(call, answer: end.map { end in { end($0.failure) } })
  }

  func history(in session: Int, last: Int?, after cursor: String?) -> GuestHistory {
    queue(
      Call(kind: .history, session: session, handle: histories.count, number: last, message: cursor)
    )
    histories.append(GuestHistory(after: cursor))
    return histories[histories.count - 1]
  }

  func queue(_ call: Call, answer end: ((Report) -> Void)?) {
    var call = call
    call.now = world.now.milliseconds
    if let end {
      lastRequest += 1
      (call.request, requests[lastRequest]) = (lastRequest, end)
    }
    calls.append(call)
  }

  /// The caller needs an answer now, and chose the recipient from the roster of the last turn. So
  /// this goes ahead of the calls that wait, and at the time of that turn.
  func open(_ plan: TransferPlan, to id: NodeID, in session: Int) -> GuestTransfer {
    let transfer = GuestTransfer(plan)
    transfers.append(transfer)
    let number = transfers.count - 1
    run([Call(kind: .open, session: session, request: number, name: plan.name, peers: ["\(id)"])])
    return transfer
  }

  /// Starts reading a transfer that was offered.
  func take(_ handle: Int, named name: String) -> GuestTransfer {
    queue(Call(kind: .take, request: transfers.count, handle: handle))
    transfers.append(GuestTransfer(TransferPlan(name: name)))
    return transfers[transfers.count - 1]
  }

  func member(_ number: Int?) -> MemberSnapshot { members[number!]! }

  private func run(_ calls: [Call]) {
    guard !hasThrown else { return }
    backlog = connections.last?.backlog ?? 0
    do {
      for report in try exchange(calls, backlog) { try handle(report) }
    } catch {
      (hasThrown, nextDeadline) = (true, .never)
      world.audit.fail("a guest failed: \(error)")
    }
  }

  private func handle(_ report: Report) throws {
    switch report.kind {
    case .error:
      throw Driver.Fault(description: report.message!)
    case .write:
      var outbox = Outbox()
      report.bytes!.withUnsafeBytes { outbox.append($0) }
      if report.number == connections.count - 1 { backlog += outbox.count }
      connections[report.number!].write(&outbox)
    case .lost:
      connections[report.number!].close()
      guard report.number == connections.count - 1, let failure = report.failure else { return }
      loss = (failure, report.mayRetry!)
    case .deadline:
      nextDeadline = report.number.map { Instant(milliseconds: Int64($0)) } ?? .never
    case .member:
      members[report.number!] = try report.record!.snapshot()
    case .state:
      try sessions[report.session!].update(report)
    case .event:
      sessions[report.session!].unread.append(report)
    case .done:
      requests.removeValue(forKey: report.request!)?(report)
    case .kept:
      histories[report.handle!].unread.append(report)
    case .transferred:
      transfers[report.request!].end(at: report.number!, with: report.failure)
    }
  }
}
