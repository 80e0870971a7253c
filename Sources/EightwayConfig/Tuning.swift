import EightwayRelay
import EightwayRouter
import EightwayWire

// The groups of settings that need no file and no other setting.

extension RelayLimits {
  init(_ setting: Setting) {
    self.init()
    let counts: [(key: String, field: WritableKeyPath<Self, Int>, range: ClosedRange<Int>)] = [
      ("peers", \.peers, 2...30_000),
      ("handshakes", \.handshakes, 1...100_000),
      ("connections_per_address", \.connectionsPerAddress, 1...100_000),
      ("sessions_per_peer", \.sessionsPerPeer, 1...Limits.sessionsPerConnection),
      ("joins_per_second", \.joinsPerSecond, 1...100_000),
      ("info_updates_per_second", \.infoUpdatesPerSecond, 1...1000),
    ]
    let fields = setting.fields(counts.map(\.key) + ["memory", "handshake_timeout"])
    for (key, field, range) in counts {
      self[keyPath: field]
        ?= fields?[key]?.value(
          Spelling.integer, where: range.contains,
          "it must be a number from \(range.lowerBound) to \(range.upperBound)")
    }
    memory
      ?= fields?["memory"]?.value(
        Spelling.bytes, where: { $0 >= 16_000_000 },
        "it must be a size of 16MB or more, like 512MiB")
    handshakeTimeout
      ?= fields?["handshake_timeout"]?.value(
        Spelling.interval, where: { $0 >= .milliseconds(250) && $0 <= .seconds(300) },
        "it must be a time from 250ms to 5m, with its unit, like 10s")
  }
}

extension LogSettings {
  init(_ setting: Setting) {
    self.init()
    let fields = setting.fields(["level", "format"])
    level
      ?= fields?["level"]?.value(
        { LogLevel(rawValue: $0.lowercased() == "warn" ? "warning" : $0.lowercased()) },
        "it must be debug, info, warning or error")
    format
      ?= fields?["format"]?.value({ Format(rawValue: $0.lowercased()) }, "it must be text or json")
  }
}
