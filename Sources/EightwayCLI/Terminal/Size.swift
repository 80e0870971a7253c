extension Int {
  var asSize: String {
    self < 10 << 10 ? "\(self) B" : self < 10 << 20 ? "\(self >> 10) KiB" : "\(self >> 20) MiB"
  }
}
