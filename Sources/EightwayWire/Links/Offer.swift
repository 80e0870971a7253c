/// What a relay serves, as it tells each other relay first.
///
/// `clock:uint servesAny:bool count:uint service* count:uint bridge* features:uint [service:text roles:bytes]?`
package struct Offer: Hashable, Sendable {
  /// `type:text meshSize:uint refuses:bool count:uint keyTag:bytes*`
  package struct Service: Hashable, Sendable {
    package let type: ServiceType
    package let meshSize: Int
    package let refusesWhenFull: Bool
    /// One for each key, from which the key cannot be told. None if the service is open.
    package let keyTags: [[UInt8]]

    package init(type: ServiceType, meshSize: Int, refusesWhenFull: Bool, keyTags: [[UInt8]]) {
      self.type = type
      self.meshSize = meshSize
      self.refusesWhenFull = refusesWhenFull
      self.keyTags = keyTags
    }
  }

  /// `from:text to:text reach`
  package struct Rule: Hashable, Sendable {
    package let from: String
    package let to: String
    package let reach: Reach

    package init(from: String, to: String, reach: Reach) {
      self.from = from
      self.to = to
      self.reach = reach
    }
  }

  /// The relay's logical clock, from which seat stamps come.
  package let clock: Int
  /// Nil for any service, open and with default settings.
  package let services: [Service]?
  package let bridges: [Rule]
  package var features = Features.relay
  /// A digest of them, for each service that has any.
  package var roles: [ServiceType: [UInt8]] = [:]

  package init(clock: Int, services: [Service]?, bridges: [Rule]) {
    self.clock = clock
    self.services = services
    self.bridges = bridges
  }

  init(from reader: inout ByteReader) throws(Failure) {
    clock = try reader.integer(upTo: Limits.stamp)
    let servesAny = try reader.flag()
    let listed = try reader.list(upTo: 65_536) { r throws(Failure) in
      try Service(
        type: ServiceType(r.text()), meshSize: r.integer(), refusesWhenFull: r.flag(),
        keyTags: r.list(upTo: 65_536) { r throws(Failure) in try r.data(upTo: 32) })
    }
    services = servesAny ? nil : listed
    bridges = try reader.list(upTo: 65_536) { r throws(Failure) in
      try Rule(from: r.text(), to: r.text(), reach: Reach(from: &r))
    }
    features = try reader.features() ?? []
    guard reader.remaining > 0 else { return }
    roles = Dictionary(
      try reader.list(upTo: 65_536) { r throws(Failure) in
        try (ServiceType(r.text()), r.data(upTo: 32))
      }
    ) { first, _ in first }
  }

  func encode(to bytes: inout [UInt8]) {
    bytes.append(integer: clock)
    bytes.append(flag: services == nil)
    bytes.append(integer: services?.count ?? 0)
    for service in services ?? [] {
      bytes.append(text: service.type.description)
      bytes.append(integer: service.meshSize)
      bytes.append(flag: service.refusesWhenFull)
      bytes.append(integer: service.keyTags.count)
      for tag in service.keyTags { bytes.append(data: tag) }
    }
    bytes.append(integer: bridges.count)
    for rule in bridges {
      bytes.append(text: rule.from)
      bytes.append(text: rule.to)
      rule.reach.encode(to: &bytes)
    }
    bytes.append(integer: features.rawValue)
    guard !roles.isEmpty else { return }
    bytes.append(integer: roles.count)
    for (service, digest) in roles.sorted(by: { $0.key.description < $1.key.description }) {
      bytes.append(text: service.description)
      bytes.append(data: digest)
    }
  }
}
