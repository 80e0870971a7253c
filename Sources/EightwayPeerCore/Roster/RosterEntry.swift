import EightwayWire

/// What one life knows of another. It is remembered after `left`, in case the other returns.
final class RosterEntry {
  enum Trust { case undecided, trusted, refused }

  var snapshot: MemberSnapshot
  /// Only signals go to one that is not trusted, and the app hears nothing of it.
  var trust = Trust.trusted
  /// Its number in `track` frames and audiences; nil while it is not in the roster.
  var ref: Int?
  /// The present relay has not listed it, as is so of all who are not yet back after a restart.
  var isMissing = false
  /// It chose to leave, so a relay that still tells of it is behind the times.
  var hasLeft = false
  /// Whether it last left only by going out of reach.
  var mayReturn = false

  /// It left before the app had decided about it, and what it had sent was thrown away.
  var wasErased = false

  /// Both clients have the feature `resume`. It stays so through a relay that does not pass it on.
  var resumes = false

  // As a recipient.
  var reach = Reach.nothing
  /// It is owed only batches above this.
  var floor = 0
  /// How many floors it has been given.
  var floors = 0
  /// How far it had acknowledged when the relay last said.
  var acked = 0
  /// How many messages this life had sent when it first learned of it.
  var sentBefore = 0
  var stuckSince: Instant?
  var signalsOut = OutgoingSignals()

  // As a sender.
  /// The highest number taken from it; nil until its first `open`.
  var received: Int?
  /// The highest number that may be acknowledged.
  var accepted = 0
  var lane: Int?
  var isOwedAck = false
  var signalsIn = IncomingSignals()
  /// The message that is coming in pieces. They are acknowledged, so it outlasts a connection.
  var message = Reassembly()
  /// The batches that are coming in slices on its lane.
  var slices = (reliable: Reassembly(), unreliable: Reassembly())

  init(_ snapshot: MemberSnapshot) { self.snapshot = snapshot }

  var life: Life { snapshot.record.life }
  var isRecipient: Bool { reach != .nothing }
}
