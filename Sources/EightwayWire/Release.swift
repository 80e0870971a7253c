package enum Release {
  /// The package's version is read from this line.
  package static let version = "0.2.0"
}
