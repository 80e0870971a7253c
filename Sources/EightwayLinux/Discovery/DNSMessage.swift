import CEightwayAvahi
import EightwayPlatform
import EightwayWire

/// The records of a DNS answer that make up adverts, as glibc's resolver library reads them.
struct DNSMessage {
  /// Its labels, each after its length.
  private typealias Name = [UInt8]

  private static let recordLimit: Int32 = 64

  private var services: [(name: Name, host: Name, port: UInt16)] = []
  private var texts: [Name: TXTRecord] = [:]
  private var addresses: [(host: Name, bytes: [UInt8])] = []

  /// Asks for the pointers to the adverts of that type.
  static func query(for type: String) -> [UInt8] {
    [0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0] + name(type + ".local") + [0, 12, 0, 1]
  }

  /// It has nothing from the first fault on.
  init(_ packet: [UInt8]) {
    packet.withUnsafeBufferPointer { packet in
      var message = ns_msg()
      guard ns_initparse(packet.baseAddress, Int32(packet.count), &message) == 0 else { return }
      for section in [ns_s_an, ns_s_ar] {
        for index in 0..<Self.recordLimit {
          var record = ns_rr()
          guard ns_parserr(&message, section, index, &record) == 0 else { break }
          add(record, in: message)
        }
      }
    }
  }

  func sightings(of type: String, on interface: AvahiIfIndex) -> [Sighting] {
    let suffix = Self.name(type + ".local")
    return services.flatMap { name, host, port -> [Sighting] in
      let label = name.dropFirst().prefix(Int(name.first ?? 0))
      guard Self.folded(name.dropFirst(1 + label.count)) == suffix,
        let txt = texts[Self.folded(name)]
      else { return [] }
      let instance = String(decoding: label, as: UTF8.self)
      return addresses.filter { $0.host == host }.prefix(AvahiEntry.addressLimit).compactMap {
        $0.bytes.withUnsafeBytes { numericHost($0, on: interface) }.map {
          Sighting(
            key: "\($0) direct \(instance)", name: instance, address: Address(host: $0, port: port),
            txt: txt)
        }
      }
    }
  }

  private mutating func add(_ record: ns_rr, in message: ns_msg) {
    let text = withUnsafeBytes(of: record.name) {
      String(decoding: $0.prefix { $0 != 0 }, as: UTF8.self)
    }
    let name = Self.name(text)
    let data = UnsafeRawBufferPointer(start: record.rdata, count: Int(record.rdlength))
    switch Int(record.type) {
    case AVAHI_DNS_TYPE_A, AVAHI_DNS_TYPE_AAAA: addresses.append((Self.folded(name), Array(data)))
    case AVAHI_DNS_TYPE_TXT: texts[Self.folded(name)] = TXTRecord(record: data)
    case AVAHI_DNS_TYPE_SRV where data.count > 6:
      var host = Name(repeating: 0, count: Int(NS_MAXCDNAME))
      guard ns_name_unpack(message._msg, message._eom, record.rdata + 6, &host, host.count) > 0
      else { return }
      services.append((name, Self.folded(host), UInt16(data[4]) << 8 | UInt16(data[5])))
    default: break
    }
  }

  /// From the form with dots and escapes.
  private static func name(_ text: String) -> Name {
    var name = Name(repeating: 0, count: Int(NS_MAXCDNAME))
    return ns_name_pton(text, &name, name.count) < 0 ? [] : name.prefix { $0 != 0 } + [0]
  }

  /// In lower case. No label is long enough for its length to be taken for a letter.
  private static func folded(_ name: some Sequence<UInt8>) -> Name {
    name.prefix { $0 != 0 }.map { (65...90).contains($0) ? $0 + 32 : $0 } + [0]
  }
}
