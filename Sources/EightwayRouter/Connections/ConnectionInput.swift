import EightwayWire

/// What a connection has sent that is not handled yet, and why it waits.
struct ConnectionInput {
  enum Wait {
    /// A job is queued for it.
    case turn
    /// There is no room for the frame that has begun. `Uploads` has it in line.
    case memory
    case signature
    /// Its peer has sent more than its role may.
    case rate
  }

  /// The connection is over, and is closed once what came before has been handled.
  struct Ending {
    let failure: Failure
    /// The relay has ended it, and so says why.
    let isTimeout: Bool
  }

  var reader = FrameReader()
  var wait: Wait?
  /// Whether the transport has been told to stop reading.
  var isPaused = false
  /// A frame that has been read, and has to wait for its session's turn.
  var parked: (frame: PeerFrame, size: Int)?
  /// What came after that: the bytes of a read, from `offset` on.
  var unread: (bytes: [UInt8], offset: Int) = ([], 0)
  var ending: Ending?
  /// When the latest bytes came, and the time up to which everything is handled.
  var lastRead: Instant
  var handledUntil: Instant

  /// The size of the frame that is arriving, if memory is set aside for it.
  var reserved = 0 { didSet { charge.account.reserved += reserved - oldValue } }
  /// How much of that frame had come when it last made headway, and when that was.
  var headway: (bytes: Int, time: Instant) = (0, .zero)
  /// For the handshake, and for datagrams that wait for their turn.
  var extraBytes = 0

  private var charge: Charge

  init(of account: Account, now: Instant) {
    (charge, lastRead, handledUntil) = (Charge(.input, to: account), now, now)
  }

  var heldBytes: Int { charge.bytes }

  /// Before anything is reserved.
  mutating func move(to account: Account) { charge.move(to: account) }

  mutating func count() {
    charge.set(
      max(reserved, reader.gatheredSize) + unread.bytes.count + (parked?.size ?? 0) + extraBytes)
  }

  mutating func removeAll() {
    (reader, parked, unread, reserved, extraBytes) = (FrameReader(), nil, ([], 0), 0, 0)
    count()
  }
}
