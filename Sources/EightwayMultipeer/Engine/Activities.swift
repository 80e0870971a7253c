import EightwayClient
import EightwayPlatform
import Foundation

/// One spell of advertising or browsing, from its start to its stop.
class Activity: @unchecked Sendable {
  let onError: @Sendable (MCError) -> Void
  private let active = Locked(true)

  init(onError: @escaping @Sendable (MCError) -> Void) { self.onError = onError }

  var isActive: Bool { active.withLock { $0 } }

  /// Returns whether it was active.
  func stop() -> Bool { active.withLock { exchange(&$0, with: false) } }
}

final class AdvertiseActivity: Activity, @unchecked Sendable {
  let info: [String: String]
  private weak var owner: MCNearbyServiceAdvertiser?

  init(of owner: MCNearbyServiceAdvertiser) {
    (self.owner, info) = (owner, owner.discoveryInfo ?? [:])
    super.init { [weak owner] error in
      owner.map { $0.delegate?.advertiser($0, didNotStartAdvertisingPeer: error) }
    }
  }

  /// On the queue.
  func invited(_ invitation: Invitation, in serviceEngine: ServiceEngine) {
    guard isActive, let owner, let delegate = owner.delegate else { return invitation.decline() }
    let (inviter, isAnswered) = (MCPeerID.of(invitation.sender), Locked(false))
    let context = invitation.context.isEmpty ? nil : invitation.context
    delegate.advertiser(owner, didReceiveInvitationFromPeer: inviter, withContext: context) {
      accepts, session in
      guard !isAnswered.withLock({ exchange(&$0, with: true) }) else { return }
      guard accepts, let sessionEngine = session?.sessionEngine else { return invitation.decline() }
      sessionEngine.connect(to: inviter, in: serviceEngine) {
        try await invitation.accept(into: $0)
      }
    }
  }
}

final class BrowseActivity: Activity, @unchecked Sendable {
  private weak var owner: MCNearbyServiceBrowser?
  /// Touched only on the queue.
  private var shown: [PeerID: Member] = [:]

  init(of owner: MCNearbyServiceBrowser) {
    self.owner = owner
    super.init { [weak owner] error in
      owner.map { $0.delegate?.browser($0, didNotStartBrowsingForPeers: error) }
    }
  }

  /// On the queue. Apple's info never changes, so a peer with new info is lost and found again.
  func show(_ nearby: [Member]) {
    let now = Dictionary(nearby.map { ($0.id, $0) }) { _, later in later }
    for (id, old) in shown where now[id]?.life != old.life || now[id]?.info != old.info {
      guard isActive, let owner else { return }
      shown[id] = nil
      owner.delegate?.browser(owner, lostPeer: MCPeerID.of(old))
    }
    for member in nearby where shown[member.id] == nil {
      guard isActive, let owner else { return }
      shown[member.id] = member
      owner.delegate?.browser(
        owner, foundPeer: MCPeerID.of(member),
        withDiscoveryInfo: member.info.isEmpty ? nil : member.info)
    }
  }
}

/// The starting and stopping of an advertiser or a browser, which stops when it is released.
final class ActivityRunner: Sendable {
  let service: String
  let serviceEngine: ServiceEngine
  private let local: LocalPeer
  private let current = Locked<Activity?>(nil)

  init(_ id: MCPeerID, service: String) {
    (self.service, local) = (service, .of(id))
    serviceEngine = local.serviceEngine(for: service)
  }

  deinit { stop() }

  func start<Kind: Activity>(_ activity: Kind, _ begin: (Kind) -> Void) {
    current.withLock { current in
      guard current?.isActive != true else { return }
      current = activity
      begin(activity)
    }
  }

  func stop() { if current.withLock({ $0?.stop() }) == true { serviceEngine.settle() } }
}
