import EightwayWire

/// The meshes of one session, and how full each is.
struct Seating {
  private let policy: ServicePolicy
  /// Ends the name of each mesh that this run of the relay opens. Newcomers are put only in
  /// those, so after a restart they cannot take the seats of peers who are on their way back.
  private let tag: String
  private var taken: [Label: Int] = [:]
  private var total = 0

  init(policy: ServicePolicy, tag: String) {
    self.policy = policy
    self.tag = tag
  }

  /// The mesh for a peer that insists on `named` or would like `preferred`. Nothing is taken yet.
  func choose(named: Label?, preferred: Label?, in session: SessionID) throws(Failure) -> Label {
    let size = policy.terms.meshSize
    guard total < Limits.peersPerSession else {
      throw Failure(.full, "\(session) has reached the limit of \(Limits.peersPerSession) peers")
    }
    if policy.whenFull == .refuse {
      let only = taken.keys.first ?? named ?? preferred ?? Label(valid: "main")
      guard total < size else { throw Failure(.full, "all \(size) seats of \(session) are taken") }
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

  mutating func take(_ mesh: Label) {
    taken[mesh, default: 0] += 1
    total += 1
  }

  mutating func release(_ mesh: Label) {
    taken[mesh] = taken[mesh].flatMap { $0 > 1 ? $0 - 1 : nil }
    total -= 1
  }

  private func hasRoom(_ mesh: Label) -> Bool { taken[mesh, default: 0] < policy.terms.meshSize }

  private func automatic(_ number: Int) -> Label { Label(valid: "m\(number)-\(tag)") }
}
