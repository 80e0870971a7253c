import EightwayWire

/// A conversation: its members on every relay, and their seats.
struct Session {
  /// What a pairing within the session depends on. It is kept here, in one array, since every
  /// change of a member goes through all the others.
  struct Occupant: Equatable {
    let life: Life
    let isLocal: Bool
    let isSuperseded: Bool

    init(_ member: Member) {
      (life, isLocal, isSuperseded) = (member.life, member.isLocal, member.standing == .superseded)
    }
  }

  var policy: ServicePolicy
  var seating: Seating
  /// In the order that they came, which is the order of a roster.
  private(set) var occupants: [Occupant] = []
  private var livesByID: [NodeID: [Life]] = [:]

  init(_ id: SessionID, policy: ServicePolicy, relay: RelayRunID) {
    self.policy = policy
    seating = Seating(of: id, policy: policy, relay: relay)
  }

  var lives: [Life] { occupants.map(\.life) }

  /// More than one only while relays have yet to settle which is the latest.
  func lives(of id: NodeID) -> [Life] { livesByID[id] ?? [] }

  /// How many IDs the two have between them.
  func peerCount(with other: Session) -> Int {
    guard livesByID.count <= other.livesByID.count else { return other.peerCount(with: self) }
    return other.livesByID.count + livesByID.keys.count { other.livesByID[$0] == nil }
  }

  mutating func add(_ member: Member) {
    occupants.append(Occupant(member))
    livesByID[member.life.peer, default: []].append(member.life)
  }

  mutating func update(_ member: Member, was old: Member) {
    guard Occupant(member) != Occupant(old),
      let place = occupants.firstIndex(where: { $0.life == member.life })
    else { return }
    occupants[place] = Occupant(member)
  }

  mutating func remove(_ life: Life) {
    if let place = occupants.firstIndex(where: { $0.life == life }) { occupants.remove(at: place) }
    livesByID[life.peer]?.removeAll { $0 == life }
    if livesByID[life.peer]?.isEmpty == true { livesByID[life.peer] = nil }
  }
}
