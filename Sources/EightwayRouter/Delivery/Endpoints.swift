import EightwayWire

/// Every endpoint, and the load of every session that has a member.
final class Endpoints {
  private let accounts: Accounts
  private(set) var all: [Life: Endpoint] = [:]
  private var sessions: [SessionID: SessionLoad] = [:]

  init(accounts: Accounts) { self.accounts = accounts }

  subscript(life: Life) -> Endpoint? { all[life] }
  subscript(session: SessionID) -> SessionLoad? { sessions[Self.key(session)] }

  func endpoint(of life: Life, chargedTo account: Account) -> Endpoint {
    if let known = all[life] { return known }
    let new = Endpoint(life, chargedTo: account)
    all[life] = new
    return new
  }

  @discardableResult
  func place(_ life: Life, in session: SessionID) -> Endpoint {
    let key = Self.key(session)
    let load = sessions[key] ?? SessionLoad(key, account: accounts[key.service])
    sessions[key] = load
    let endpoint = endpoint(of: life, chargedTo: load.account)
    move(endpoint, to: load)
    return endpoint
  }

  func remove(_ member: Endpoint) {
    move(member, to: nil)
    forgetIfUnused(member)
  }

  func forgetIfUnused(_ endpoint: Endpoint) { if endpoint.isUnused { all[endpoint.life] = nil } }

  private func move(_ endpoint: Endpoint, to load: SessionLoad?) {
    let old = endpoint.session
    endpoint.move(to: load)
    if let old, old.size == 0 { sessions[old.id] = nil }
  }

  /// Advertisers and browsers make each other's work.
  private static func key(_ id: SessionID) -> SessionID {
    id.name == .browsing ? SessionID(service: id.service, name: .advertising) : id
  }
}

/// Who pays for the work of one session.
final class SessionLoad {
  let id: SessionID
  let account: Account
  let share: Share
  var size = 0

  init(_ id: SessionID, account: Account) {
    (self.id, self.account, share) = (id, account, Share(under: account.share))
  }

  /// For a join, a departure or a change of info.
  var membershipShare: Share { size < 32 ? account.membershipShare : share }
}
