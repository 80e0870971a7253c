import EightwayConfig
import EightwayLinux
import EightwayPlatform
import EightwayRelay
import EightwayWeb
import EightwayWire

/// What can be seen only on the box itself: its config, its status, its clock and its disk.
struct BoxCheck {
  /// Below this a store soon stops, and so may the system's own log.
  private static let lowDisk = 100 << 20

  let config: Config
  let configFindings: [Finding]
  /// Nil if the admin listener is off.
  let status: Result<Status, Failure>?

  init(file: String?) throws(Config.Invalid) {
    if let file {
      config = try Config(file: file, platform: LinuxPlatform())
      let warnings = config.loggedWarnings.map { Finding.problem("config", $0) }
      configFindings = warnings.isEmpty ? [.ok("config", "\(file) is valid")] : warnings
    } else {
      config = Config()
      configFindings = [
        .note("config", "there is none, so the defaults are assumed", cure: "give --config")
      ]
    }
    status = config.admin.map { admin in
      let address =
        admin.address.isEverywhere
        ? Address(host: "127.0.0.1", port: admin.address.port) : admin.address
      return Result { () throws(Failure) in try fetchStatus(from: address, token: admin.token) }
    }
  }

  func pageChecks(url: String?) async -> [PageCheck] {
    guard let web = config.web else { return url.map { [PageCheck(page: $0)] } ?? [] }
    let names = BoxNames(
      web, localName: await LinuxPlatform().localNames().first { _ in true } ?? nil)
    let own = JoinPages(web, names: names, port: web.listen.port, certificate: config.certificate)
    let given = web.isSecure && url == nil ? web.certificate ?? config.certificate : nil
    return (url.map { [$0] } ?? own.all).map {
      PageCheck(page: $0, expected: given?.summary.binding, fallback: names.addresses.first)
    }
  }

  var statusFindings: [Finding] {
    switch status {
    case nil:
      return [.note("status", "admin is off, so the links and the store are not checked")]
    case .failure(let failure):
      return [
        .problem(
          "status", "the admin listener does not answer: \(failure)",
          cure: "start the relay; its log says why it stopped")
      ]
    case .success(let status):
      let known = config.loggedWarnings
      var findings = status.problems.filter { !known.contains($0.text) }.map {
        Finding.problem("status", $0.text, cure: $0.cure)
      }
      findings += status.relays.dropFirst().prefix(8).map {
        .ok("links", "\($0.name.quoted) is in reach")
      }
      findings += (status.ownDials ?? []).map { .note("links", "\($0) leads only to this relay") }
      if status.relays.count == 1, !config.relay.policy.linkKeys.isEmpty {
        findings.append(.note("links", "no other relay is in reach"))
      }
      return findings
    }
  }

  var clockFindings: [Finding] {
    let now = System.date / 1000
    let cure = "set it with timedatectl; a box with no internet needs a clock with a battery"
    guard System.date.isPlausibleDate else {
      return [.problem("clock", "it says \(now.asDate)", cure: cure)]
    }
    let files = [config.keyFile, config.storeFolder + "/store.db"]
    if let latest = files.compactMap(Machine.timeWritten).max(), latest > now + 3600 {
      return [
        .problem(
          "clock", "it says \(now.asDate), but the relay's files are of \(latest.asDate)",
          cure: cure)
      ]
    }
    guard Machine.isClockSynchronized else {
      return [
        .note("clock", "it says \(now.asDate), and nothing keeps it right; passes expire by it")
      ]
    }
    return [.ok("clock", "it says \(now.asDate), and is synchronized")]
  }

  var diskFindings: [Finding] {
    let folder = config.stateFolder
    let disk: Machine.Disk
    do { disk = try Machine.disk(of: folder) } catch {
      let cure = "start the relay once, which makes state_dir, or run doctor as its user"
      return [.note("disk", error.message, cure: cure)]
    }
    let (kept, free) = (config.relay.policy.kept, "\(folder) has \(disk.freeBytes.asSize) free")
    let used = (try? status?.get())?.store?.services.reduce(0) { $0 + $1.bytes } ?? 0
    let wanted = kept.values.reduce(0) { $0 + $1.size } - used
    if disk.isReadOnly || disk.isInMemory {
      let fault = disk.isReadOnly ? "is read-only" : "is in memory, and is lost at each boot"
      let level = kept.isEmpty && config.web == nil ? Finding.Level.note : .problem
      return [
        Finding(
          level: level, subject: "disk", text: "\(folder) \(fault)",
          cure: "put state_dir on a disk that can be written")
      ]
    }
    if disk.freeBytes < Self.lowDisk { return [.problem("disk", free, cure: "make room")] }
    guard disk.freeBytes >= wanted else {
      return [
        .problem(
          "disk", "\(free), and keep.size allows \(wanted.asSize) more",
          cure: "lower keep.size, or make room")
      ]
    }
    return [.ok("disk", free)]
  }
}
