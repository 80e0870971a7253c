internal import Device
internal import EightwayLinux
internal import EightwayPlatform
internal import EightwayWire
import Foundation

/// Its handlers and its service belong to the queue that it is started on, and the rest to the
/// device's loop.
public final class NWListener {
  public enum State: Equatable, Sendable {
    case setup, ready, cancelled
    case waiting(NWError)
    case failed(NWError)
  }

  public struct Service: Sendable {
    public let name: String?
    public let type: String
    public let txtRecord: Data?

    public init(name: String? = nil, type: String, domain: String? = nil, txtRecord: Data? = nil) {
      (self.name, self.type, self.txtRecord) = (name, type, txtRecord)
    }
  }

  public var stateUpdateHandler: (@Sendable (State) -> Void)?
  public var newConnectionHandler: (@Sendable (NWConnection) -> Void)?
  public var port: NWEndpoint.Port? { boundPort.withLock { $0 } }
  public var service: Service? {
    didSet {
      device.run { [self, service] in
        wanted = service
        advertise()
      }
    }
  }

  private let parameters: NWParameters
  private let askedPort: UInt16
  private let boundPort = Locked<NWEndpoint.Port?>(nil)
  private var queue: DispatchQueue?
  private var state = State.setup
  private var listener: (any Listener)?
  private var wanted: Service?
  private var advert: (any Discovery)?

  public init(using parameters: NWParameters, on port: NWEndpoint.Port = .any) throws {
    (self.parameters, askedPort) = (parameters, port.rawValue)
  }

  public func start(queue: DispatchQueue) {
    let hasHandler = newConnectionHandler != nil
    device.run { [self] in
      self.queue = queue
      guard hasHandler else { return end(.failed(.posix(.EINVAL))) }
      device.note(
        "starts a \(parameters.security == nil ? "plain" : "TLS") listener\(parameters.noted)")
      device.follow(as: self) { [self] order in
        if order == .killSockets { return end(.failed(.dns(-65569))) }
        bind()
        advertise()
      }
      bind()
    }
  }

  public func cancel() { device.run { [self] in end(.cancelled) } }

  private func bind() {
    guard state == .setup, !device.holdsListeners else { return }
    let (address, platform) = (Address(host: Address.anyHost, port: askedPort), device.platform)
    do {
      if let identity = parameters.security?.identity {
        let certificate = try platform.certificate(
          chainPEM: pem("CERTIFICATE", identity.certificate.der), keyPEM: identity.key.pem)
        listener = try platform.loop.listen(
          on: address, presenting: { certificate }, accept: accept)
      } else {
        listener = try platform.listen(on: address) { file, _, _ in close(file) }
      }
    } catch { return end(.failed(.posix(.EADDRINUSE))) }
    boundPort.withLock { $0 = listener.map { NWEndpoint.Port(integerLiteral: $0.address.port) } }
    enter(.ready)
    advertise()
  }

  private func accept(_ socket: any Socket) {
    let connection = NWConnection(accepting: socket, using: parameters)
    queue?.async { self.newConnectionHandler?(connection) }
  }

  /// The advert has this listener's port, whatever the app meant.
  private func advertise() {
    guard let wanted, let listener, !device.isDenied, device.hasNetwork else {
      return advert.take()?.stop() ?? ()
    }
    guard device.hasPlistKeys else { return end(.failed(.dns(-65555))) }
    var (txt, rest) = (TXTRecord(), Array(wanted.txtRecord ?? Data())[...])
    while let length = rest.popFirst().map(Int.init) {
      txt.append(Array(rest.prefix(length)))
      rest = rest.dropFirst(length)
    }
    advert = advert ?? device.platform.loop.startDiscovery(browsing: nil) { _ in }
    advert?.publish(
      Publication(
        name: wanted.name ?? System.hostName, type: wanted.type, port: listener.address.port,
        txt: txt))
  }

  private func end(_ last: State) {
    guard state != .cancelled else { return }
    listener.take()?.close()
    advert.take()?.stop()
    device.follow(as: self, nil)
    enter(last)
  }

  private func enter(_ new: State) {
    state = new
    queue?.async { self.stateUpdateHandler?(new) }
  }
}

@available(iOS 17, *)
extension NWListener: @unchecked Sendable {}
