import EightwayWire

/// What a box keeps of one service.
package struct KeepPolicy: Equatable, Sendable {
  package var topics = Reach.everything
  package var lifetime = Interval.seconds(7 * 86_400)
  /// In bytes, with files.
  package var size = 1 << 30
  /// Whether its peers may share files here.
  package var takesFiles = true

  package init() {}

  /// So that no one file or message pushes out all the rest.
  var largestEntry: Int { size / 2 }
}
