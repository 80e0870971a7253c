import EightwayPlatform
import EightwayRouter
import EightwayWire

/// One relay to keep a link to, and how that is going.
final class LinkTarget {
  /// Tried in turn. A discovered relay has one for each of its addresses.
  var addresses: [(key: String, address: Address)] = []
  /// The entry of the config that it comes from.
  weak var listing: ListedAddress?
  var tries = 0
  var nextTry = Instant.zero
  var socket: (any Socket)?
  var connection: Connection?
  /// Where that was dialled, and when.
  var dialled: (address: Address, at: Instant)?
  var lastProblem: Failure?
  var losses = RepeatedLosses()
  var wasEstablished = false
  /// Nil if it has never linked.
  var lastRelay: RelayRunID?
  /// When one that is no longer advertised, or no longer behind its name, is given up.
  var expiry = Instant.never
  var liveKeys: Set<String> = []

  var isLinked: Bool { connection?.isEstablished == true }
  var isSteady: Bool { wasEstablished && isLinked }
  var leadsHere: Bool { lastProblem == .ownRelay }
}

/// An address in the config. A name may stand for several boxes, for this one too, and for others
/// tomorrow, so each of its addresses is a target of its own.
final class ListedAddress {
  let address: Address
  private(set) var targets: [LinkTarget] = []
  /// `never` for a number, and while a look-up runs.
  var nextLookUp = Instant.never
  /// The last that was told to the operator.
  var problem: Failure?

  init(_ address: Address, isName: Bool) {
    self.address = address
    if isName { nextLookUp = .zero } else { update(to: [address]) }
  }

  var isLinked: Bool { targets.contains { $0.isLinked && !$0.leadsHere } }
  var leadsHere: Bool { !targets.isEmpty && targets.allSatisfy(\.leadsHere) }

  /// The name, and each of its boxes that has been lost while another is linked.
  var status: [Status.Dial] {
    guard isLinked else {
      let cause = targets.first { !$0.leadsHere }?.lastProblem ?? (targets.isEmpty ? problem : nil)
      return [Status.Dial(address: address.description, linked: false, problem: cause?.message)]
    }
    let linked = targets.compactMap { $0.connection?.linkedRelay }
    let lost = targets.filter {
      $0.expiry == .never && !$0.leadsHere && $0.lastRelay.map(linked.contains) == false
    }
    return [Status.Dial(address: address.description, linked: true, problem: nil)]
      + lost.map {
        Status.Dial(
          address: $0.addresses[0].address.description, linked: false,
          problem: $0.lastProblem?.message)
      }
  }

  /// A link to an address that has gone lasts until it fails.
  func update(to addresses: [Address]) {
    let addresses = addresses.prefix(2 * Limits.links)
    for target in targets {
      target.expiry = addresses.contains(target.addresses[0].address) ? .never : .zero
    }
    targets.removeAll { $0.socket == nil && $0.expiry == .zero }
    for address in addresses where !targets.contains(where: { $0.addresses[0].address == address })
    {
      let target = LinkTarget()
      (target.addresses, target.listing) = ([("", address)], self)
      targets.append(target)
    }
  }

  /// One whose link leads to the same relay as another's that is no younger.
  var duplicate: LinkTarget? {
    guard targets.count > 1 else { return nil }
    return targets.last { target in
      guard let relay = target.connection?.linkedRelay, let start = target.dialled?.at else {
        return false
      }
      return targets.contains {
        $0 !== target && $0.connection?.linkedRelay == relay && $0.dialled?.at ?? .never <= start
      }
    }
  }
}
