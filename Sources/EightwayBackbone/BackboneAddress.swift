import EightwayPlatform

/// A relay's address on the backbone, in the form that diallers and logs take.
extension Address {
  init(backbone address: UInt64) { self.init(host: "nats-" + String(address, radix: 16), port: 0) }

  var onBackbone: UInt64 { UInt64(host.dropFirst(5), radix: 16) ?? 0 }
}
