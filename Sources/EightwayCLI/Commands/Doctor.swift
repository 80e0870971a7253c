import EightwayConfig
import EightwayLinux
import EightwayPlatform
import EightwayRelay
import EightwayWire

extension Command {
  static let doctor = Command(
    name: "doctor", operand: "HOST[:PORT]", needsOperand: false,
    summary: "Try a running box, and say what is wrong",
    details: """
      Tries the relay on this box as a peer would: discovery, each address, UDP, each service, the
      join page and its certificate. It also looks at the config, the links, the clock and the disk.
      It takes no seat and changes nothing, and exits with 1 if it finds a problem.

      A box's own traffic passes no Wi-Fi and few firewalls. To try those, run it on another
      machine, and name the box.
      """,
    options: [
      Option(
        name: "config", value: "FILE", help: "The relay's config (default: \(installedConfig))"),
      Option(
        name: "url", value: "URL", help: "The join page's address, if a proxy or a port differs"),
    ],
    examples: ["eightway doctor hall.local", "sudo eightway doctor"]
  ) { arguments in
    let url = try arguments["url"].map(pageAddress)
    guard arguments.operand.isEmpty || !arguments.has("config") else {
      throw UsageError("--config is for the relay on this box, so it goes with no HOST")
    }
    let remote = arguments.operand.isEmpty ? nil : try Address(dialling: arguments.operand)
    // This goes first, which also gives a relay that has just started time to link.
    let adverts = await Task {
      try await browse(RelayAdvert.type, wantsAddresses: true, for: .seconds(3))
    }.result
    var findings: [Finding]
    if let address = remote {
      let standard = "https://\(Address(host: address.host, port: WebSettings.defaultPort))/"
      async let page = PageCheck(page: url ?? standard, isGuess: url == nil).run()
      findings = await RelayCheck(remote: address).run(seeing: adverts)
      findings += await page
    } else {
      let installed = FileSystem.exists(installedConfig) ? installedConfig : nil
      findings = await examine(arguments["config"] ?? installed, url: url, seeing: adverts)
    }
    Output.standard.print(findings.report)
    return findings.contains { $0.level == .problem } ? 1 : 0
  }
}

private func examine(_ file: String?, url: String?, seeing adverts: Result<[Sighting], any Error>)
  async -> [Finding]
{
  let box: BoxCheck
  // Without its config, there is no telling what the box should be doing.
  do { box = try BoxCheck(file: file) } catch {
    return error.lines.map {
      .problem("config", $0, cure: $0.contains("Permission denied") ? "run this with sudo" : nil)
    }
  }
  var findings = box.configFindings + (await RelayCheck(local: box).run(seeing: adverts))
  for page in await box.pageChecks(url: url) { findings += await page.run() }
  return findings + box.statusFindings + box.clockFindings + box.diskFindings
}
