import CEightwaySSL
import EightwayPlatform
import EightwayWire

struct ServerCertificate: Certificate {
  let context = TLSContext(isServer: true)
  let datagramContext = TLSContext(isServer: true, forDatagrams: true)
  let summary: CertificateSummary
  let chainLength: Int

  init(selfSignedBy key: P256Key) throws(Failure) {
    let certificate = selfSigned(by: key, title: "Eightway relay")
    defer { X509_free(certificate) }
    try self.init(chain: [certificate], key: key.raw)
  }

  init(chainPEM: String, keyPEM: String) throws(Failure) {
    let chain = withReadingBIO(chainPEM) { bio in
      Array(AnyIterator { PEM_read_bio_X509(bio, nil, { _, _, _, _ in -1 }, nil) })
    }
    defer { chain.forEach(X509_free) }
    guard let key = readPrivateKey(pem: keyPEM) else {
      throw Failure(.invalid, "the key file holds no unencrypted private key in PEM form")
    }
    defer { EVP_PKEY_free(key) }
    try self.init(chain: chain, key: key)
  }

  init(chain: [OpaquePointer], key: OpaquePointer) throws(Failure) {
    guard let leaf = chain.first else {
      throw Failure(.invalid, "the certificate file holds no certificate in PEM form")
    }
    for raw in [context.raw, datagramContext.raw] {
      guard X509_check_private_key(leaf, key) == 1, SSL_CTX_use_certificate(raw, leaf) == 1,
        SSL_CTX_use_PrivateKey(raw, key) == 1,
        chain.dropFirst().allSatisfy({ eightway_ctx_add_chain_cert(raw, $0) == 1 })
      else {
        throw Failure(
          .invalid, "the certificate cannot be used with the key: \(takeOpenSSLError())")
      }
    }
    (summary, chainLength) = (CertificateSummary(leaf), chain.count)
  }
}

/// The caller frees it. Its dates let no clock decide anything. Apple's limit of 825 days is only
/// for certificates that start after July 2019.
func selfSigned(by key: P256Key, title: String, extensions: KeyValuePairs<String, String> = [:])
  -> OpaquePointer
{
  let certificate = allocated(X509_new())
  X509_set_version(certificate, Int(X509_VERSION_3))
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), .random(in: 1...UInt64.max >> 1))
  ASN1_TIME_set_string_X509(X509_getm_notBefore(certificate), "20000101000000Z")
  ASN1_TIME_set_string_X509(X509_getm_notAfter(certificate), "99991231235959Z")
  let name = X509_get_subject_name(certificate)
  X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_FLAG, title, -1, -1, 0)
  X509_set_issuer_name(certificate, name)
  X509_set_pubkey(certificate, key.raw)
  var context = X509V3_CTX()
  X509V3_set_ctx(&context, certificate, certificate, nil, nil, 0)
  for (kind, value) in extensions {
    let made = allocated(X509V3_EXT_nconf(nil, &context, kind, value))
    X509_add_ext(certificate, made, -1)
    X509_EXTENSION_free(made)
  }
  X509_sign(certificate, key.raw, EVP_sha256())
  return certificate
}

extension CertificateSummary {
  init(_ certificate: OpaquePointer) {
    self.init(
      der: encoded(certificate), publicKey: publicKeyBits(of: certificate),
      using: OpenSSLCryptography())
  }
}

func encoded(_ certificate: OpaquePointer) -> [UInt8] {
  var der: UnsafeMutablePointer<UInt8>?
  let length = i2d_X509(certificate, &der)
  defer { CRYPTO_free(der, nil, 0) }
  return Array(UnsafeBufferPointer(start: der, count: max(0, Int(length))))
}

package func publicKeyBits(of certificate: OpaquePointer?) -> [UInt8] {
  guard let bits = X509_get0_pubkey_bitstr(certificate) else { return [] }
  return Array(
    UnsafeBufferPointer(start: ASN1_STRING_get0_data(bits), count: Int(ASN1_STRING_length(bits))))
}
