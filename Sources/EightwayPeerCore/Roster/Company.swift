import EightwayWire

/// Keeps a roster in step with what relays say, and tells the app and the sender of each change.
final class Company {
  let session: SessionID
  private(set) var roster = Roster()
  /// This life's own mesh, once it has been seated.
  private(set) var mesh: Label?
  /// When those still missing since the last join are given up.
  private(set) var deadline = Instant.never
  /// Whether the app decides about each newcomer.
  var vets = false
  var onLeft: (Contact, Reason) -> Void = { _, _ in }
  /// Those whom the app has not accepted, or has yet to.
  private(set) var untrusted: Set<Life> = []
  /// A relay's whole roster is gathered first and applied as one.
  private var snapshot: [(record: MemberRecord, reach: Reach)]? = []

  private let uplink: Uplink
  private let receiver: Receiver
  private let sender: Sender

  init(session: SessionID, uplink: Uplink, receiver: Receiver, sender: Sender) {
    self.session = session
    self.uplink = uplink
    self.receiver = receiver
    self.sender = sender
  }

  func disconnected() {
    snapshot = []
    deadline = .never
  }

  func member(_ record: MemberRecord, reach: Reach) throws(Failure) {
    guard let gathered = snapshot?.count else { return try apply(record, reach: reach) }
    guard gathered < Limits.rosterEntries else { throw .violation("the roster is too long") }
    snapshot?.append((record, reach))
  }

  func left(_ life: Life, reason: Reason, acked: Int, due: Int) {
    guard let contact = roster[life] else { return }
    contact.acked = max(contact.acked, acked)
    if due > contact.received ?? 0 { receiver.report(.gap(from: contact.card), about: contact) }
    contact.hasLeft = reason == .left
    remove(contact, reason: reason)
  }

  func joined(_ mesh: Label) throws(Failure) {
    guard let snapshot = snapshot.take() else { throw .violation("joined came twice") }
    for contact in roster.contacts { contact.isVouchedFor = false }
    for (record, _) in snapshot where roster[record.life]?.card.mesh == record.seat {
      roster[record.life]?.isVouchedFor = true
    }
    let isFirst = self.mesh == nil
    if !isFirst, mesh != self.mesh {
      makeRoom(in: mesh, of: session)
      receiver.report(.seated(mesh))
    }
    self.mesh = mesh
    for (record, reach) in snapshot { try apply(record, reach: reach) }
    if isFirst { receiver.report(.seated(mesh)) }

    // A relay that has just started knows only those who are back, so the rest get their grace.
    for contact in roster.contacts where !contact.isVouchedFor {
      var record = contact.card.record
      record.isAway = true
      change(contact, to: Card(record))
      deadline = uplink.now + uplink.terms.grace
    }
  }

  var missing: [Life] {
    deadline == .never ? [] : roster.contacts.filter { !$0.isVouchedFor }.map(\.life)
  }

  func trust(_ contact: Contact) {
    contact.trust = .trusted
    untrusted.remove(contact.life)
  }

  /// Either side's app has turned the other down.
  func shun(_ contact: Contact) {
    if contact.trust == .trusted {
      receiver.report(.left(contact.card, .refused))
    } else {
      receiver.erase(contact)
    }
    contact.trust = .refused
    untrusted.insert(contact.life)
    onLeft(contact, .refused)
  }

  func tick() {
    guard uplink.now >= deadline else { return }
    deadline = .never
    for contact in roster.contacts where !contact.isVouchedFor { remove(contact, reason: .timeout) }
  }

  private func apply(_ record: MemberRecord, reach: Reach) throws(Failure) {
    guard !roster.hasLeft(record.life) else { return }
    var record = record
    let known = roster[record.life]
    let twins = roster.contacts(with: record.life.peer).filter {
      $0 !== known && $0.card.record.session == record.session
    }
    // A relay may still keep the seat of a life that ended on another, which it is not linked to.
    if known == nil, record.isAway, twins.contains(where: { !$0.isVouchedFor }) { return }
    for twin in twins { remove(twin, reason: .replaced) }
    if let seat = record.seat, known?.card.mesh != seat { makeRoom(in: seat, of: record.session) }

    let contact: Contact
    if let known {
      contact = known
      // A restarted relay may not have seen an advert again yet.
      record.info = known.card.record.info.merged(with: record.info)
      change(known, to: Card(record))
    } else {
      contact = try roster.add(Card(record))
      if vets, contact.trust != .refused {
        contact.trust = .undecided
        uplink.vettings.append((receiver, contact.card))
      }
      if contact.trust != .trusted { untrusted.insert(contact.life) }
      receiver.report(.joined(contact.card), about: contact)
    }
    contact.isVouchedFor = true
    sender.setReach(reach, of: contact)
  }

  /// If a full mesh gains a peer, one that is missing has lost its seat. It stays in the roster
  /// and is still owed its messages, since it may return to another mesh.
  private func makeRoom(in mesh: Label, of session: SessionID) {
    let seated = roster.contacts(in: mesh, of: session)
    let own = session == self.session && mesh == self.mesh ? 1 : 0
    let isOurs = session.service == self.session.service
    let size = isOurs ? uplink.terms.meshSize : Limits.meshSizes.upperBound
    let excess = max(0, seated.count + own + 1 - size)
    for contact in seated.filter({ !$0.isVouchedFor }).prefix(excess) {
      var record = contact.card.record
      (record.isAway, record.isSeated) = (true, false)
      change(contact, to: Card(record))
    }
  }

  private func change(_ contact: Contact, to card: Card) {
    let old = contact.card
    roster.update(contact, to: card)
    let isSame =
      old.mesh == card.mesh && old.record.isAway == card.record.isAway
      && old.record.info.info == card.record.info.info
    if !isSame { receiver.report(.changed(card), about: contact) }
  }

  private func remove(_ contact: Contact, reason: Reason) {
    sender.setReach(.nothing, of: contact)
    receiver.closeLane(of: contact)
    roster.remove(contact)
    untrusted.remove(contact.life)
    onLeft(contact, reason)
    if contact.trust == .undecided {
      // The app never heard of it. If it returns it is asked about again.
      contact.trust = .trusted
      return receiver.erase(contact)
    }
    receiver.report(.left(contact.card, reason), about: contact)
  }
}
