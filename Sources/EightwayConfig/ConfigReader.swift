import EightwayPlatform
import EightwayRelay
import EightwayRouter
import EightwayWire

/// The settings that exist, and what each may be.
struct ConfigReader {
  /// The config file's folder, with its slash; empty for the working folder.
  private let folder: String
  let platform: any Platform
  /// The config file, and those that it has named so far.
  let namedFiles: Locked<[String]>

  init(file: String, platform: any Platform) {
    folder = file.pathParts.dropLast().map { $0 + "/" }.joined()
    (self.platform, namedFiles) = (platform, Locked([file]))
  }

  func read(_ root: Setting) -> Config {
    var config = Config()
    let keys = [
      "name", "listen", "state_dir", "discovery", "tls", "services", "bridges", "links", "limits",
      "backbone", "admin", "web", "log",
    ]
    guard let fields = root.fields(keys) else { return config }
    config.relay.name ?= fields["name"]?.value(DisplayName.init(_:))
    config.relay.listen
      ?= fields["listen"]?.value { text throws(Failure) in try Address(listening: text) }
    config.relay.usesDiscovery ?= fields["discovery"]?.flag()
    config.stateFolder ?= fields["state_dir"]?.text().map(path)
    if config.stateFolder.pathParts.contains(where: {
      $0.first == "~" || $0 == "$CREDENTIALS_DIRECTORY"
    }) {
      fields["state_dir"]?.warn("is not expanded here, so it names \(config.stateFolder.printable)")
    }
    config.certificate = fields["tls"].flatMap(certificate)

    var policy = Policy()
    policy.services = fields["services"].flatMap(services)
    policy.bridges = fields["bridges"]?.items()?.flatMap { bridges($0, policy) } ?? []
    policy.limits ?= fields["limits"].map(RelayLimits.init)
    config.relay.policy = policy
    if let links = fields["links"] { read(links: links, into: &config.relay) }
    config.relay.backbone = fields["backbone"].flatMap {
      backbone($0, hasLinks: fields["links"] != nil, hasServices: fields["services"] != nil)
    }
    if let admin = fields["admin"] { config.admin = read(admin: admin, config.relay) }
    config.web = fields["web"].flatMap { web($0, stateFolder: config.stateFolder) }
    config.log ?= fields["log"].map(LogSettings.init)
    checkListeners(of: config, in: fields)
    return config
  }

  private func checkListeners(of config: Config, in fields: [String: Setting]) {
    let relay = config.relay
    var taken = [("listen", relay.listen)]
    for (name, address) in [("admin", config.admin?.address), ("web", config.web?.listen)] {
      guard let address else { continue }
      for (other, used) in taken
      where used.port == address.port && used.port != 0
        && (used.host == address.host || used.isEverywhere || address.isEverywhere)
      {
        (fields[name] ?? fields[other])?.warn(
          "needs a port of its own, but \(other) and \(name) both have \(used.port)")
      }
      taken.append((name, address))
    }
    _ = fields["listen"]?.checkingZone(of: relay.listen)
    if let web = config.web, !web.isSecure, web.hosts.isEmpty, !web.listen.isLoopback {
      fields["web"]?.warn(
        "has no TLS, without which browsers cannot join; for a proxy, put its name in web.hosts")
    }
    if relay.listen.isLoopback, relay.discoversLinks, relay.links.isEmpty {
      fields["listen"]?.warn("is a loopback address, so no other box can find this one to link")
    }
  }

  private func read(links setting: Setting, into relay: inout RelaySettings) {
    guard let fields = setting.fields(["key_file", "discover", "connect"]) else { return }
    if fields["key_file"] == nil {
      setting.reject("needs a key_file (from `eightway keygen`), the same on every relay")
    }
    relay.policy.linkKeys = fields["key_file"].map(keys) ?? []
    relay.discoversLinks = fields["discover"]?.flag() ?? relay.usesDiscovery
    if relay.discoversLinks, !relay.usesDiscovery {
      fields["discover"]?.reject(
        "needs `discovery: true`; without that, list the relays in connect")
    }
    relay.links = fields["connect"]?.items()?.compactMap { $0.address() } ?? []
    if relay.links.count > Limits.links {
      fields["connect"]?.reject("lists more than the limit of \(Limits.links) relays")
    }
    let serviceKeys = (relay.policy.services ?? [:]).values.flatMap(\.keys)
    if relay.policy.linkKeys.contains(where: serviceKeys.contains) {
      fields["key_file"]?.reject("is a service's key too, which would let its peers link as relays")
    }
  }

  private func read(admin setting: Setting, _ relay: RelaySettings) -> AdminSettings? {
    var admin = AdminSettings()
    guard !setting.isSingleValue else {
      let rule =
        "it must be false, or a group such as {listen: \"\(AdminSettings.defaultAddress)\"}"
      return setting.value(Spelling.flag, rule) == true ? admin : nil
    }
    guard let fields = setting.fields(["listen", "token_file"]) else { return nil }
    admin.listen = fields["listen"]?.value { text throws(Failure) in
      // A port alone stays private here, unlike the relay's own.
      let isPort = text.allSatisfy(\.isNumber)
      return try Address(
        listening: isPort ? "localhost:" + text : text,
        defaultPort: AdminSettings.defaultAddress.port)
    }
    admin.token = fields["token_file"]?.value { name throws(Failure) in
      try AdminToken(file: path(name))
    }
    if admin.listen?.isLoopback == false, fields["token_file"] == nil {
      fields["listen"]?.reject(
        "is not a loopback address, so admin needs a token_file (from `eightway keygen`)")
    }
    let keys = relay.policy.linkKeys + (relay.policy.services ?? [:]).values.flatMap(\.keys)
    if let key = try? SharedKey(parsing: admin.token?.revealed ?? ""), keys.contains(key) {
      fields["token_file"]?.reject(
        "is a service or link key too, but a token crosses the network as it is")
    }
    return admin
  }

  private func keys(_ files: Setting) -> [SharedKey] {
    let items = files.items()
    if items?.isEmpty == true { files.reject("lists no file") }
    return (items ?? []).compactMap {
      $0.value { name throws(Failure) in try SharedKey(file: path(name)) }
    }
  }

  private func services(_ setting: Setting) -> [ServiceType: ServicePolicy]? {
    guard let entries = setting.entries() else { return nil }
    if entries.isEmpty { setting.reject("lists none; name one, or remove it to serve any") }
    var services: [ServiceType: ServicePolicy] = [:]
    for (name, setting) in entries {
      do {
        if services.updateValue(service(setting), forKey: try ServiceType(name)) != nil {
          setting.reject("is set twice; service types ignore case")
        }
      } catch {
        setting.reject("cannot be served: \(error.message)")
      }
    }
    return services
  }

  private func service(_ setting: Setting) -> ServicePolicy {
    var service = ServicePolicy()
    let names = [
      "key_file", "open", "mesh_size", "when_full", "grace", "patience", "keep", "roles",
    ]
    guard let fields = setting.fields(names) else { return service }

    let isOpen = fields["open"]?.flag()
    if let files = fields["key_file"] {
      if isOpen == true { setting.reject("has both key_file and `open: true`; keep one") }
      service.keys = keys(files)
    } else if isOpen == false || fields["open"] == nil {
      setting.reject("needs a key_file (from `eightway keygen`), or `open: true` to admit anyone")
    }

    service.terms.meshSize
      ?= fields["mesh_size"]?.value(
        Spelling.integer, where: Limits.meshSizes.contains,
        "a mesh holds 2 to 8 peers. Larger groups need no setting: they spill into further meshes.")
    service.whenFull
      ?= fields["when_full"]?.value(
        { ServicePolicy.WhenFull(rawValue: $0.lowercased()) }, "it must be spill or refuse")
    service.terms.grace
      ?= fields["grace"]?.value(
        Spelling.interval, where: (.seconds(1)...Terms.longestGrace).contains,
        "it must be a time from 1s to 24h, with its unit, like 30s or 2m")
    service.patience
      ?= fields["patience"]?.value(
        Spelling.interval, where: (.milliseconds(250)...Terms.longestGrace).contains,
        "it must be a time from 250ms to 24h, with its unit, like 2s")
    service.keep = fields["keep"].flatMap(KeepPolicy.init)
    if let roles = fields["roles"] {
      if fields["key_file"] == nil {
        roles.reject("needs a key_file beside it, from which passes are made")
      }
      service.roles = [RoleName: Rights](roles)
    }
    return service
  }

  private func bridges(_ setting: Setting, _ policy: Policy) -> [Bridge] {
    guard let fields = setting.fields(["from", "to", "topics", "both_ways"]) else { return [] }
    func end(_ key: String) -> Bridge.End? {
      if fields[key] == nil { setting.reject("needs `\(key)`, such as chat-app/teachers") }
      guard let end = fields[key]?.value(Bridge.End.init) else { return nil }
      guard policy.service(end.service) == nil else { return end }
      let served = (policy.services ?? [:]).keys.map(\.description).sorted()
      let nearest = end.service.description.nearest(in: served).map { "; did you mean \($0)?" }
      fields[key]?.reject("names \(end.service), which is not under services\(nearest ?? "")")
      return nil
    }
    let (from, to) = (end("from"), end("to"))
    let topics = fields["topics"]?.items()
    if let topics, !(1...64).contains(topics.count) {
      fields["topics"]?.reject("must list 1 to 64 topics; remove it to forward them all")
    }
    let reach =
      topics.map { Reach.topics(TopicList($0.compactMap { $0.topic() })) } ?? .everything
    let isBothWays = fields["both_ways"]?.flag() ?? false
    guard let from, let to else { return [] }

    if from.isOneSession(with: to) {
      setting.reject("joins a session to itself, but its meshes hear each other already")
    }
    if Set(policy.service(from.service)?.keys ?? []) != Set(policy.service(to.service)?.keys ?? [])
    {
      setting.reject(
        "joins \(from.service) and \(to.service), which have different keys; that would show a "
          + "closed service to peers without its key")
    }
    let forward = Bridge(from: from, to: to, reach: reach)
    return isBothWays ? [forward, Bridge(from: to, to: from, reach: reach)] : [forward]
  }

  func certificate(_ setting: Setting) -> (any Certificate)? {
    guard let fields = setting.fields(["cert_file", "key_file"]) else { return nil }
    func text(_ key: String) -> String? {
      if fields[key] == nil { setting.reject("needs \(key)") }
      return fields[key]?.value { name throws(Failure) in
        try TextFile.text(at: path(name), limit: 65_536)
      }
    }
    guard case (let chain?, let key?) = (text("cert_file"), text("key_file")) else { return nil }
    do {
      return try platform.certificate(chainPEM: chain, keyPEM: key)
    } catch {
      setting.reject("is not usable: \(error.message)")
      return nil
    }
  }

  func path(_ name: String) -> String {
    let path = expanded(name)
    namedFiles.withLock { $0.append(path) }
    return path
  }

  private func expanded(_ name: String) -> String {
    // An operator's own commands get the credentials of the package's service.
    let ofService = "/run/credentials/eightway.service"
    let credentials =
      System.environment("CREDENTIALS_DIRECTORY")
      ?? (FileSystem.exists(ofService) ? ofService : nil)
    for case (let prefix, let folder?) in [
      ("~/", System.environment("HOME")), ("$CREDENTIALS_DIRECTORY/", credentials),
    ] where name.hasPrefix(prefix) {
      return folder + name.dropFirst(prefix.count - 1)
    }
    return name.isAbsolutePath ? name : folder + name
  }
}
