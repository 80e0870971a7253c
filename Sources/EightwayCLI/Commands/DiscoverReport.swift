import EightwayPlatform
import EightwayWire

/// What `eightway discover` found, with each advert once, however many interfaces showed it.
struct DiscoverReport {
  private struct Entry {
    enum Kind: String {
      case relay, peer, multipeer
    }

    let kind: Kind
    let name: String
    let id: String
    var service = ""
    var addresses: [String] = []
    var info: [String: String] = [:]
  }

  private let entries: [Entry]

  init(relays: [Sighting], peers: [Sighting], stock: [Sighting], service: ServiceType?) {
    func distinct(_ sightings: [Sighting], _ read: (Sighting) -> Entry?) -> [Entry] {
      Dictionary(grouping: sightings, by: \.name).values.compactMap { group in
        var entry = group.last.flatMap(read)
        entry?.addresses = Set(group.compactMap(\.address?.description)).sorted()
        return entry
      }.sorted { ($0.service, $0.name, $0.id) < ($1.service, $1.name, $1.id) }
    }
    entries =
      distinct(relays) { sighting in
        (try? RelayAdvert(txt: sighting.txt)).map {
          Entry(kind: .relay, name: sighting.name, id: $0.id.description)
        }
      }
      + distinct(peers) { sighting in
        guard let advert = try? PeerAdvert(txt: sighting.txt),
          advert.service == service ?? advert.service
        else { return nil }
        return Entry(
          kind: .peer, name: advert.name, id: advert.id.description,
          service: advert.service.description, info: advert.info.info.pairs)
      }
      + distinct(stock) { sighting in
        MultipeerAdvert(instance: sighting.name, txt: sighting.txt).map {
          Entry(
            kind: .multipeer, name: $0.name, id: $0.id, service: service?.description ?? "",
            info: $0.info)
        }
      }
  }

  var text: String {
    func rows(_ kind: Entry.Kind) -> [[String]] {
      entries.filter { $0.kind == kind }.map {
        kind == .relay
          ? [$0.name, $0.id, $0.addresses.joined(separator: " ")]
          : [$0.name, $0.id, $0.service, $0.info.listed]
      }
    }
    let columns = ["NAME", "ID", "SERVICE", "INFO"]
    return [
      section("Relays", ["NAME", "ID", "ADDRESSES"], rows(.relay)) ?? "No relays were found.",
      section("Peers", columns, rows(.peer)) ?? "No peers were found.",
      section(
        "MultipeerConnectivity apps (not connectable: they speak Apple's own protocol)", columns,
        rows(.multipeer)),
    ].compactMap { $0 }.joined(separator: "\n\n")
  }

  func writeJSON(to output: inout [UInt8]) {
    for entry in entries {
      let details: [(String, JSONValue)] =
        entry.kind == .relay
        ? [("addresses", .list(entry.addresses))]
        : [("service", .text(entry.service)), ("info", .map(entry.info))]
      let fields: [(String, JSONValue)] = [
        ("kind", .text(entry.kind.rawValue)), ("name", .text(entry.name)), ("id", .text(entry.id)),
        ("connectable", .flag(entry.kind != .multipeer)),
      ]
      JSONValue.write(object: fields + details, to: &output)
      output.append(10)
    }
  }
}
