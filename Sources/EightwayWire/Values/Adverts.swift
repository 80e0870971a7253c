/// The strings of a DNS-SD TXT record.
package typealias TXTRecord = [[UInt8]]

/// What a relay says of itself under `_eightway._tcp`.
package struct RelayAdvert: Hashable, Sendable {
  package static let type = "_eightway._tcp"

  package let id: NodeID

  /// If it links to the relays that it discovers: the link key's tag for its ID.
  package let linkTag: [UInt8]?

  /// For a relay inside an app: whom it is for, as `hosting` gives it.
  package let host: String?

  package init(id: NodeID, linkTag: [UInt8]?, host: String? = nil) {
    (self.id, self.linkTag, self.host) = (id, linkTag, host)
  }

  package init(txt: TXTRecord) throws(Failure) {
    let pairs = pairs(in: txt)
    id = try NodeID(parsing: pairs["_id"] ?? "")
    linkTag = pairs["_l"].flatMap { [UInt8](hex: $0) }
    host = pairs["_h"]
  }

  /// The service, and a tag of its key if it has one.
  package static func hosting(
    _ service: ServiceType, key: SharedKey?, using cryptography: any Cryptography
  ) -> String {
    service.description + (key.map { ":" + $0.tag(for: "host", using: cryptography).hex } ?? "")
  }

  package var txt: TXTRecord {
    ["_id=\(id)", linkTag.map { "_l=\($0.hex)" }, host.map { "_h=\($0)" }].compactMap {
      $0.map { Array($0.utf8) }
    }
  }
}

/// What a peer says of itself under `_eightway-peer._tcp`.
package struct PeerAdvert: Hashable, Sendable {
  package static let type = "_eightway-peer._tcp"

  package let id: NodeID
  package let service: ServiceType
  package let name: String
  /// From nowhere if the advert has neither a version nor any pair: then it says nothing of info.
  package let info: VersionedInfo
  private var tag: [UInt8]?

  package init(id: NodeID, service: ServiceType, name: String, version: Int?, info: PeerInfo) {
    self.id = id
    self.service = service
    self.name = name
    self.info =
      version == nil && info.isEmpty
      ? .unknown : VersionedInfo(source: .advert, version: version ?? 0, info: info)
  }

  package init(txt: TXTRecord) throws(Failure) {
    let pairs = pairs(in: txt)
    var version: Int?
    if let text = pairs["_v"] {
      guard let number = Int(text), (0...Limits.integer).contains(number) else {
        throw Failure(.invalid, "_v is \(text.quoted), which is not a version")
      }
      version = number
    }
    self.init(
      id: try NodeID(parsing: pairs["_id"] ?? ""), service: try ServiceType(pairs["_s"] ?? ""),
      name: pairs["_d"] ?? "", version: version,
      info: try PeerInfo(pairs.filter { $0.key.utf8.first != UInt8(ascii: "_") }))
    tag = pairs["_t"].flatMap { [UInt8](hex: $0) }
  }

  package var txt: TXTRecord {
    var strings = ["_id=\(id)", "_s=\(service)", "_d=\(name)"]
    if info.source != .nowhere { strings.append("_v=\(info.version)") }
    if let tag { strings.append("_t=\(tag.hex)") }
    return (strings + info.info.sorted.map { "\($0.key)=\($0.value)" }).map { Array($0.utf8) }
  }

  package func tagged(with key: SharedKey, using cryptography: any Cryptography) -> PeerAdvert {
    var advert = self
    advert.tag = expectedTag(key, cryptography)
    return advert
  }

  package func isTagged(with key: SharedKey, using cryptography: any Cryptography) -> Bool {
    tag?.matchesSecret(expectedTag(key, cryptography)) ?? false
  }

  private func expectedTag(_ key: SharedKey, _ cryptography: any Cryptography) -> [UInt8] {
    var message: [UInt8] = []
    message.append(text: "eightway advert")
    message.append(text: service.description)
    id.encode(to: &message)
    message.append(text: name)
    info.encode(to: &message)
    return Array(cryptography.hmacSHA256(message, key: key.bytes).prefix(16))
  }
}

/// What an app on Apple's MultipeerConnectivity says of itself under `_SERVICE._tcp`. It can be
/// listed, but not connected to.
package struct MultipeerAdvert: Hashable, Sendable {
  /// 16 hexadecimal digits. The instance name is the same number in base 36.
  package let id: String
  package let name: String
  package let info: [String: String]

  /// Nil for anything else that uses the service type.
  package init?(instance: String, txt: TXTRecord) {
    var pairs = pairs(in: txt)
    guard let number = UInt64(instance, radix: 36), let name = pairs.removeValue(forKey: "_d")
    else { return nil }
    (id, self.name, info) = (withUnsafeBytes(of: number.bigEndian) { $0.hex }, name, pairs)
  }
}

/// As RFC 6763 has it, the first of a repeated key counts, a string with no key is skipped, and the
/// reserved keys ignore case. Info keeps its case, and has no room for a pair that is not text.
private func pairs(in txt: TXTRecord) -> [String: String] {
  var pairs: [String: String?] = [:]
  for string in txt {
    let cut = string.firstIndex(of: UInt8(ascii: "=")) ?? string.endIndex
    guard cut > 0, let text = String(validating: string[..<cut], as: UTF8.self) else { continue }
    let isReserved = string[0] == UInt8(ascii: "_")
    let (key, value) = (isReserved ? text.lowercased() : text, string[cut...].dropFirst())
    guard pairs[key] == nil else { continue }
    pairs[key] = .some(
      isReserved ? String(decoding: value, as: UTF8.self) : String(validating: value, as: UTF8.self)
    )
  }
  return pairs.compactMapValues { $0 }
}
