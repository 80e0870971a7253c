/// The settings of a service that its clients must know.
///
/// `meshSize:uint graceMilliseconds:uint`
package struct Terms: Hashable, Sendable {
  package static let longestGrace = Interval.seconds(24 * 3600)

  package var meshSize = Limits.meshSizes.upperBound
  /// How long a peer that lost its connection keeps its seat.
  package var grace = Interval.seconds(30)

  package init() {}

  init(from reader: inout ByteReader) throws(Failure) {
    meshSize = try reader.integer(upTo: Limits.meshSizes.upperBound)
    guard Limits.meshSizes.contains(meshSize) else {
      throw .violation("the mesh size is too small")
    }
    grace = .milliseconds(try reader.integer(upTo: Int(Self.longestGrace.milliseconds)))
  }

  func encode(to bytes: inout [UInt8]) {
    bytes.append(integer: meshSize)
    bytes.append(integer: Int(grace.milliseconds))
  }
}
