import EightwayWire

/// What a relay serves, and within which limits.
package struct Policy: Equatable, Sendable {
  /// Nil serves any service, open and with default settings.
  package var services: [ServiceType: ServicePolicy]?
  package var bridges: [Bridge] = []
  /// Any one of them admits another relay, and the first is used to dial. With none there are no links.
  package var linkKeys: [SharedKey] = []
  package var limits = RelayLimits()

  package init() {}

  package func service(_ type: ServiceType) -> ServicePolicy? {
    guard let services else { return ServicePolicy() }
    return services[type]
  }

  package var kept: [ServiceType: KeepPolicy] { services?.compactMapValues(\.keep) ?? [:] }

  package var moderated: Set<ServiceType> {
    Set((services ?? [:]).filter { !$1.roles.isEmpty }.keys)
  }
}

package struct ServicePolicy: Equatable, Sendable {
  package enum WhenFull: String, CaseIterable, Sendable {
    case spill, refuse
  }

  /// Any one of them admits a peer. With none the service is open.
  package var keys: [SharedKey] = []
  package var terms = Terms()
  package var whenFull = WhenFull.spill
  /// How long a recipient may acknowledge nothing before it is reported stuck.
  package var patience = Interval.seconds(2)
  package var keep: KeepPolicy?
  /// What the holders of passes may do. With none, no pass is taken.
  package var roles: [RoleName: Rights] = [:]

  package init() {}

  package var isOpen: Bool { keys.isEmpty }
}

extension Failure {
  static func unserved(_ type: ServiceType) -> Failure {
    Failure(.unknownService, "the relay does not serve \(type)")
  }
}
