import EightwayWire

/// Who is known, and what discovery has said of those who may come. A call that changes a peer's
/// info returns that change, for the member table.
final class Directory {
  private let context: Context
  private var peers: [PendingInfo.Key: [Peer]] = [:]
  private(set) var pending = PendingInfo()
  /// The peers whose latest info waits for the rate to allow it.
  private var heldInfo = Deadlines<Peer>()

  init(context: Context) { self.context = context }

  subscript(run: PeerRun) -> Peer? { peers[PendingInfo.Key(run)]?.first { $0.run == run } }

  var nextDeadline: Instant { min(heldInfo.next, pending.nextExpiry) }

  /// One that starts with its pending info.
  func add(_ run: PeerRun, named name: DisplayName) -> Peer {
    let key = PendingInfo.Key(run)
    let peer = Peer(run, name: name, info: pending[key] ?? .unknown)
    peers[key, default: []].append(peer)
    return peer
  }

  func remove(_ peer: Peer) {
    let key = PendingInfo.Key(peer.run)
    heldInfo.cancel(peer)
    peers[key]?.removeAll { $0 === peer }
    if peers[key]?.isEmpty == true { peers[key] = nil }
  }

  /// Returns the advert, if it says something of info and may be believed.
  func check(_ txt: TXTRecord) -> PeerAdvert? {
    func drop(_ reason: DropReason) -> PeerAdvert? {
      context.drop(1, because: reason)
      return nil
    }
    guard let advert = try? PeerAdvert(txt: txt) else { return drop(.advertMalformed) }
    guard let policy = context.policy.service(advert.service) else { return drop(.advertUnserved) }
    guard
      policy.isOpen
        || policy.keys.contains(where: { advert.isTagged(with: $0, using: context.cryptography) })
    else { return drop(.advertUntagged) }
    return advert.info.source == .nowhere ? nil : advert
  }

  /// Takes the info of an advert that has been checked, here or by another relay.
  func learn(
    _ info: VersionedInfo, of key: PendingInfo.Key, name: DisplayName? = nil,
    from source: RelayRunID? = nil
  ) -> [MembershipInput] {
    pending.learn(info, of: key, name: name, from: source, now: context.now)
    let most = min(PendingInfo.capacity, context.policy.limits.cacheBytes / PendingInfo.entryCost)
    context.drop(pending.trim(to: most), because: .advertEvicted)
    return tell(peersOf: key, info)
  }

  func tell(peersOf key: PendingInfo.Key, _ info: VersionedInfo) -> [MembershipInput] {
    peers[key, default: []].flatMap { tell($0, info) }
  }

  /// The peer takes `info` unless what it holds ranks higher.
  func tell(_ peer: Peer, _ info: VersionedInfo) -> [MembershipInput] {
    guard exchange(&peer.info, with: peer.info.merged(with: info)) != peer.info else { return [] }
    guard heldInfo.contains(peer) else { return publishInfo(of: peer) }
    context.drop(1, because: .infoSuperseded)
    return []
  }

  /// Deals with one peer at most.
  func handleNextDeadline() -> [MembershipInput] {
    context.drop(pending.expire(through: context.now), because: .advertExpired)
    return heldInfo.takeDue(at: context.now).map(publishInfo) ?? []
  }

  /// Past the rate, others hear only the latest, a little later.
  private func publishInfo(of peer: Peer) -> [MembershipInput] {
    let rate = context.policy.limits.infoUpdatesPerSecond
    guard let due = peer.infoRate.take(perSecond: rate, now: context.now) else {
      return [.info(peer.run, peer.info)]
    }
    heldInfo.set(peer, to: due)
    return []
  }
}
