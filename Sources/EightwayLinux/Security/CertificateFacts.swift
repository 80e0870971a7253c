import CEightwaySSL
import EightwayPlatform
import EightwayWire
import Glibc

/// What an operator's certificate says, and what clients will make of that.
package struct CertificateFacts: Sendable {
  private static let notice = 14 * 86_400

  /// Such as `RSA` or `P-256`.
  package let keyKind: String
  package let names: [String]
  private let der: [UInt8]
  /// In seconds since 1970.
  private let validity: (start: Int, end: Int)
  /// It says where its issuer's certificate can be had, as those of public authorities do.
  private let namesIssuer: Bool
  private var isAlone = false

  package init?(_ certificate: any Certificate) {
    self.init(der: certificate.summary.der)
    isAlone = UVLoop.own(certificate).chainLength == 1
  }

  package init?(der: [UInt8]) {
    guard let raw = Self.parse(der) else { return nil }
    defer { X509_free(raw) }
    func seconds(_ time: UnsafePointer<ASN1_TIME>?) -> Int {
      var parts = tm()
      ASN1_TIME_to_tm(time, &parts)
      return timegm(&parts)
    }
    let key = X509_get0_pubkey(raw)
    var group = [CChar](repeating: 0, count: 80)
    EVP_PKEY_get_group_name(key, &group, group.count, nil)
    let curve = OBJ_sn2nid(group)
    let kind =
      curve == NID_undef
      ? key.flatMap(EVP_PKEY_get0_type_name) : EC_curve_nid2nist(curve) ?? OBJ_nid2sn(curve)
    (self.der, keyKind) = (der, kind.map { String(cString: $0) } ?? "unknown")
    names = alternativeNames(of: raw)
    validity = (seconds(X509_get0_notBefore(raw)), seconds(X509_get0_notAfter(raw)))
    namesIssuer = X509_get_ext_by_NID(raw, NID_info_access, -1) >= 0
  }

  package var summary: String {
    "\(keyKind), for \(names.isEmpty ? "no name" : names.joined(separator: ", ").printable), "
      + (validity.end < System.date / 1000 ? "expired on " : "valid until ") + validity.end.asDate
  }

  /// They ask no authority, so names and dates mean nothing to them.
  package var faultsForPeers: [String] {
    switch keyKind {
    case "RSA", "P-256": []
    case "RSA-PSS", "ED25519", "ED448":
      ["has a \(keyKind) key, with which unreliable messages cannot use UDP; P-256 and RSA can"]
    case "P-384", "P-521":
      ["has a \(keyKind) key, with which clients of 0.1 cannot use UDP; P-256 and RSA suit all"]
    default: ["has a \(keyKind) key, which TLS 1.3 cannot use; get one with P-256 or RSA"]
    }
  }

  /// `hosts` are what browsers are told to dial.
  package func faultsForBrowsers(at hosts: [String]) -> [String] {
    let (now, (start, end)) = (System.date / 1000, validity)
    let cure = "renew it and reload"
    var faults: [String] = []
    if !["RSA", "P-256", "P-384"].contains(keyKind) {
      faults.append("has a \(keyKind) key, which browsers refuse; get one with P-256 or RSA")
    }
    if now < start {
      faults.append("is not valid before \(start.asDate); is this box's clock right?")
    } else if now > end {
      faults.append("expired on \(end.asDate), so browsers warn of it; \(cure)")
    } else if end - now < min(Self.notice, (end - start) / 4) {
      faults.append("expires on \(end.asDate); \(cure)")
    }
    let missing = hosts.filter { !covers($0) }.joined(separator: ", ").printable
    if names.isEmpty {
      faults.append("has no subjectAltName, so browsers match it to no host")
    } else if !missing.isEmpty {
      faults.append(
        "names \(names.joined(separator: ", ").printable) and not \(missing), so browsers warn of it; "
          + "put one of its names in web.hosts")
    }
    if isAlone, namesIssuer {
      faults.append("comes without its issuer's, which phones may lack; name the full chain")
    }
    return faults
  }

  package func covers(_ host: String) -> Bool {
    guard let raw = Self.parse(der) else { return false }
    defer { X509_free(raw) }
    return System.isNumericHost(host)
      ? X509_check_ip_asc(raw, host, 0) == 1
      : X509_check_host(raw, host, 0, UInt32(X509_CHECK_FLAG_NEVER_CHECK_SUBJECT), nil) == 1
  }

  private static func parse(_ der: [UInt8]) -> OpaquePointer? {
    der.withUnsafeBufferPointer { bytes in
      var cursor = bytes.baseAddress
      return d2i_X509(nil, &cursor, bytes.count)
    }
  }
}

/// The host names and addresses of its subjectAltName.
func alternativeNames(of certificate: OpaquePointer) -> [String] {
  let list = OpaquePointer(X509_get_ext_d2i(certificate, NID_subject_alt_name, nil, nil))
  defer { GENERAL_NAMES_free(list) }
  return (0..<max(0, eightway_names_count(list))).map { index in
    let text = textWritten { GENERAL_NAME_print($0, eightway_names_at(list, index)) }
    // After `DNS:` or `IP Address:`.
    return String(text.drop { $0 != ":" }.dropFirst())
  }
}
