import EightwayWire

/// The line for each mesh of one session. A life that has been superseded is in none.
struct Seating {
  private typealias Line = [(order: Precedence.SeatOrder, mesh: Label)]

  let meshSize: Int
  private let isOneMesh: Bool
  /// Ends the name of each mesh that this run of the relay opens. Newcomers are put only in
  /// those, so they race neither with other relays nor with peers on their way back.
  private let tag: String
  /// Earliest first. Under `refuse` there is one line, whatever the claims in it call their mesh.
  private var lines: [Label?: Line] = [:]

  init(of session: SessionID, policy: ServicePolicy, relay: RelayRunID) {
    meshSize = policy.terms.meshSize
    isOneMesh = policy.whenFull == .refuse && !session.name.isNearby
    tag = (0..<3).map { UInt8(truncatingIfNeeded: relay >> (8 * $0)) }.hex
  }

  /// The mesh for a peer that insists on `named` or would like `preferred`. Nothing is taken yet.
  func choose(named: Label?, preferred: Label?, in session: SessionID) throws(Failure) -> Label {
    if isOneMesh {
      let only = lines[nil]?.first?.mesh ?? named ?? preferred ?? Label(valid: "main")
      guard hasRoom(only) else {
        throw Failure(.full, "all \(meshSize) seats of \(session) are taken")
      }
      guard named ?? only == only else {
        throw Failure(.full, "\(session) holds a single mesh, and that is \(only)")
      }
      return only
    }
    if let named {
      guard hasRoom(named) else {
        throw Failure(.full, "all \(meshSize) seats of \(session)/\(named) are taken")
      }
      return named
    }
    if let preferred, hasRoom(preferred) { return preferred }
    var number = 1
    while !hasRoom(automatic(number)) { number += 1 }
    return automatic(number)
  }

  mutating func add(_ member: Member) {
    let (order, key) = (Precedence.SeatOrder(member), key(member.mesh))
    let place = lines[key]?.count { $0.order < order } ?? 0
    lines[key, default: []].insert((order, member.mesh), at: place)
  }

  mutating func remove(_ member: Member) {
    let key = key(member.mesh)
    lines[key]?.removeAll { $0.order.life == member.life }
    if lines[key]?.isEmpty == true { lines[key] = nil }
  }

  /// The first `meshSize` of them are seated.
  func line(for mesh: Label) -> [Life] { lines[key(mesh)]?.map(\.order.life) ?? [] }

  var meshCount: Int { lines.count }
  var isOverfull: Bool { lines.values.contains { $0.count > meshSize } }

  /// Who sits in each mesh, with the oldest mesh first.
  var meshes: [[Life]] {
    lines.values.sorted { $0[0].order < $1[0].order }.map { $0.prefix(meshSize).map(\.order.life) }
  }

  private func key(_ mesh: Label) -> Label? { isOneMesh ? nil : mesh }
  private func hasRoom(_ mesh: Label) -> Bool { lines[key(mesh)]?.count ?? 0 < meshSize }
  private func automatic(_ number: Int) -> Label { Label(valid: "m\(number)-\(tag)") }
}
