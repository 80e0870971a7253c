import EightwayWire

/// Which services this relay shares with another: those on whose key and seating they agree.
struct Agreement: Equatable {
  /// The other relay's bridges, which apply to what its members send.
  let bridges: [Bridge]
  /// The features that this relay has and the other has not.
  let lacks: Features
  /// Why a service is not shared, where that would surprise an operator.
  private var explanations: [ServiceType: String] = [:]
  private var verdicts: [ServiceType: Bool] = [:]
  private let sharesUnlisted: Bool
  /// The shared services whose roles differ, so that a pass can do more on one of the two.
  private(set) var unevenRoles: [ServiceType] = []

  init(ours: Offer, theirs: Offer) throws(Failure) {
    bridges = try theirs.bridges.map { rule throws(Failure) in
      try Bridge(from: Bridge.End(rule.from), to: Bridge.End(rule.to), reach: rule.reach)
    }
    lacks = ours.features.subtracting(theirs.features)
    sharesUnlisted = ours.services == nil && theirs.services == nil
    let (here, there) = (Self.lookup(ours), Self.lookup(theirs))
    for type in ((ours.services ?? []) + (theirs.services ?? [])).map(\.type)
    where verdicts[type] == nil {
      guard let here = here(type), let there = there(type) else { continue }
      let cause = Self.dispute(here: here, there: there)
      verdicts[type] = cause == nil
      explanations[type] = cause
    }
    unevenRoles = Set(ours.roles.keys).union(theirs.roles.keys)
      .filter { shares($0) && ours.roles[$0] != theirs.roles[$0] }.sorted {
        $0.description < $1.description
      }
    for rule in ours.bridges {
      let ends = try [Bridge.End(rule.from).service, Bridge.End(rule.to).service]
      for (end, other) in zip(ends, ends.reversed()) where shares(other) && there(end) == nil {
        explanations[end] = "it is not served there, so its bridge with \(other) stops short"
      }
    }
  }

  /// The services that both serve, but apart.
  var disputed: [ServiceType] { verdicts.filter { !$0.value }.map(\.key) }

  /// Those of the listed services that they share.
  var shared: [ServiceType] { verdicts.filter(\.value).map(\.key) }

  var causes: [(service: ServiceType, cause: String)] {
    explanations.sorted { $0.key.description < $1.key.description }.map { ($0.key, $0.value) }
  }

  func roleProblems(with name: DisplayName) -> [String] {
    unevenRoles.map {
      "\(name.text.quoted) has other roles for \($0), and each box enforces only its own"
    }
  }

  func shares(_ service: ServiceType) -> Bool { verdicts[service] ?? sharesUnlisted }

  func sharesAlike(_ other: Agreement) -> Bool {
    verdicts == other.verdicts && sharesUnlisted == other.sharesUnlisted
  }

  private static func lookup(_ offer: Offer) -> (ServiceType) -> Offer.Service? {
    guard let services = offer.services else {
      return { ServicePolicy().offered(as: $0, tags: []) }
    }
    let byType = Dictionary(services.map { ($0.type, $0) }) { first, _ in first }
    return { byType[$0] }
  }

  /// One key in common is enough, so that keys can be changed one box at a time.
  private static func dispute(here: Offer.Service, there: Offer.Service) -> String? {
    if here.keyTags.isEmpty != there.keyTags.isEmpty {
      return here.keyTags.isEmpty
        ? "it is open here and has a key there" : "it has a key here and is open there"
    }
    if !here.keyTags.isEmpty, Set(here.keyTags).isDisjoint(with: there.keyTags) {
      return "the keys differ"
    }
    if here.meshSize != there.meshSize {
      return "mesh_size is \(here.meshSize) here and \(there.meshSize) there"
    }
    guard here.refusesWhenFull != there.refusesWhenFull else { return nil }
    return here.refusesWhenFull
      ? "when_full is refuse here and spill there" : "when_full is spill here and refuse there"
  }
}

extension ServicePolicy {
  fileprivate func offered(as type: ServiceType, tags: [[UInt8]]) -> Offer.Service {
    Offer.Service(
      type: type, meshSize: terms.meshSize, refusesWhenFull: whenFull == .refuse, keyTags: tags)
  }
}

extension Policy {
  /// `clock` is the reading of the relay's `StampClock`.
  func offer(clock: Int, using cryptography: any Cryptography) -> Offer {
    var offer = Offer(
      clock: clock,
      services: services?.sorted { $0.key.description < $1.key.description }.map { type, service in
        service.offered(
          as: type, tags: service.keys.map { $0.tag(for: type.description, using: cryptography) })
      },
      bridges: bridges.map {
        Offer.Rule(from: $0.from.description, to: $0.to.description, reach: $0.reach)
      })
    offer.roles = (services ?? [:]).filter { !$1.roles.isEmpty }.mapValues {
      $0.roles.digest(using: cryptography)
    }
    return offer
  }
}
