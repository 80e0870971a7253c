import EightwayBackbone
import EightwayConfig
import EightwayLinux
import EightwayPlatform
import EightwayRelay
import EightwayStore
import EightwayWeb
import EightwayWire

/// A relay as a system service: started from a file, reloaded, watched and stopped.
struct Daemon {
  private let file: String?
  private let listen: Address?
  /// As it was at the start, for the settings that only a restart changes.
  private let first: Config
  private let log: Logger
  private let relay: Relay
  private let supervisor = Supervisor()
  private let admin = Locked<(listener: AdminListener?, token: AdminToken?)>((nil, nil))
  private var watching: Task<Void, any Error>?
  private var web: WebListener?
  private var ownCertificate: (any Certificate)?

  /// Nil if the file has mistakes, which are then printed. `listen` overrides the file.
  init?(file: String?, listen: Address?) async throws {
    guard var config = file.map(loadConfig) ?? Config() else { return nil }
    config.relay.listen = listen ?? config.relay.listen
    (self.file, self.listen, first, log) = (file, listen, config, Logger(config.log))
    let certificate = try config.certificate ?? Self.certificate(for: config)
    ownCertificate = config.certificate == nil ? certificate : nil
    relay = try await Relay.start(
      config.relay, certificate: certificate, on: LinuxPlatform(), backbone: { NATSBackbone($0) },
      store: StoreThread(DiskStorage(in: config.storeFolder), on: LinuxPlatform()),
      sanctions: SanctionsFile(
        at: config.stateFolder + "/sanctions", using: LinuxPlatform().cryptography),
      log: log.write)
    if let settings = config.admin { try await startAdmin(settings) }
    if let settings = config.web { try await startWeb(settings) }
    checkFileLimit(config)
    checkStore(config)
    await watch(config)
    supervisor.ready(serving: relay)
  }

  /// A file with a mistake changes nothing.
  mutating func reload() async {
    guard let file else { return say(.info, "there is no config file to reload") }
    supervisor.reloading()
    defer { supervisor.reloaded() }
    do {
      var config = try Config(file: file, platform: LinuxPlatform())
      config.relay.listen = listen ?? config.relay.listen
      try config.checkState()
      try await apply(config)
      say(.info, "reloaded \(file.printable)")
    } catch {
      let problems = (error as? Config.Invalid)?.lines ?? ["\(error)"]
      await relay.reloadFailed(problems[0])
      for problem in problems { say(.error, problem) }
      say(.error, "\(file.printable) was not reloaded, so the old config stays in force")
    }
  }

  func drain() async {
    supervisor.stopping()
    log.write(LogEntry(.info, .relay, "stopping"))
    await relay.drain()
  }

  private mutating func apply(_ config: Config) async throws {
    let certificate =
      try config.certificate ?? ownCertificate ?? Self.certificate(for: first)
    if config.certificate == nil { ownCertificate = certificate }
    log.apply(config.log)
    if let settings = config.admin {
      admin.withLock {
        $0.token = settings.token
        $0.listener?.setToken(settings.token)
      }
    }
    if let settings = config.web { try await web?.apply(settings, certificate: config.certificate) }
    let kept = await relay.reload(config.relay, certificate: certificate)
    for service in kept {
      say(
        .warning,
        "the new mesh_size or when_full of \(service) would unseat peers, so it needs a restart")
    }
    let changes: KeyValuePairs = [
      "name": config.relay.name != first.relay.name,
      "listen": config.relay.listen != first.relay.listen,
      "state_dir": config.stateFolder != first.stateFolder,
      "admin": config.admin?.address != first.admin?.address,
      "web": config.web?.listen != first.web?.listen || config.web?.isSecure != first.web?.isSecure,
    ]
    let changed = changes.filter(\.value).map(\.key)
    for setting in changed { say(.warning, "the change to \(setting) needs a restart") }
    await relay.setNeedsRestart(changed + kept.map { "services.\($0)" })
    checkFileLimit(config)
    checkStore(config)
    await watch(config)
  }

  /// Warns of what is wrong with it now, and of what goes wrong with time.
  private mutating func watch(_ config: Config) async {
    watching?.cancel()
    await relay.setWarnings(config.loggedWarnings)
    watching = Task { [relay] in
      while true {
        try await Task.sleep(for: .seconds(60))
        await relay.setWarnings(config.loggedWarnings)
      }
    }
  }

  private func startAdmin(_ settings: AdminSettings) async throws {
    admin.withLock { $0.token = settings.token }
    let start = { @Sendable [relay, admin, log] in
      let listener = try await AdminListener(
        for: relay, on: settings.address, token: admin.withLock { $0.token })
      admin.withLock { $0.listener = listener }
      log.write(LogEntry(.info, .relay, "the status page is at http://\(listener.address)/"))
    }
    do {
      try await start()
    } catch  where settings.listen == nil {
      log.write(LogEntry(.warning, .relay, "no status page or metrics: \(error); set admin.listen"))
      // Whatever has the port may let go of it.
      Task { repeat { try await Task.sleep(for: .seconds(5)) } while (try? await start()) == nil }
    } catch {
      await relay.stop()
      throw Failure(.unreachable, "admin.listen: \(error)")
    }
  }

  private mutating func startWeb(_ settings: WebSettings) async throws {
    do {
      let listener = try await WebListener(
        for: relay, settings, certificate: first.certificate,
        stored: StoredCertificate(
          at: first.webCertificateFile, keyFile: first.keyFile, log: log.write))
      web = listener
      let page = await JoinPages(
        settings, names: listener.names, port: listener.address.port, certificate: first.certificate
      ).all[0]
      log.write(
        LogEntry(.info, .relay, "the join page is at \(page), listening on \(listener.address)"))
    } catch {
      await relay.stop()
      throw Failure(
        .unreachable, "\((error as? Failure)?.reason == .file ? "web" : "web.listen"): \(error)")
    }
    if !settings.isSecure, !settings.listen.isLoopback {
      say(.warning, "web.tls is false, so let only a proxy that does TLS reach \(settings.listen)")
    }
  }

  private func checkFileLimit(_ config: Config) {
    let (files, peers) = (ProcessUsage().fileLimit, config.relay.policy.limits.peers)
    if files < peers {
      say(.warning, "limits.peers is \(peers), but only \(files) files may be open (ulimit -n)")
    }
  }

  private func checkStore(_ config: Config) {
    guard config.relay.policy.kept.isEmpty, FileSystem.exists(first.storeFolder) else { return }
    say(
      .warning,
      "no service has `keep`, so nothing in \(first.storeFolder.printable) will expire; "
        + "stop the relay and delete it to erase it")
  }

  private func say(_ level: LogLevel, _ line: String) { log.write(LogEntry(level, .config, line)) }

  private static func certificate(for config: Config) throws(Failure) -> any Certificate {
    let platform = LinuxPlatform()
    do throws(Failure) {
      try FileSystem.createFolder(config.stateFolder)
      return try platform.certificate(for: platform.privateKey(file: config.keyFile))
    } catch {
      throw Failure(error.reason, "the relay's key, kept in state_dir: \(error.message)")
    }
  }
}
