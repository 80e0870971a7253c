import EightwayClient
import EightwayPlatform
import EightwayWire
import FoundationEssentials

extension [Command.Option] {
  /// What `peer` and `send` have in common.
  static var joining: Self {
    [
      .init(
        name: "relay", value: "HOST:PORT", repeats: true,
        help: "Use this relay instead of finding one; repeat for failover"),
      .init(name: "name", value: "NAME", help: "What others see (default: this host's name)"),
      .init(
        name: "info", value: "KEY=VALUE", repeats: true, help: "State this info; may be repeated"),
      .init(name: "key-file", value: "FILE", help: "A pass, or the key of a closed service"),
      .init(name: "identity", value: "FILE", help: "Keep the same ID from run to run"),
      .init(
        name: "relay-id", value: "ID", repeats: true, help: "Trust only this relay; may be repeated"
      ),
      .init(
        name: "certificate", value: "FILE",
        help: "Present this PKCS #12 chain (password: $EIGHTWAY_CERTIFICATE_PASSWORD)"),
      .init(
        name: "trust", value: "FILE",
        help: "Accept only peers certified by an authority in this PEM file"),
      .init(name: "publish", help: "Publish name and info by DNS-SD, even with a key"),
      .init(name: "no-publish", help: "Publish nothing by DNS-SD"),
      .init(name: "no-host", help: "If no relay is found, fail instead of running one"),
    ]
  }
}

extension Arguments {
  /// Mistakes in the flags themselves, which are told before anything is started.
  func checkJoining() throws(UsageError) {
    _ = try info
    if has("publish"), has("no-publish") {
      throw UsageError("--publish and --no-publish contradict each other")
    }
  }

  var peer: Peer {
    get throws {
      Peer(
        name: self["name"] ?? DisplayName(shortening: System.hostName).text, info: try info,
        identity: try self["identity"].map(Identity.init(file:)) ?? Identity())
    }
  }

  var joinOptions: JoinOptions {
    get throws {
      var options = JoinOptions(
        relays: all("relay"), key: try self["key-file"].map(ServiceKey.init(file:)),
        relayIDs: all("relay-id"),
        publishesInfo: has("publish") ? true : has("no-publish") ? false : nil,
        mayHost: !has("no-host"))
      if has("publish"), try self["key-file"].map(Credential.init(file:))?.claims != nil {
        Output.errors.print(
          "eightway: --publish does nothing, since a pass cannot vouch for an advert")
      }
      options.certificate = try self["certificate"].map { path in
        let file = Data(try FileSystem.bytes(at: path, limit: 1 << 20))
        do {
          return try PeerCertificate(
            pkcs12: file, password: System.environment("EIGHTWAY_CERTIFICATE_PASSWORD") ?? "")
        } catch { throw Failure(.invalid, "\(path.printable): \(error)") }
      }
      if let authorities = try self["trust"].map(certificates(inPEM:)) {
        options.trust = { $0.isCertified(by: authorities) }
      }
      return options
    }
  }

  var info: [String: String]? {
    get throws(UsageError) {
      guard has("info") else { return nil }
      var info: [String: String] = [:]
      for pair in all("info") {
        guard let (key, value) = pair.keyAndValue else {
          throw UsageError("--info takes KEY=VALUE, not \(pair.quoted)")
        }
        guard info.updateValue(value, forKey: key) == nil else {
          throw UsageError("--info gives \(key.quoted) twice")
        }
      }
      return info
    }
  }
}

private func certificates(inPEM path: String) throws -> [Data] {
  let blocks = try TextFile.text(at: path, limit: 1 << 20).split(separator: "-----")
  let found = zip(blocks, blocks.dropFirst()).filter { $0.0 == "BEGIN CERTIFICATE" }
    .compactMap { Data(base64Encoded: String($0.1.filter { !$0.isWhitespace })) }
  guard !found.isEmpty else {
    throw Failure(.invalid, "\(path.printable) holds no certificate in PEM form")
  }
  return found
}

extension StringProtocol {
  var keyAndValue: (key: String, value: String)? {
    let parts = unicodeScalars.split(separator: "=", maxSplits: 1, omittingEmptySubsequences: false)
      .map { String(String.UnicodeScalarView($0)) }
    return parts.count == 2 ? (parts[0], parts[1]) : nil
  }
}
