import EightwayConfig
import EightwayLinux
import EightwayPlatform
import EightwayWeb
import EightwayWire

/// Prints the mistakes of a file that has any, and then returns nil.
func loadConfig(_ path: String) -> Config? {
  do {
    return try Config(file: path, platform: LinuxPlatform())
  } catch {
    Output.errors.print(error.description)
    return nil
  }
}

extension Config {
  /// Fails if the relay's key would stop the next start. One that this user may not read passes.
  func checkState() throws(Failure) {
    guard certificate == nil, FileSystem.exists(keyFile) else { return }
    do {
      _ = try LinuxPlatform().privateKey(file: keyFile)
    } catch {
      if error.reason != .file { throw error }
    }
  }

  /// What is valid but will not work as meant, as things are now: certificates expire.
  var presentWarnings: [String] {
    var lines = warnings
    lines += (certificate.flatMap(CertificateFacts.init)?.faultsForPeers ?? []).map {
      "warning: the certificate in tls \($0)"
    }
    guard let web else { return lines }
    let names = BoxNames(web, localName: nil)
    lines += JoinPages.problems(with: names).map { "warning: \($0)" }
    guard web.isSecure, let facts = (web.certificate ?? certificate).flatMap(CertificateFacts.init)
    else { return lines }
    return lines
      + facts.faultsForBrowsers(
        at: web.hosts.isEmpty ? Array(names.addresses.prefix(1)) : web.hosts
      )
      .map { "warning: the certificate in \(web.certificate == nil ? "" : "web.")tls \($0)" }
  }

  /// Without the word that marks them in the output of `check`.
  var loggedWarnings: [String] {
    presentWarnings.map { $0.split(separator: "warning: ", maxSplits: 1).joined() }
  }

  var keyFile: String { stateFolder + "/relay.key" }
  var webCertificateFile: String { stateFolder + "/web.crt" }
  var storeFolder: String { stateFolder + "/store" }
}
