import EightwayPlatform
import EightwayRouter
import EightwayWire

/// A relay's part in DNS-SD: its own advert, peers' adverts, and the relays that it may link to.
final class RelayDiscovery {
  /// All that it depends on. A reload that changes none of this leaves the advert alone.
  struct Settings: Equatable {
    let id: NodeID
    let name: DisplayName
    let address: Address
    let host: String?
    /// Empty unless the relay links to those that it discovers.
    let linkKeys: [SharedKey]
  }

  let settings: Settings
  private(set) var isAvailable = true
  var onPeerAdvert: (TXTRecord) -> Void = { _ in }

  private let cryptography: any Cryptography
  private let dialler: LinkDialler
  private let log: RelayLog
  private var ownName: String?
  /// The adverts with this relay's ID, its own among them.
  private var namesakes = BoundedMap<String, Sighting>(capacity: 256)
  private var discoveries: [any Discovery] = []

  init(
    _ settings: Settings, dialler: LinkDialler, log: RelayLog, on loop: any EventLoop,
    cryptography: any Cryptography
  ) {
    self.settings = settings
    self.dialler = dialler
    self.log = log
    self.cryptography = cryptography
    let (id, address) = (settings.id, settings.address)
    let peers = loop.startDiscovery(
      browsing: BrowseRequest(type: PeerAdvert.type, wantsAddresses: false), handler: handlePeers)
    let tag = settings.linkKeys.first?.tag(for: id.description, using: cryptography)
    peers.publish(
      Publication(
        name: settings.name.text, type: RelayAdvert.type, port: address.port,
        txt: RelayAdvert(id: id, linkTag: tag, host: settings.host).txt,
        onlyAt: address.isEverywhere ? nil : address))
    discoveries = [peers]
    guard tag != nil || settings.host == nil && !address.isLoopback else { return }
    // A client of its own, so that a flood of peers' adverts cannot crowd out the relays'.
    discoveries.append(
      loop.startDiscovery(
        browsing: BrowseRequest(type: RelayAdvert.type, wantsAddresses: true), handler: handleRelays
      ))
  }

  /// Another relay with this one's ID.
  var twin: Sighting? { namesakes.values.first { ownName != nil && $0.name != ownName } }

  func withdraw() {
    for discovery in exchange(&discoveries, with: []) { discovery.stop() }
    dialler.loseDiscovered()
  }

  private func handlePeers(_ event: DiscoveryEvent) {
    switch event {
    case .found(let sighting): return onPeerAdvert(sighting.txt)
    case .published(let name):
      ownName = name
      for sighting in namesakes.values { handleRelays(.found(sighting)) }
    case .available where isAvailable: return
    case .available: isAvailable = true
    case .unavailable: isAvailable = false
    default: break
    }
    log.record(event)
  }

  private func handleRelays(_ event: DiscoveryEvent) {
    if case .lost(let key) = event {
      namesakes.remove(key)
      dialler.lost(key: key)
    }
    guard case .found(let sighting) = event, let address = sighting.address,
      let advert = try? RelayAdvert(txt: sighting.txt)
    else { return }
    if advert.id == settings.id {
      namesakes.insert(sighting, for: sighting.key)
      guard let ownName, sighting.name != ownName else { return }
      log.hasSameID(sighting)
    }
    guard let tag = advert.linkTag, !settings.linkKeys.isEmpty else { return }
    let tags = settings.linkKeys.map { $0.tag(for: advert.id.description, using: cryptography) }
    guard tags.contains(tag) else { return log.otherLinkKey(of: advert.id, at: address) }
    // Each sees the other, and one link is enough.
    if (settings.id, ownName ?? "") < (advert.id, sighting.name) {
      dialler.found(advert.id, sighting)
    }
  }
}
