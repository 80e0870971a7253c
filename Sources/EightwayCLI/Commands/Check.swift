import EightwayClient
import EightwayConfig
import EightwayLinux
import EightwayLoadTest
import EightwayPlatform
import EightwayRelay
import EightwayRouter
import EightwayWire

extension Command {
  static let check = Command(
    name: "check",
    operand: "FILE",
    summary: "Check a config file",
    details: """
      Reads a config file and the keys that it names, and says what a relay would do with them.
      Exits with 0 if all is well, or with 1 and a FILE:LINE: message for each mistake.
      It also warns of what is valid but probably not meant, such as a certificate that has expired.
      """,
    examples: ["eightway check config/classroom.yaml"]
  ) { arguments in
    guard let config = loadConfig(arguments.operand) else { return 1 }
    try config.checkState()
    for line in config.presentWarnings { Output.errors.print(line) }
    Output.standard.print("\(arguments.operand.printable) is valid.\n" + table(describe(config)))
    return 0
  }
}

private func describe(_ config: Config) -> [(String, String)] {
  let (relay, policy) = (config.relay, config.relay.policy)
  let services = policy.services?.map { "\($0.key): \(describe($0.value))" }.sorted()
  let links = (relay.discoversLinks ? ["discovered relays"] : []) + relay.links.map(\.description)
  let linking =
    policy.linkKeys.isEmpty ? "none" : (links + ["relays that dial in"]).joined(separator: ", ")
  return [
    ("name", relay.name.text.printable),
    ("listen", relay.listen.description),
    ("discovery", relay.usesDiscovery ? "on" : "off"),
    (
      "admin",
      config.admin.map { "\($0.address)\($0.token == nil ? "" : ", with a token")" } ?? "off"
    ),
    ("web", config.web.map(describeWeb) ?? "off"),
    ("backbone", relay.backbone.map { "\($0.servers.count) NATS server(s)" } ?? "none"),
    ("links", linking),
    ("limits", "\(policy.limits.peers) peers, \(policy.limits.memory >> 20)MiB"),
  ]
    + [("tls", config.certificate), ("web.tls", config.web?.certificate)].compactMap {
      name, given in
      given.flatMap(CertificateFacts.init).map { (name, $0.summary) }
    }
    + (services ?? ["any: \(describe(ServicePolicy()))"]).map { ("service", $0) }
    + policy.kept.map { "\($0): \(describe($1))" }.sorted().map { ("keep", $0) }
    + (policy.services ?? [:]).flatMap(describeRoles).sorted().map { ("role", $0) }
    + policy.bridges.map { ("bridge", describe($0)) }
}

private func describeWeb(_ web: WebSettings) -> String {
  "\(web.scheme)://\(web.listen)/" + (web.root.map { ", with \($0.printable) at /app/" } ?? "")
}

private func describe(_ service: ServicePolicy) -> String {
  let access =
    service.isOpen ? "open" : "\(service.keys.count) key\(service.keys.count > 1 ? "s" : "")"
  return "\(access), meshes of \(service.terms.meshSize), \(service.whenFull) when full, "
    + "grace \(service.terms.grace), patience \(service.patience)"
}

private func describeRoles(of type: ServiceType, _ service: ServicePolicy) -> [String] {
  service.roles.map { role, rights in "\(type): \(role) \(EightwayClient.Rights(rights).phrase)" }
    + (service.roles.isEmpty
      ? [] : ["\(type): whoever has the key itself may do all but moderate, in any session"])
}

private func describe(_ keep: KeepPolicy) -> String {
  "\(describe(keep.topics)), \(keep.takesFiles ? "and" : "but no") files, for \(keep.lifetime), "
    + "up to \(keep.size.asSize)"
}

private func describe(_ bridge: Bridge) -> String {
  "\(bridge.from) to \(bridge.to): \(describe(bridge.reach))"
}

private func describe(_ reach: Reach) -> String {
  guard case .topics(let list) = reach else { return "every topic" }
  return list.isEmpty ? "no topic" : list.map(\.text.quoted).joined(separator: ", ")
}
