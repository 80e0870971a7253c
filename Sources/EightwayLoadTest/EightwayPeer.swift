import EightwayClient
import EightwayPeerCore
import EightwayPlatform
import EightwayWire

/// A real client, with its dialling and reconnecting, driven from the loop and not from tasks.
package final class EightwayPeer: LoadPeer, CoreOwner {
  private static let joinTimeout = Interval.seconds(15)

  private let participant: Participant
  private let core: PeerCore
  private let stay: Stay
  private let isReliable: Bool
  private let deadline: Instant
  private var driver: Driver?
  private var waitingSend: Ticket?
  private var lastFlush: Ticket?
  private var isLeaving = false

  package init(
    for participant: Participant, joining path: JoinPath, by route: Route, isReliable: Bool,
    on platform: any Platform
  ) {
    (self.participant, self.isReliable) = (participant, isReliable)
    let name = DisplayName(shortening: participant.name)
    core = PeerCore(name: name, run: .random(in: 0 ... .max))
    stay = core.join(path, life: .random(in: 0 ... .max)).stay
    deadline = platform.loop.now + Self.joinTimeout
    driver = Driver(
      for: self, core: core, route: route, name: name, signer: platform.makePrivateKey())
    driver?.start()
  }

  package func send(_ message: UnsafeRawBufferPointer) -> Bool {
    waitingSend = try? core.send(
      message, topic: .none, to: .session, isReliable: isReliable, in: stay)
    return waitingSend == nil
  }

  package func write() { driver?.endTurn() }
  package func drop() { driver?.drop() }

  package func leave() {
    isLeaving = true
    if waitingSend == nil { beginLeaving() }
    driver?.wake()
  }

  package func withCore(_ body: () -> Void) {
    body()
    read()
    if core.wantsTurn { driver?.wake() }
  }

  package func takeTurn(of driver: Driver, at now: Instant, _ turn: () -> Void) -> Instant? {
    if stay.mesh == nil, now >= deadline {
      core.abandon(stay, driver.diagnosis(after: Self.joinTimeout))
    }
    turn()
    for completion in core.takeCompletions() { completed(completion) }
    read()
    if core.wantsTurn { driver.wake() }
    guard let ending = stay.ending else { return stay.mesh == nil ? deadline : .never }
    self.driver = nil
    if isLeaving {
      participant.left()
    } else {
      participant.failed("\(ending.message) (\(ending.reason))")
    }
    return nil
  }

  private func beginLeaving() {
    lastFlush = core.isOnline && stay.mesh != nil ? try? core.flush(stay) : nil
    if lastFlush == nil { endStay() }
  }

  private func endStay() {
    participant.stopReading()
    _ = core.leave(stay)
  }

  private func completed(_ completion: Completion) {
    if completion.ticket == lastFlush { endStay() }
    guard completion.ticket == waitingSend else { return }
    waitingSend = nil
    if completion.failure == nil { participant.accepted() }
    if isLeaving { beginLeaving() }
  }

  private func read() {
    guard stay.hasEvents else { return }
    let now = System.nanoseconds
    while let arrival = core.nextArrival(in: stay) {
      switch arrival {
      case .batch(let batch, _): batch.forEachMessage { participant.received($0, at: now) }
      case .event(.joined(let card)): participant.learned(of: card.record.name.text)
      case .event(.seated): participant.joined()
      case .event(.disconnected): participant.disconnected()
      case .event(.reconnected): participant.reconnected()
      case .event, .nothing: break
      }
    }
  }
}
