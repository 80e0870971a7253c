import EightwayRelay
import EightwayWire
import FoundationEssentials

extension Status {
  /// Nil if it is not a relay's status.
  package init?(json: some Sequence<UInt8>) {
    let decoder = JSONDecoder()
    decoder.keyDecodingStrategy = .convertFromSnakeCase
    guard let status = try? decoder.decode(Self.self, from: Data(json)) else { return nil }
    self = status
  }

  /// One line, which is safe to show on a terminal.
  package var json: [UInt8] {
    let encoder = JSONEncoder()
    encoder.keyEncodingStrategy = .convertToSnakeCase
    encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes]
    // Only a number that is not finite could fail, and there is none.
    let encoded = (try? encoder.encode(self)) ?? Data()
    var bytes: [UInt8] = []
    for scalar in String(decoding: encoded, as: UTF8.self).unicodeScalars {
      if scalar.isControl { bytes += scalar.jsonEscape.utf8 } else { bytes += scalar.utf8 }
    }
    return bytes + [10]
  }
}
