import EightwayPeerCore
import EightwayWire

extension Session {
  /// Something that happened in a session. Later versions may add cases.
  @nonexhaustive
  public enum Event: Sendable {
    /// This peer has its seat. It follows the first roster, and comes again if the peer is moved.
    case seated(mesh: String)
    /// Someone is new in the roster. Nothing from them comes before this.
    case joined(Member)
    /// Their info or mesh changed, or they went away or came back.
    case changed(Member)
    /// They are out of the roster.
    case left(Member, reason: Reason)
    /// A message came.
    case message(Message)
    /// Reliable messages from them may have been missed, between the last one and the next.
    case gap(from: Member)
    /// This many reliable messages may not have reached them, and will not be sent again.
    case undelivered(to: Member, count: Int)
    /// This many messages were delivered, but the box may not have kept them.
    case notKept(count: Int, error: EightwayError)
    /// The relay dropped this many messages, since the rights had changed before they reached it.
    case forbidden(count: Int, error: EightwayError)
    /// What this peer may do. It follows the first ``seated(mesh:)`` unless there are no limits, and
    /// comes again with each change.
    case rights(Rights)
    /// The relay was lost. The session is reconnecting, and sending goes on meanwhile.
    case disconnected(EightwayError)
    /// The session has a relay again.
    case reconnected
    /// This session has invited them, or accepted their invitation. ``joined(_:)`` or
    /// ``notConnected(_:error:)`` follows.
    case connecting(Member)
    /// That invitation came to nothing.
    case notConnected(Member, error: EightwayError)
    /// Someone has opened a stream to this peer.
    case stream(IncomingStream)
    /// Someone offers a file. It is declined if it is released unsaved.
    case file(IncomingFile)

    init?(_ event: EightwayPeerCore.Event, in session: Session) {
      let known: Event? =
        switch event {
        case .seated(let mesh): .seated(mesh: mesh.description)
        case .joined(let snapshot): .joined(Member(snapshot))
        case .changed(let snapshot): .changed(Member(snapshot))
        case .left(let snapshot, let reason): .left(Member(snapshot), reason: Reason(reason))
        case .message(let snapshot, let topic, let bytes, let place):
          .message(Message(snapshot, topic, bytes, place: place))
        case .gap(let snapshot): .gap(from: Member(snapshot))
        case .undelivered(let snapshot, let count): .undelivered(to: Member(snapshot), count: count)
        case .notKept(let count, let failure): .notKept(count: count, error: EightwayError(failure))
        case .forbidden(let count, let failure):
          .forbidden(count: count, error: EightwayError(failure))
        case .rights(let rights): .rights(Rights(rights))
        case .disconnected(let failure): .disconnected(EightwayError(failure))
        case .reconnected: .reconnected
        case .connecting(let snapshot): .connecting(Member(snapshot))
        case .notConnected(let snapshot, let failure):
          .notConnected(Member(snapshot), error: EightwayError(failure))
        case .offered(let transfer) where transfer.size == nil:
          .stream(IncomingStream(transfer, in: session))
        case .offered(let transfer): .file(IncomingFile(transfer, in: session))
        case .invited: nil
        }
      guard let known else { return nil }
      self = known
    }
  }

  /// The events of a session. Breaking out of a loop loses none: the next loop goes on from there.
  public struct Events: AsyncSequence, Sendable {
    /// Reads the session's events.
    public struct AsyncIterator: AsyncIteratorProtocol {
      let session: Session

      /// The next event, or `nil` once the session has been left or the task is cancelled.
      public func next() async throws -> Event? {
        try await session.client.nextEvent(in: session.sessionCore).flatMap {
          Event($0, in: session)
        }
      }
    }

    let session: Session

    /// Starts reading at the oldest unread event.
    public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(session: session) }
  }
}
