import EightwayWire

/// Everyone that a life can hear or be heard by, and those that it lately could.
struct Roster {
  private var byRef: [RosterEntry?] = []
  private var freeRefs: [Int] = []
  private var byLife: [Life: RosterEntry] = [:]
  /// A peer has several lives here if it is in several sessions that are bridged to this one.
  private var byID: [NodeID: [RosterEntry]] = [:]
  private var seats: [Seat: [RosterEntry]] = [:]
  private var departed = BoundedMap<Life, RosterEntry>(capacity: 4096)

  private struct Seat: Hashable {
    let session: SessionID
    let mesh: Label

    init(_ session: SessionID, _ mesh: Label) {
      self.session = session
      self.mesh = mesh
    }
  }

  var members: [RosterEntry] { byRef.compactMap { $0 } }

  subscript(life: Life) -> RosterEntry? { byLife[life] }

  /// Its entry, even if it has left.
  func remembered(_ life: Life) -> RosterEntry? { byLife[life] ?? departed[life] }

  func hasLeft(_ life: Life) -> Bool { departed[life]?.hasLeft == true }

  func members(with id: NodeID) -> [RosterEntry] { byID[id] ?? [] }

  func members(in mesh: Label, of session: SessionID) -> [RosterEntry] {
    seats[Seat(session, mesh)] ?? []
  }

  mutating func add(_ snapshot: MemberSnapshot) throws(Failure) -> RosterEntry {
    guard byLife.count < Limits.rosterEntries else { throw .violation("the roster is too long") }
    let member = departed.remove(snapshot.record.life) ?? RosterEntry(snapshot)
    let ref = freeRefs.popLast() ?? byRef.count
    if ref == byRef.count { byRef.append(nil) }
    byRef[ref] = member
    member.ref = ref
    byLife[member.life] = member
    byID[member.life.peer, default: []].append(member)
    update(member, to: snapshot)
    return member
  }

  mutating func update(_ member: RosterEntry, to snapshot: MemberSnapshot) {
    vacate(member)
    member.snapshot = snapshot
    if let mesh = snapshot.mesh {
      seats[Seat(snapshot.record.session, mesh), default: []].append(member)
    }
  }

  /// Its ref may be reused at once: the next holder's floor is above all that named this one.
  mutating func remove(_ member: RosterEntry) {
    guard let ref = member.ref.take() else { return }
    byRef[ref] = nil
    freeRefs.append(ref)
    byLife[member.life] = nil
    Self.remove(member, from: &byID[member.life.peer])
    vacate(member)
    departed.insert(member, for: member.life)
  }

  private mutating func vacate(_ member: RosterEntry) {
    Self.remove(
      member, from: &seats[Seat(member.snapshot.record.session, member.snapshot.record.mesh)])
  }

  private static func remove(_ member: RosterEntry, from group: inout [RosterEntry]?) {
    group?.removeAll { $0 === member }
    if group?.isEmpty == true { group = nil }
  }
}
