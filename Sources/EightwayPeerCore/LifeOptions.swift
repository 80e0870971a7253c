import EightwayWire

/// What a life states of itself in every `join`, and how it treats newcomers.
package struct LifeOptions: Sendable {
  /// A `CertificateProof`, or nothing.
  package var certificate: [UInt8] = []
  package var fields = RecordFields()
  /// Whether each newcomer waits for the app's answer, asked for in `takeTrustRequests`.
  package var checksTrust = false

  package init() {}
}
