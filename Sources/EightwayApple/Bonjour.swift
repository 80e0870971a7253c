#if canImport(Network)
  import EightwayPlatform
  import EightwayWire
  import Foundation
  import Network

  /// DNS-SD through `NWBrowser`, and through an `NWListener` that exists only to carry an advert.
  /// It belongs to the queue.
  final class Bonjour: Discovery, @unchecked Sendable {
    private let queue: DispatchQueue
    private var handler: ((DiscoveryEvent) -> Void)?
    private var browser: NWBrowser?
    private var listener: NWListener?
    private var published: Publication?

    init(
      browsing request: BrowseRequest?, on queue: DispatchQueue,
      handler: @escaping (DiscoveryEvent) -> Void
    ) {
      (self.queue, self.handler) = (queue, handler)
      request.map(browse)
    }

    func publish(_ publication: Publication) {
      published = publication
      if listener == nil {
        listener = try? NWListener(using: .tcp)
        listener?.newConnectionHandler = { $0.cancel() }
        listener?.stateUpdateHandler = { [weak self] state in
          guard case .failed = state, let self else { return }
          listener.take()?.cancel()
          queue.asyncAfter(deadline: .now() + 1) {
            if self.handler != nil { self.published.map(self.publish) }
          }
        }
        listener?.start(queue: queue)
      }
      let txt = Data(publication.txt.flatMap { [UInt8($0.count)] + $0 })
      listener?.service = NWListener.Service(
        name: publication.name, type: publication.type, txtRecord: txt)
    }

    func stop() {
      handler = nil
      browser.take()?.cancel()
      listener.take()?.cancel()
    }

    private func browse(_ request: BrowseRequest) {
      guard handler != nil else { return }
      browser = NWBrowser(for: .bonjourWithTXTRecord(type: request.type, domain: nil), using: .tcp)
      browser?.browseResultsChangedHandler = { [weak self] _, changes in
        for change in changes { self?.report(change) }
      }
      browser?.stateUpdateHandler = { [weak self] state in
        guard let self else { return }
        switch state {
        case .ready: handler?(.available)
        case .waiting(let error):
          handler?(.unavailable("the app may not use the local network (\(error))"))
        // As it does after the app has been suspended.
        case .failed:
          for result in browser?.browseResults ?? [] { report(.removed(result)) }
          browser.take()?.cancel()
          queue.asyncAfter(deadline: .now() + 1) { self.browse(request) }
        default: break
        }
      }
      browser?.start(queue: queue)
    }

    private func report(_ change: NWBrowser.Result.Change) {
      switch change {
      case .added(let result), .changed(_, let result, _):
        guard case .service(let name, _, _, _) = result.endpoint,
          case .bonjour(let record) = result.metadata
        else { return }
        let txt = record.dictionary.map { Array("\($0.key)=\($0.value)".utf8) }
        handler?(
          .found(Sighting(key: name, name: name, address: Address(host: name, port: 0), txt: txt)))
      case .removed(let result):
        if case .service(let name, _, _, _) = result.endpoint { handler?(.lost(key: name)) }
      default: break
      }
    }
  }
#endif
