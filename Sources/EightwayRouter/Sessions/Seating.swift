import EightwayWire

/// The claims to the seats of one session. Relays that hold the same claims agree on who sits.
struct Seating {
  private let policy: ServicePolicy
  /// Ends the name of each mesh that this run of the relay opens. Newcomers are put only in
  /// those, so they race neither with other relays nor with peers on their way back.
  private let tag: String
  /// Earliest first. Under `refuse` the session is one mesh, whatever its claims call it.
  private var claims: [Label?: [Member]] = [:]

  private let alwaysSpills: Bool

  init(policy: ServicePolicy, tag: String, alwaysSpills: Bool) {
    var policy = policy
    if alwaysSpills { policy.whenFull = .spill }
    self.policy = policy
    self.alwaysSpills = alwaysSpills
    self.tag = tag
  }

  /// The mesh for a peer that insists on `named` or would like `preferred`. Nothing is taken yet.
  func choose(named: Label?, preferred: Label?, in session: SessionID) throws(Failure) -> Label {
    let size = policy.terms.meshSize
    if policy.whenFull == .refuse {
      let only = claims[nil]?.first?.mesh ?? named ?? preferred ?? Label(valid: "main")
      guard hasRoom(only) else { throw Failure(.full, "all \(size) seats of \(session) are taken") }
      guard named ?? only == only else {
        throw Failure(.full, "\(session) holds a single mesh, and that is \(only)")
      }
      return only
    }
    if let named {
      guard hasRoom(named) else {
        throw Failure(.full, "all \(size) seats of \(session)/\(named) are taken")
      }
      return named
    }
    if let preferred, hasRoom(preferred) { return preferred }
    var number = 1
    while !hasRoom(automatic(number)) { number += 1 }
    return automatic(number)
  }

  mutating func add(_ member: Member) {
    let place = claims[key(member.mesh)]?.count { $0.isEarlier(than: member) } ?? 0
    claims[key(member.mesh), default: []].insert(member, at: place)
  }

  mutating func remove(_ member: Member) {
    let key = key(member.mesh)
    claims[key]?.removeAll { $0 === member }
    if claims[key]?.isEmpty == true { claims[key] = nil }
  }

  func winners(of mesh: Label) -> ArraySlice<Member> {
    live(key(mesh)).prefix(policy.terms.meshSize)
  }

  func losers(of mesh: Label) -> ArraySlice<Member> {
    live(key(mesh)).dropFirst(policy.terms.meshSize)
  }

  var meshCount: Int { claims.count }

  /// Who sits in each mesh, with the oldest mesh first.
  var meshes: [ArraySlice<Member>] {
    claims.keys.map(live).filter { !$0.isEmpty }.sorted { $0[0].isEarlier(than: $1[0]) }
      .map { $0.prefix(policy.terms.meshSize) }
  }

  var isOverfull: Bool { claims.keys.contains { live($0).count > policy.terms.meshSize } }

  /// The claims of this relay's members, under other settings.
  func ownClaims(under policy: ServicePolicy) -> Seating {
    var seating = Seating(policy: policy, tag: tag, alwaysSpills: alwaysSpills)
    for member in claims.values.joined() where member.host == nil { seating.add(member) }
    return seating
  }

  private func key(_ mesh: Label) -> Label? { policy.whenFull == .refuse ? nil : mesh }

  /// A life that has been replaced holds no seat, though its relay may never get to say so.
  private func live(_ key: Label?) -> [Member] { claims[key]?.filter { !$0.isShadowed } ?? [] }

  private func hasRoom(_ mesh: Label) -> Bool {
    claims[key(mesh)]?.count { !$0.isShadowed } ?? 0 < policy.terms.meshSize
  }

  private func automatic(_ number: Int) -> Label { Label(valid: "m\(number)-\(tag)") }
}
