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
  case closed(address: String, Failure)
  case linked(DisplayName, address: String)
  case unlinked(DisplayName, Failure)
  /// How many other relays can be reached now, directly or not.
  case reachable(count: Int)
  case notShared(ServiceType, with: DisplayName, cause: String)
  /// The channel to that relay had to start over.
  case restarted(DisplayName, Failure)
  /// What a sender on that relay has sent was let go, and will be asked for again.
  case postponed(DisplayName, Failure)
  /// The cause, or nil once the store works again.
  case storeFault(String?)
  case storeSetAside(place: String, cause: String)
  case fileNotStored(cause: String)
  /// A shared file in the store, by its name there.
  case damagedFile(String)
  /// The box has been off for so long, by its date, that something in the store has expired.
  case expiredWhileOff(Interval)
  /// The store has entries of a service that is not kept.
  case unkept(ServiceType)
  /// Kept entries or a file from that relay could not be taken.
  case badCopy(from: DisplayName, Failure)
  /// Both have peers' text escaped.
  case moderated(by: String, deed: String)
  case accessProblem(String)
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
  /// It was delivered, but the store could not take it. It counts once.
  case notKept = "not_kept"
  /// The sender's role or a mute rules it out. It counts once, as does the next.
  case forbidden
  /// An unreliable message was past the rate of the sender's role.
  case overRate = "over_rate"
  /// A packet between relays had no route, or met a full queue. Its channel sends it again.
  case packetUnroutable = "packet_unroutable"
  case packetOverflow = "packet_overflow"
  /// A change of info was past the rate, and a newer one took its place.
  case infoSuperseded = "info_superseded"
  case advertMalformed = "advert_malformed"
  case advertUnserved = "advert_unserved"
  case advertUntagged = "advert_untagged"
  case advertEvicted = "advert_evicted"
  case advertExpired = "advert_expired"
}

extension MemberRecord {
  /// For the log.
  package var title: String { "\(name.text.quoted) (\(life.peer))" }
}
