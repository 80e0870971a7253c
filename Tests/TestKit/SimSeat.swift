import EightwayPeerCore
import EightwayWire

/// A simulated app in one session. All that it sends and sees goes past the world's `Audit`.
package final class SimSeat {
  package let core: SessionCore
  package let life: Life
  package unowned let peer: SimPeer
  package var isReading = true
  package private(set) var events: [Event] = []
  /// The roster as the events have told it.
  package private(set) var view: [Life: MemberSnapshot] = [:]
  package private(set) var mesh: Label?
  /// Those that it writes, and those that it reads.
  package internal(set) var streams: [SimStream] = []
  /// Those that it has been sent and has not answered, if it advertises.
  package var invitations: [Invitation] = []
  /// How each invitation that it made or accepted has ended.
  package private(set) var outcomes: [Failure?] = []
  package private(set) var waitingSends = 0
  package private(set) var flushes: [Failure?] = []

  init(_ core: SessionCore, life: Life, of peer: SimPeer) {
    self.core = core
    self.life = life
    self.peer = peer
  }

  package var id: NodeID { life.peer }
  package var session: SessionID { core.path.session }
  package var isSeated: Bool { core.mesh != nil && core.ending == nil }

  /// Returns the error, if the send was turned down at once.
  @discardableResult
  package func send(
    _ text: String, padding: Int = 0, topic: String = "", to scope: Scope = .session,
    reliable: Bool = true
  ) -> Failure? {
    let audit = peer.world.audit
    let letter = audit.write(
      from: self, topic: try! Topic(topic), scope: scope, isReliable: reliable)
    let bytes = Array("\(letter) \(text)\n".utf8) + repeatElement(0, count: padding)
    do {
      let ticket = try bytes.withUnsafeBytes {
        try peer.core.send($0, topic: Topic(topic), to: scope, isReliable: reliable, in: core)
      }
      guard let ticket else {
        audit.accepted(letter)
        return nil
      }
      waitingSends += 1
      peer.waiting[ticket] = { [unowned self] failure in
        waitingSends -= 1
        if failure == nil { audit.accepted(letter) }
      }
      return nil
    } catch {
      return error as? Failure
    }
  }

  package func flush(then next: @escaping () -> Void = {}) {
    guard let ticket = try? peer.core.flush(core) else { return }
    peer.waiting[ticket] = { [unowned self] failure in
      flushes.append(failure)
      next()
    }
  }

  package func invite(_ id: NodeID, foundBy browser: SimSeat, timeout: Interval = .seconds(30)) {
    note(
      try? peer.core.invite(
        id, foundBy: browser.core, to: core, context: [], timeout: timeout, now: peer.world.now))
  }

  package func accept(_ invitation: Invitation, from advertiser: SimSeat) {
    note(try? peer.core.accept(invitation, from: advertiser.core, into: core, now: peer.world.now))
  }

  /// Writes `count` bytes as fast as they are taken, and then closes it.
  @discardableResult
  package func stream(_ count: Int, to id: NodeID) -> SimStream? {
    guard core.ending == nil,
      let transfer = try? core.transfers.open(named: "\(count)", size: nil, to: id)
    else { return nil }
    streams.append(SimStream(transfer, at: self))
    return streams.last
  }

  private func note(_ ticket: Ticket?) {
    if let ticket { peer.waiting[ticket] = { [unowned self] in outcomes.append($0) } }
  }

  package func leave() { _ = peer.core.leave(core) }

  /// Whether it came to a relay which, cut off from the news, showed an ended life of that peer as
  /// present. Nothing tells a client which life is the later; docs/guarantees.md owns up to this.
  func wasMisled(about other: SimSeat) -> Bool {
    zip(events, events.dropFirst()).contains {
      guard case (.left(let gone, .replaced), .joined(let ghost)) = $0 else { return false }
      return gone.record.life == other.life && ghost.record.life.peer == other.id
        && !ghost.record.isAway
    }
  }

  package func read(atMost count: Int = .max) {
    let before = events.count
    while events.count - before < count, let event = peer.core.nextEvent(in: core) {
      events.append(event)
      peer.world.audit.willSee(event, at: self)
      switch event {
      case .seated(let mesh): self.mesh = mesh
      case .joined(let snapshot), .changed(let snapshot): view[snapshot.record.life] = snapshot
      case .left(let snapshot, _): view[snapshot.record.life] = nil
      case .invited(let invitation): invitations.append(invitation)
      case .offered(let transfer): streams.append(SimStream(transfer, at: self))
      default: continue
      }
      peer.world.audit.checkMeshes(seenBy: self)
    }
  }

  /// The texts of the messages read so far.
  package var texts: [String] { events.compactMap(\.text) }

  /// Messages, gaps, departures and undelivered reports, as short strings in order.
  package var story: [String] {
    events.compactMap { event in
      switch event {
      case .gap(let snapshot): "gap \(snapshot.record.name.text)"
      case .left(let snapshot, let reason): "\(snapshot.record.name.text) \(reason)"
      case .undelivered(let snapshot, let count):
        "\(count) undelivered to \(snapshot.record.name.text)"
      default: event.text
      }
    }
  }

  /// The names in the roster, sorted.
  package var names: [String] { view.values.map(\.record.name.text).sorted() }

  package func info(of other: SimSeat) -> [String: String]? {
    view[other.life]?.record.info.info.pairs
  }
}

extension Event {
  package var text: String? {
    guard case .message(_, _, let bytes) = self else { return nil }
    return String(decoding: bytes.prefix { $0 != 10 }.drop { $0 != 32 }.dropFirst(), as: UTF8.self)
  }
}
