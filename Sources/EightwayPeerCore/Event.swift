import EightwayWire

/// A roster entry at one moment. It is a class so that each message can carry one cheaply.
package final class Card: Sendable {
  package let record: MemberRecord

  init(_ record: MemberRecord) { self.record = record }

  package var mesh: Label? { record.seat }
}

/// What an app is told of one session, in order.
package enum Event: Sendable {
  case seated(Label)
  case joined(Card)
  case changed(Card)
  case left(Card, Reason)
  case message(from: Card, topic: Topic, bytes: ArraySlice<UInt8>)
  case gap(from: Card)
  case undelivered(to: Card, count: Int)
  case disconnected(Failure)
  case reconnected
  case connecting(Card)
  case notConnected(Card, Failure)
  case invited(Invitation)
  case offered(Incoming)

  /// The other peer, if it is about one.
  var card: Card? {
    switch self {
    case .joined(let card), .changed(let card), .left(let card, _), .message(let card, _, _),
      .gap(let card), .undelivered(let card, _):
      card
    case .offered(let incoming): incoming.sender
    case .seated, .disconnected, .reconnected, .connecting, .notConnected, .invited: nil
    }
  }
}

/// What waits to be read: an event, or messages that are still packed.
package enum Arrival {
  case event(Event)
  case batch(Batch, from: Card)
  /// Only there to be acknowledged in its turn.
  case nothing
}

package enum Scope: Hashable, Sendable {
  case session
  case mesh
  case peers([NodeID])
  /// Those of these lives that are still there, trusted or not.
  case lives([Life])
}

/// Names a request whose end is reported later, as a `Completion`.
package struct Ticket: Hashable, Sendable {
  let number: Int
}

package struct Completion: Sendable {
  package let ticket: Ticket
  package let failure: Failure?
}
