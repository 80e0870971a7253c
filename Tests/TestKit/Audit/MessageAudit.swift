import EightwayPeerCore
import EightwayWire

/// Promises 4 and 5: each message arrives once and in order, or else both ends are told.
package final class MessageAudit {
  /// Whether a bridge carries a message.
  package enum Bridging {
    case no, yes
    /// Reloads change it, and a sender learns of each a little later.
    case sometimes
  }

  private struct Message {
    unowned let sender: SimSeat
    let topic: Topic
    let scope: Scope
    let isReliable: Bool
    /// Those that may get it, and have not yet.
    var awaited: Set<Life> = []
    var readers: Set<Life> = []
  }

  /// What one life sends to another.
  private struct Account {
    /// Reliable messages, in the order that they were accepted.
    var owed: [Int] = []
    var next = 0
    var lastRead = -1
    var missed = 0
    var reportedUndelivered = 0
    /// Whether the reader has seen `gap` or `left` since the last message that it was owed.
    var isWarned = false
  }

  package var bridging: (_ from: Place, _ to: Place, _ topic: String) -> Bridging = { _, _, _ in .no
  }

  private unowned let audit: Audit
  private var messages: [Message] = []
  private var accounts: [Pair: Account] = [:]

  init(_ audit: Audit) { self.audit = audit }

  func write(from sender: SimSeat, topic: Topic, scope: Scope, isReliable: Bool) -> Int {
    messages.append(Message(sender: sender, topic: topic, scope: scope, isReliable: isReliable))
    return messages.count - 1
  }

  /// The sender's roster at this moment fixes who is owed the message.
  func accepted(_ number: Int, isOwed: Bool = true) {
    let message = messages[number]
    let sender = message.sender
    guard let mesh = sender.core.mesh else { return }
    let here = Place(session: sender.session, mesh: mesh)
    var recipients = sender.core.roster.compactMap { member -> (MemberSnapshot, Bridging)? in
      let there = Place(session: member.record.session, mesh: member.record.mesh)
      let way = there.session == here.session ? .yes : bridging(here, there, message.topic.text)
      return way == .no ? nil : (member, way)
    }
    switch message.scope {
    case .session, .lives: break
    case .mesh: recipients.removeAll { Place(of: $0.0.record) != here }
    case .peers(let ids):
      // One life of each, and the one in this session if there is one.
      recipients = Set(ids).flatMap { id in
        let lives = recipients.filter { $0.0.record.life.peer == id }
        if let own = lives.first(where: { $0.0.record.session == here.session }) { return [own] }
        return lives.count > 1 ? lives.map { ($0.0, .sometimes) } : lives
      }
    }
    for (member, way) in recipients {
      let life = member.record.life
      if sender.checksTrust, sender.verdicts[life] != true {
        audit.fail("a message went to a peer that its sender had not accepted")
      }
      messages[number].awaited.insert(life)
      guard isOwed, message.isReliable, way == .yes else { continue }
      accounts[Pair(from: sender.life, to: life), default: Account()].owed.append(number)
    }
  }

  func warn(_ pair: Pair) { accounts[pair, default: Account()].isWarned = true }

  func undelivered(_ count: Int, between pair: Pair) {
    accounts[pair, default: Account()].reportedUndelivered += count
  }

  func read(_ number: Int, topic: Topic, between pair: Pair) {
    guard messages.indices.contains(number) else { return }
    if messages[number].sender.life != pair.from || messages[number].topic != topic {
      audit.fail("message \(number) was altered")
    }
    guard messages[number].readers.insert(pair.to).inserted else {
      return audit.fail("message \(number) came twice")
    }
    guard messages[number].awaited.remove(pair.to) != nil || overtookUntrack(number, pair.to) else {
      return audit.fail("message \(number) reached an outsider")
    }
    if messages[number].isReliable { read(number, in: &accounts[pair, default: Account()]) }
  }

  /// A datagram for everyone can pass the frame which says that its sender has given a peer up.
  private func overtookUntrack(_ number: Int, _ reader: Life) -> Bool {
    let message = messages[number]
    guard !message.isReliable, case .session = message.scope, message.sender.peer.datagrams != nil
    else { return false }
    return message.sender.events.contains {
      guard case .left(let member, let reason) = $0 else { return false }
      // These are the ways in which a life goes out of reach, and may yet be back.
      return member.record.life == reader && [.timeout, .unknownService].contains(reason)
    }
  }

  /// Once all is quiet: whatever did not arrive was owned up to, at both ends.
  func checkAccounts(of seats: [Life: SimSeat]) {
    for (pair, account) in accounts {
      guard let sender = seats[pair.from], let reader = seats[pair.to] else { continue }
      let tail = account.owed.count - account.next
      // A reader that crashed may have acknowledged what its app never read, and so may one that
      // ended before its app had accepted the sender.
      let isUnread =
        reader.peer.hasCrashed || reader.checksTrust && !(reader.isStaying && sender.isStaying)
      let missed = account.missed + (isUnread ? 0 : tail)
      if !sender.peer.hasCrashed, !reader.forgotten.contains(pair.from),
        account.reportedUndelivered < missed
      {
        audit.fail(
          "\(missed) messages were missed by \(reader), and \(sender) was told of \(account.reportedUndelivered)"
        )
      }
      guard tail > 0, !account.isWarned, reader.isStaying, reader.view[pair.from] != nil else {
        continue
      }
      // A sender that has moved away from a bridge has nothing later for a warning to precede.
      if sender.session != reader.session, sender.isSeated,
        bridging(sender.place, reader.place, "news") != .yes
      {
        continue
      }
      audit.fail("the last \(tail) messages of \(sender) never came, and \(reader) was not told")
    }
  }

  private func read(_ number: Int, in account: inout Account) {
    guard exchange(&account.lastRead, with: number) < number else {
      return audit.fail("message \(number) came out of order")
    }
    let skipped = account.owed[account.next...].prefix { $0 < number }.count
    if skipped > 0, !account.isWarned { audit.fail("a silent gap came before message \(number)") }
    account.missed += skipped
    account.next += skipped
    if account.owed.dropFirst(account.next).first == number { account.next += 1 }
    account.isWarned = false
  }
}

extension SimSeat {
  /// For one that has been seated.
  var place: Place { Place(session: session, mesh: core.mesh!) }
}
