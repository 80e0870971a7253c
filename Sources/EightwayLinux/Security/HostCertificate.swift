import CEightwaySSL
import EightwayPlatform
import EightwayWire
import Glibc

/// A self-signed certificate that names its box, so that a browser can be told to trust it.
package struct HostCertificate: Sendable {
  package let certificate: any Certificate
  package let pem: String
  /// Host names and addresses, as `canonical` gives them.
  package let names: [String]

  /// Nil for text that a certificate cannot hold.
  package static func canonical(_ name: String) -> String? {
    if System.isNumericHost(name) {
      return name.contains("%")
        ? nil : SocketAddress(numeric: Address(host: name, port: 0))?.address.host
    }
    let labels = name.lowercased().split(separator: ".", omittingEmptySubsequences: false)
    let isValid = labels.allSatisfy { label in
      (1...63).contains(label.count)
        && label.allSatisfy { $0.isASCII && ($0.isLetter || $0.isNumber || "-_".contains($0)) }
    }
    return isValid ? labels.joined(separator: ".") : nil
  }

  /// Android and iOS install only an authority, so it is one, but for its own names alone.
  package init(naming names: [String], key: any PrivateKey) throws(Failure) {
    let (key, names) = (try P256Key(pem: key.pem), names.compactMap(Self.canonical))
    let (addresses, hosts) = (
      names.filter(System.isNumericHost), names.filter { !System.isNumericHost($0) }
    )
    let permitted =
      hosts.map { "permitted;DNS:\($0)" }
      + addresses.map {
        "permitted;IP:\($0)/"
          + ($0.contains(":") ? String(repeating: "ffff:", count: 7) + "ffff" : "255.255.255.255")
      }
    // A name would cover all below it too.
    let excluded = hosts.filter { host in
      !hosts.contains { $0.hasSuffix("." + host) }
    }.map { "excluded;DNS:.\($0)" }
    let made = selfSigned(
      by: key, title: String("Eightway \(names.first ?? "relay")".prefix(64)),
      extensions: [
        "subjectAltName": (hosts.map { "DNS:\($0)" } + addresses.map { "IP:\($0)" }).joined(
          separator: ","),
        "basicConstraints": "critical,CA:TRUE,pathlen:0",
        "keyUsage": "critical,digitalSignature,keyCertSign", "extendedKeyUsage": "serverAuth",
        "nameConstraints": (permitted + excluded).joined(separator: ","),
        "subjectKeyIdentifier": "hash",
      ])
    defer { X509_free(made) }
    try self.init(made, key: key)
  }

  /// Fails unless it is whole, and for that key.
  package init(pem: String, key: any PrivateKey) throws(Failure) {
    let key = try P256Key(pem: key.pem)
    let read = withReadingBIO(pem) { PEM_read_bio_X509($0, nil, { _, _, _, _ in -1 }, nil) }
    defer {
      X509_free(read)
      ERR_clear_error()
    }
    guard let read, X509_verify(read, key.raw) == 1 else {
      throw Failure(.damaged, "it is damaged, or was made with another relay.key")
    }
    try self.init(read, key: key)
  }

  private init(_ raw: OpaquePointer, key: P256Key) throws(Failure) {
    certificate = try ServerCertificate(chain: [raw], key: key.raw)
    pem = textWritten { PEM_write_bio_X509($0, raw) }
    names = alternativeNames(of: raw).compactMap(Self.canonical)
  }
}
