import EightwayClient
import EightwayPlatform
import EightwayWire

/// The way into a private session: who is nearby, and the invitations that wait for an answer.
final class InvitationHandler: Sendable {
  private let session: Session
  private let advertiser: Advertiser
  private let browser: Browser
  private let isOpen: Bool
  private let waiting = Locked((last: 0, invitations: BoundedMap<Int, Invitation>(capacity: 256)))

  /// If `isOpen`, every invitation is accepted.
  init(of peer: Peer, to session: Session, options: JoinOptions, isOpen: Bool) async throws {
    (self.session, self.isOpen) = (session, isOpen)
    browser = try await peer.browse(in: session.service, options: options)
    advertiser = try await peer.advertise(in: session.service, options: options)
  }

  var nearby: [Member] { browser.nearby.sorted { ($0.name, $0.id) < ($1.name, $1.id) } }

  var isAsked: Bool { waiting.withLock { $0.invitations.count > 0 } }

  func watch(_ tell: @escaping @Sendable (Notification) -> Void) async throws {
    async let found: Void = {
      for try await event in browser.events {
        switch event {
        case .found(let member), .changed(let member): tell(.found(member))
        case .lost(let member): tell(.lost(member))
        }
      }
    }()
    for try await invitation in advertiser.invitations {
      let number = waiting.withLock { waiting in
        waiting.last += 1
        waiting.invitations.insert(invitation, for: waiting.last)?.decline()
        return waiting.last
      }
      if isOpen { try answer(number, accepting: true) } else { tell(.invited(number, invitation)) }
    }
    try await found
  }

  /// How it goes shows in the session's events.
  func invite(_ id: PeerID, context: String) throws {
    guard nearby.contains(where: { $0.id == id }) else {
      throw Failure(.unknownPeer, "\(id) is not nearby")
    }
    guard context.utf8.count <= Limits.labelBytes else {
      throw Failure.tooLarge("the context", bytes: context.utf8.count, limit: Limits.labelBytes)
    }
    Task { try? await browser.invite(id, to: session, context: .init(context.utf8)) }
  }

  /// With no number, the newest.
  func answer(
    _ number: Int?, accepting: Bool, onError: @escaping @Sendable (any Error) -> Void = { _ in }
  ) throws {
    guard
      let invitation = waiting.withLock({
        $0.invitations.remove(number ?? $0.invitations.newestKey ?? 0)
      })
    else {
      throw Failure(.invalid, "no such invitation is waiting")
    }
    guard accepting else { return invitation.decline() }
    Task { do { try await invitation.accept(into: session) } catch { onError(error) } }
  }

  func close() async {
    for invitation in waiting.withLock({ $0.invitations.values }) { invitation.decline() }
    await advertiser.stop()
    await browser.stop()
  }
}
