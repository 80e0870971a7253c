extension Int {
  /// For milliseconds since 1970. A date outside 2025 to 2180 comes from a clock that has not been set.
  package var isPlausibleDate: Bool { (1_735_689_600_000..<6_627_000_000_000).contains(self) }

  /// For seconds since 1970, such as `2027-07-31 22:00 UTC`. The logic has no Foundation to ask.
  package var asDate: String {
    let seconds = Swift.min(Swift.max(0, self), 253_402_300_799)
    var (days, year, month) = (seconds / 86_400, 1970, 1)
    var isLeap: Bool { year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) }
    while case let length = isLeap ? 366 : 365, days >= length {
      (days, year) = (days - length, year + 1)
    }
    for length in [31, isLeap ? 29 : 28, 31, 30, 31, 30, 31, 31, 30, 31, 30] {
      guard days >= length else { break }
      (days, month) = (days - length, month + 1)
    }
    let parts = [month, days + 1, seconds / 3600 % 24, seconds / 60 % 60].map {
      ($0 < 10 ? "0" : "") + "\($0)"
    }
    return "\(year)-\(parts[0])-\(parts[1]) \(parts[2]):\(parts[3]) UTC"
  }
}
