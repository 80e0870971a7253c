import EightwayPlatform
import EightwayRelay
import EightwayWire

extension ConfigReader {
  func backbone(_ setting: Setting, hasLinks: Bool, hasServices: Bool) -> BackboneSettings? {
    guard let fields = setting.fields(["nats", "credentials_file", "ca_file"]) else { return nil }
    if !hasLinks { setting.reject("needs links.key_file, the same on every relay") }
    if !hasServices {
      setting.reject("needs services, since it links the relays that have one in common")
    }
    var backbone = BackboneSettings()
    backbone.servers ?= fields["nats"]?.items()?.compactMap { $0.value(NATSServer.init(url:)) }
    if fields["nats"]?.items()?.isEmpty != false {
      setting.reject("needs `nats`: one URL, or a list")
    }
    func file(_ key: String, holding label: String) -> String? {
      fields[key]?.value { name throws(Failure) in
        let text = try TextFile.text(at: path(name), limit: 1 << 20)
        guard text.contains("BEGIN \(label)") else {
          throw Failure(.invalid, "\(path(name).printable) has no BEGIN \(label) line")
        }
        backbone.digest += platform.cryptography.sha256(Array(text.utf8))
        return path(name)
      }
    }
    let files = (
      file("credentials_file", holding: "NATS USER JWT"), file("ca_file", holding: "CERTIFICATE")
    )
    (backbone.credentialsFile, backbone.authorityFile) = files
    return backbone
  }
}
