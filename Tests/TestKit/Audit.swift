import EightwayPeerCore
import EightwayWire

/// Checks the promises against what the simulated apps send and see. It works out who should get
/// what by its own rules, and shares no code with the router.
package final class Audit {
  private struct Letter {
    unowned let sender: SimSeat
    let topic: Topic
    let scope: Scope
    let isReliable: Bool
    var recipients: Set<Life> = []
    var readers: Set<Life> = []
  }

  /// What one life sends to another.
  private struct Channel {
    /// Reliable letters, in the order that they were accepted.
    var owed: [Int] = []
    var next = 0
    var missed = 0
    var reportedUndelivered = 0
    /// Whether the reader has seen `gap` or `left` since its last reliable letter.
    var isWarned = false
  }

  fileprivate struct Place: Hashable {
    let session: SessionID
    let mesh: Label
  }

  private struct Pair: Hashable {
    let from: Life
    let to: Life
  }

  package private(set) var failures: [String] = []
  /// How often each kind of event was seen, to show that a run exercised it.
  package private(set) var tally: [String: Int] = [:]
  package var meshSize = 8
  /// Whether a bridge carries a topic from one session and mesh to another.
  package var isBridged: ((SessionID, Label), (SessionID, Label), String) -> Bool = { _, _, _ in
    false
  }

  private var letters: [Letter] = []
  private var channels: [Pair: Channel] = [:]

  package func fail(_ message: String) { failures.append(message) }

  func write(from sender: SimSeat, topic: Topic, scope: Scope, isReliable: Bool) -> Int {
    letters.append(Letter(sender: sender, topic: topic, scope: scope, isReliable: isReliable))
    return letters.count - 1
  }

  /// The sender's roster at this moment fixes who is owed the letter.
  func accepted(_ number: Int) {
    let letter = letters[number]
    let sender = letter.sender
    guard let mesh = sender.core.mesh else { return }
    var snapshots = sender.core.roster.filter { snapshot in
      let record = snapshot.record
      return record.session == sender.session
        || isBridged((sender.session, mesh), (record.session, record.mesh), letter.topic.text)
    }
    switch letter.scope {
    case .session: break
    case .lives: break
    case .mesh:
      snapshots = snapshots.filter { $0.record.session == sender.session && $0.mesh == mesh }
    case .peers(let ids):
      snapshots = Set(ids).compactMap { id in
        let lives = snapshots.filter { $0.record.life.peer == id }
        return lives.first { $0.record.session == sender.session } ?? lives.first
      }
    }
    letters[number].recipients = Set(snapshots.map(\.record.life))
    guard letter.isReliable else { return }
    for snapshot in snapshots {
      channels[Pair(from: sender.life, to: snapshot.record.life), default: Channel()].owed.append(
        number)
    }
  }

  func willSee(_ event: Event, at seat: SimSeat) {
    func note(_ kind: String, about snapshot: MemberSnapshot, isKnown: Bool = true) {
      tally[kind, default: 0] += 1
      guard (seat.view[snapshot.record.life] != nil) != isKnown else { return }
      fail("\(kind) came \(isKnown ? "before its peer was introduced" : "twice")")
    }
    switch event {
    case .joined(let snapshot):
      note("joined", about: snapshot, isKnown: false)
    case .changed(let snapshot):
      note(snapshot.record.isSeated ? "changed" : "unseated", about: snapshot)
      if let old = seat.view[snapshot.record.life]?.record.info,
        old.merged(with: snapshot.record.info) != snapshot.record.info
      {
        fail("info went back to an older version")
      }
    case .gap(let snapshot):
      note("gap", about: snapshot)
      channels[Pair(from: snapshot.record.life, to: seat.life), default: Channel()].isWarned = true
    case .left(let snapshot, let reason):
      note("left \(reason)", about: snapshot)
      channels[Pair(from: snapshot.record.life, to: seat.life), default: Channel()].isWarned = true
    case .undelivered(let snapshot, let count):
      note("undelivered", about: snapshot)
      channels[Pair(from: seat.life, to: snapshot.record.life), default: Channel()]
        .reportedUndelivered += count
    case .message(let snapshot, let topic, let bytes):
      note("message", about: snapshot)
      let number = Int(String(decoding: bytes.prefix { $0 != 32 }, as: UTF8.self))
      if let number, letters.indices.contains(number) {
        check(letter: number, from: snapshot.record.life, topic: topic, at: seat.life)
      }
    case .seated where seat.mesh != nil:
      tally["moved", default: 0] += 1
    case .offered(let transfer):
      note("offered", about: transfer.sender)
    case .invited(let invitation):
      note("invited", about: invitation.sender)
    case .seated, .disconnected, .reconnected, .connecting, .notConnected:
      break
    }
  }

  func checkMeshes(seenBy seat: SimSeat) {
    let own = seat.mesh.map { [Place(session: seat.session, mesh: $0)] } ?? []
    checkMeshes(own + seat.view.values.compactMap { Place(of: $0.record) })
  }

  func checkMeshes(at relay: SimRelay) {
    checkMeshes(relay.router?.members.compactMap(Place.init) ?? [])
  }

  private func checkMeshes(_ seats: [Place]) {
    guard seats.count > meshSize else { return }
    var counts: [Place: Int] = [:]
    for seat in seats { counts[seat, default: 0] += 1 }
    for (place, count) in counts where count > meshSize {
      fail("\(count) peers are seen in \(place.session)/\(place.mesh)")
    }
  }

  /// Once all is quiet: whatever did not arrive was owned up to, at both ends.
  package func checkAccounts(_ seats: [SimSeat]) {
    let byLife = Dictionary(uniqueKeysWithValues: seats.map { ($0.life, $0) })
    for (pair, channel) in channels {
      guard let sender = byLife[pair.from], let reader = byLife[pair.to] else { continue }
      let tail = channel.owed.count - channel.next
      // A reader that crashed may have acknowledged what its app never read.
      let missed = channel.missed + (reader.peer.hasCrashed ? 0 : tail)
      if !sender.peer.hasCrashed, channel.reportedUndelivered < missed {
        fail(
          "\(missed) messages were missed, and the sender was told of \(channel.reportedUndelivered)"
        )
      }
      // A sender that has moved away from a bridge has nothing later for a warning to precede.
      let isCutOff =
        sender.session != reader.session && sender.isSeated && reader.isSeated
        && !isBridged(
          (sender.session, sender.core.mesh!), (reader.session, reader.core.mesh!), "news")
      if tail > 0, !isCutOff, reader.isSeated, !reader.peer.hasCrashed, !channel.isWarned,
        reader.view[pair.from] != nil
      {
        fail("the last \(tail) messages never came, and the reader was not told")
      }
    }
  }

  private func check(letter number: Int, from sender: Life, topic: Topic, at reader: Life) {
    let letter = letters[number]
    if letter.sender.life != sender || letter.topic != topic {
      fail("letter \(number) was altered")
    }
    if !letter.recipients.contains(reader) { return fail("letter \(number) reached an outsider") }
    if !letters[number].readers.insert(reader).inserted {
      return fail("letter \(number) came twice")
    }
    guard letter.isReliable else { return }

    let pair = Pair(from: sender, to: reader)
    guard var channel = channels.removeValue(forKey: pair) else { return }
    defer { channels[pair] = channel }
    guard let position = channel.owed[channel.next...].firstIndex(of: number) else {
      return fail("letter \(number) came out of order")
    }
    if position > channel.next, !channel.isWarned {
      fail("a silent gap came before letter \(number)")
    }
    channel.missed += position - channel.next
    channel.next = position + 1
    channel.isWarned = false
  }
}

extension Audit.Place {
  init?(of record: MemberRecord) {
    guard let mesh = record.seat else { return nil }
    self.init(session: record.session, mesh: mesh)
  }
}
