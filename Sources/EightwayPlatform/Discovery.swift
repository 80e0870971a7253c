import EightwayWire

/// DNS-SD. It outlasts the system's daemon being absent, hung or restarted.
package protocol Discovery: AnyObject {
  /// Replaces what was published before.
  func publish(_ publication: Publication)
  /// For a kind of browsing that costs too much to run all the time.
  func setNeed(_ need: BrowseNeed)
  /// Withdraws the advert. No event follows.
  func stop()
}

extension Discovery {
  package func setNeed(_ need: BrowseNeed) {}
}

package enum BrowseNeed: Sendable {
  /// There is no relay.
  case urgent
  /// This app hosts one, and should merge with any other group that comes near.
  case occasional
  case none
}

package struct Publication: Equatable, Sendable {
  package let name: String
  package let type: String
  package let port: UInt16
  package let txt: TXTRecord
  /// For a listener that has only one of the host's addresses.
  package let onlyAt: Address?

  package init(name: String, type: String, port: UInt16, txt: TXTRecord, onlyAt: Address? = nil) {
    self.name = name
    self.type = type
    self.port = port
    self.txt = txt
    self.onlyAt = onlyAt
  }

  /// Other hosts cannot reach it.
  package var isLocalOnly: Bool { onlyAt?.isLoopback == true }
}

package struct BrowseRequest: Sendable {
  package let type: String
  package let wantsAddresses: Bool

  package init(type: String, wantsAddresses: Bool) {
    self.type = type
    self.wantsAddresses = wantsAddresses
  }
}

/// One advert, as seen on one interface over one IP version, at one of its addresses.
package struct Sighting: Sendable {
  package let key: String
  /// The instance name.
  package let name: String
  package let address: Address?
  package let txt: TXTRecord

  package init(key: String, name: String, address: Address?, txt: TXTRecord) {
    self.name = name
    self.key = key
    self.address = address
    self.txt = txt
  }
}

package enum DiscoveryEvent: Sendable {
  /// Said once for each outage, with what is missing.
  case unavailable(String)
  /// The system does not let this app use the local network. `available` follows if that changes.
  case denied(Failure)
  case available
  /// The host's own name, with a number if another host had the first. Said only while there is
  /// nothing to browse or publish.
  case named(String)
  /// Under a new name if the first was taken.
  case published(as: String)
  case notPublished(String)
  /// Said when an advert is new or has changed, and every minute while it lasts.
  case found(Sighting)
  case lost(key: String)
}
