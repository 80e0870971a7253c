import EightwayWire

/// Who is known, and what discovery has said of those who may come.
final class Directory {
  /// Told of a peer whose info may have changed.
  var onChange: (Peer) -> Void = { _ in }

  private let context: Context
  private var peers: [PendingInfo.Key: [Peer]] = [:]
  private(set) var pending = PendingInfo()
  private lazy var expiry = Timer { [unowned self] in
    context.drop(pending.expire(through: context.now), because: .advertExpired)
    scheduleExpiry()
  }

  init(context: Context) { self.context = context }

  /// The peer that this run already is, or a new one that starts with its pending info.
  func peer(_ admitted: Admission.Admitted, run: UInt64, name: DisplayName) -> Peer {
    let key = PendingInfo.Key(service: admitted.service, id: admitted.id)
    if let known = peers[key]?.first(where: { $0.run == run }) { return known }
    let peer = Peer(admitted, run: run, name: name, info: pending[key] ?? .unknown)
    peers[key, default: []].append(peer)
    return peer
  }

  func forgetIfIdle(_ peer: Peer) {
    guard peer.connection == nil, peer.members.isEmpty else { return }
    if let timer = peer.infoTimer.take() { context.timers.cancel(timer) }
    peers[peer.key]?.removeAll { $0 === peer }
    if peers[peer.key]?.isEmpty == true { peers[peer.key] = nil }
  }

  func discovered(_ txt: TXTRecord) {
    guard let advert = try? PeerAdvert(txt: txt) else {
      return context.drop(1, because: .advertMalformed)
    }
    guard let policy = context.policy.service(advert.service) else {
      return context.drop(1, because: .advertUnserved)
    }
    guard
      policy.isOpen
        || policy.keys.contains(where: { advert.isTagged(with: $0, using: context.cryptography) })
    else { return context.drop(1, because: .advertUntagged) }
    guard advert.info.source != .nowhere else { return }

    let key = PendingInfo.Key(service: advert.service, id: advert.id)
    // The peer may come to a relay that cannot see its advert. Where they all can, whichever
    // passes it on first spares the others doing so.
    if pending.isNews(advert.info, of: key, now: context.now) {
      context.broadcast(.advert(key.service, key.id, advert.info), about: key.service)
      learn(advert.info, of: key, name: try? DisplayName(advert.name))
    } else {
      for peer in peers[key] ?? [] { tell(peer, advert.info) }
    }
  }

  /// Takes the info of an advert that has been checked, here or by another relay.
  func learn(
    _ info: VersionedInfo, of key: PendingInfo.Key, name: DisplayName? = nil,
    from source: RelayRunID? = nil
  ) {
    if pending.learn(info, of: key, name: name, from: source, now: context.now) {
      context.drop(1, because: .advertEvicted)
    }
    scheduleExpiry()
    for peer in peers[key] ?? [] { tell(peer, info) }
  }

  /// For a relay that has gone, perhaps before it had told all the others.
  func passOn(advertsFrom source: RelayRunID) {
    for entry in pending.all where entry.source == source {
      context.broadcast(
        .advert(entry.key.service, entry.key.id, entry.info), about: entry.key.service)
    }
  }

  /// The peer takes `news` unless what it holds ranks higher.
  func tell(_ peer: Peer, _ news: VersionedInfo) {
    let old = exchange(&peer.info, with: peer.info.merged(with: news))
    guard old != peer.info else { return }
    guard peer.infoTimer == nil else { return context.drop(1, because: .infoSuperseded) }
    passOn(infoOf: peer)
  }

  /// Past the rate, others hear only the latest, a little later.
  private func passOn(infoOf peer: Peer) {
    let rate = context.policy.limits.infoUpdatesPerSecond
    peer.infoTimer = nil
    guard let due = peer.infoRate.take(perSecond: rate, now: context.now) else {
      return onChange(peer)
    }
    let timer = Timer { [unowned self, unowned peer] in passOn(infoOf: peer) }
    peer.infoTimer = timer
    context.timers.set(timer, to: due)
  }

  private func scheduleExpiry() {
    if let next = pending.nextExpiry { context.timers.set(expiry, to: next) }
  }
}
