#if canImport(Network)
  import EightwayPlatform
  import EightwayWire
  import Foundation
  import Network
  import Security

  /// TLS 1.3 over TCP, or DTLS 1.2 over UDP. It belongs to the queue.
  final class NetworkSocket: Socket, @unchecked Sendable {
    var handler: ((SocketEvent) -> Void)?
    private(set) var backlog = 0
    private let connection: NWConnection
    private let queue: DispatchQueue
    private let isForDatagrams: Bool
    private let presented = Locked<CertificateSummary?>(nil)

    init(to endpoint: NWEndpoint, forDatagrams: Bool, on queue: DispatchQueue) {
      let (tls, tcp, presented) = (NWProtocolTLS.Options(), NWProtocolTCP.Options(), presented)
      (tcp.noDelay, tcp.connectionTimeout) = (true, 2)
      sec_protocol_options_set_min_tls_protocol_version(
        tls.securityProtocolOptions, forDatagrams ? .DTLSv12 : .TLSv13)
      // No authority is asked: a relay proves itself by a service's key or a pinned ID.
      sec_protocol_options_set_verify_block(
        tls.securityProtocolOptions,
        { _, trust, done in
          let chain =
            SecTrustCopyCertificateChain(sec_trust_copy_ref(trust).takeRetainedValue())
            as? [SecCertificate]
          let summary = chain?.first.flatMap(CertificateSummary.init)
          presented.withLock { $0 = summary }
          done(summary != nil)
        }, queue)
      connection = NWConnection(
        to: endpoint,
        using: forDatagrams ? NWParameters(dtls: tls) : NWParameters(tls: tls, tcp: tcp))
      (self.queue, isForDatagrams) = (queue, forDatagrams)
      connection.stateUpdateHandler = { [self] in changed(to: $0) }
      connection.start(queue: queue)
    }

    var remoteAddress: String { "\(connection.endpoint)" }

    func openDatagrams() -> (any Socket)? {
      connection.currentPath?.remoteEndpoint.map {
        NetworkSocket(to: $0, forDatagrams: true, on: queue)
      }
    }

    func write(_ outbox: inout Outbox) {
      var data = Data(capacity: outbox.count)
      outbox.drain { data.append(contentsOf: $0) }
      backlog += data.count
      connection.send(
        content: data,
        completion: .contentProcessed { [self, count = data.count] _ in
          backlog -= count
          handler?(.drained)
        })
    }

    func close() {
      handler = nil
      connection.stateUpdateHandler = nil
      connection.cancel()
    }

    private func changed(to state: NWConnection.State) {
      switch state {
      case .ready:
        presented.withLock { $0 }.map { handler?(.secured($0)) }
        read()
      // The dialler has its own rules for trying again.
      case .waiting(let error), .failed(let error): fail("\(error)")
      default: break
      }
    }

    private func read() {
      let arrived: @Sendable (Data?, NWConnection.ContentContext?, Bool, NWError?) -> Void = {
        [self] data, _, isComplete, error in
        data?.withUnsafeBytes { handler?(.received($0)) }
        if let error { return fail("\(error)") }
        if isComplete, !isForDatagrams { return fail("the connection was closed") }
        if handler != nil { read() }
      }
      if isForDatagrams {
        connection.receiveMessage(completion: arrived)
      } else {
        connection.receive(
          minimumIncompleteLength: 1, maximumLength: 256 << 10, completion: arrived)
      }
    }

    private func fail(_ cause: String) {
      let handler = handler
      close()
      handler?(.closed(Failure(.unreachable, cause)))
    }
  }

  extension CertificateSummary {
    /// A key's external form is the bits of the certificate's `subjectPublicKey`.
    fileprivate init?(_ certificate: SecCertificate) {
      guard let key = SecCertificateCopyKey(certificate),
        let bits = SecKeyCopyExternalRepresentation(key, nil)
      else { return nil }
      let cryptography = CryptoKitCryptography()
      self.init(
        relayID: cryptography.id(ofPublicKey: Array(bits as Data)),
        binding: cryptography.sha256(certificate.der))
    }
  }
#endif
