import EightwayWire

/// Everyone that a life can hear or be heard by, and those that it lately could.
struct Roster {
  private var byRef: [Contact?] = []
  private var freeRefs: [Int] = []
  private var byLife: [Life: Contact] = [:]
  /// A peer has several lives here if it is in several sessions that are bridged to this one.
  private var byID: [NodeID: [Contact]] = [:]
  private var seats: [Seat: [Contact]] = [:]
  private var departed = BoundedMap<Life, Contact>(capacity: 4096)

  private struct Seat: Hashable {
    let session: SessionID
    let mesh: Label

    init(_ session: SessionID, _ mesh: Label) {
      self.session = session
      self.mesh = mesh
    }
  }

  var contacts: [Contact] { byRef.compactMap { $0 } }

  subscript(life: Life) -> Contact? { byLife[life] }

  func hasLeft(_ life: Life) -> Bool { departed[life]?.hasLeft == true }

  func contacts(with id: NodeID) -> [Contact] { byID[id] ?? [] }

  func contacts(in mesh: Label, of session: SessionID) -> [Contact] {
    seats[Seat(session, mesh)] ?? []
  }

  mutating func add(_ card: Card) throws(Failure) -> Contact {
    guard byLife.count < Limits.rosterEntries else { throw .violation("the roster is too long") }
    let contact = departed.remove(card.record.life) ?? Contact(card)
    let ref = freeRefs.popLast() ?? byRef.count
    if ref == byRef.count { byRef.append(nil) }
    byRef[ref] = contact
    contact.ref = ref
    byLife[contact.life] = contact
    byID[contact.life.peer, default: []].append(contact)
    update(contact, to: card)
    return contact
  }

  mutating func update(_ contact: Contact, to card: Card) {
    vacate(contact)
    contact.card = card
    if let mesh = card.mesh { seats[Seat(card.record.session, mesh), default: []].append(contact) }
  }

  /// Its ref may be reused at once: the next holder's floor is above all that named this one.
  mutating func remove(_ contact: Contact) {
    guard let ref = contact.ref.take() else { return }
    byRef[ref] = nil
    freeRefs.append(ref)
    byLife[contact.life] = nil
    Self.remove(contact, from: &byID[contact.life.peer])
    vacate(contact)
    departed.insert(contact, for: contact.life)
  }

  private mutating func vacate(_ contact: Contact) {
    Self.remove(contact, from: &seats[Seat(contact.card.record.session, contact.card.record.mesh)])
  }

  private static func remove(_ contact: Contact, from group: inout [Contact]?) {
    group?.removeAll { $0 === contact }
    if group?.isEmpty == true { group = nil }
  }
}
