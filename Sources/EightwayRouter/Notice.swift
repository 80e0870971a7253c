import EightwayWire

/// Something that an operator may want to read about.
package enum Notice: Sendable {
  case joined(MemberRecord)
  case away(MemberRecord)
  case returned(MemberRecord)
  case left(MemberRecord, Reason)
  case stuck(MemberRecord)
  /// A connection or a join was turned down, or a connection was ended for a fault.
  case refused(address: String, Failure)
}

/// Every way in which a relay discards something. Messages count once for each recipient.
package enum DropReason: String, CaseIterable, Sendable {
  /// An unreliable message met a recipient that was away, paused or behind.
  case shed
  /// The sender stopped waiting for a stuck recipient.
  case recipientStuck = "recipient_stuck"
  /// The recipient left before it acknowledged.
  case recipientLeft = "recipient_left"
  /// The sender left before the recipient acknowledged.
  case senderLeft = "sender_left"
  case advertMalformed = "advert_malformed"
  case advertUnserved = "advert_unserved"
  case advertUntagged = "advert_untagged"
  case advertEvicted = "advert_evicted"
  case advertExpired = "advert_expired"
}
