import EightwayPlatform
import EightwayWire

package struct BackboneSettings: Equatable, Sendable {
  package var servers: [NATSServer] = []
  package var credentialsFile: String?
  package var authorityFile: String?
  /// Of those files, so that a reload notices when one has been renewed.
  package var digest: [UInt8] = []

  package init() {}
}

/// A way to relays that cannot be dialled. It belongs to the loop's thread.
package protocol Backbone: AnyObject {
  var status: Status.Backbone { get }
  /// Told whom to keep links to, whenever that changes.
  var onPartners: ([Address]) -> Void { get set }
  /// Told of trouble, and with nil of its end.
  var onProblem: (String?) -> Void { get set }
  /// `certificate` is asked for each connection, just before `accept`.
  func listen(
    presenting certificate: @escaping () -> any Certificate, accept: @escaping (any Socket) -> Void)
  func dial(_ partner: Address) -> any Socket
  func stop()
}

/// All that a backbone depends on. A reload that changes none of this leaves it alone.
package struct BackbonePlan: Equatable, Sendable {
  package let settings: BackboneSettings
  package let services: Set<ServiceType>
  package let linkKeys: [SharedKey]
}
