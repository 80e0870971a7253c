import EightwayPlatform
import Foundation

enum Language: String {
  case python, javascript

  var command: [String] {
    let folder = URL(filePath: #filePath).deletingLastPathComponent().path + "/\(self)"
    return switch self {
    // Debian's Python has the client's dependencies. The seed fixes the order of its sets.
    case .python: ["PYTHONHASHSEED=0", "/usr/bin/python3", "-B", folder + "/driver.py"]
    case .javascript: ["node", folder + "/driver.js"]
    }
  }
}

/// A child process that holds clients in another language. One thread uses it at a time, and it
/// exits when its input closes.
final class Driver: @unchecked Sendable {
  struct Fault: Error, CustomStringConvertible {
    let description: String
  }

  /// In milliseconds of real time. It is only there to end a client that spins.
  private static let patience: Int32 = 120_000

  private(set) var isBroken = false
  private let process = Process()
  private let (input, output) = (Pipe(), Pipe())
  private let (encoder, decoder) = (JSONEncoder(), JSONDecoder())
  private var buffer = [UInt8](repeating: 0, count: 1 << 16)

  init(_ language: Language) {
    encoder.outputFormatting = .sortedKeys
    process.executableURL = URL(filePath: "/usr/bin/env")
    process.arguments = language.command
    (process.standardInput, process.standardOutput) = (input, output)
    do { try process.run() } catch { fatalError("cannot start the \(language) driver: \(error)") }
  }

  func exchange(_ request: Request) throws -> [Report] {
    guard !isBroken else { throw Fault(description: "the driver has stopped") }
    do {
      try input.fileHandleForWriting.write(contentsOf: encoder.encode(request) + [10])
      return try decoder.decode([Report].self, from: readLine())
    } catch {
      isBroken = true
      if process.isRunning { kill(process.processIdentifier, SIGKILL) }
      throw error
    }
  }

  private func readLine() throws -> Data {
    var line = Data()
    var waited = pollfd(
      fd: output.fileHandleForReading.fileDescriptor, events: Int16(POLLIN), revents: 0)
    while line.last != 10 {
      let ready = poll(&waited, 1, Self.patience)
      if ready < 0, errno == EINTR { continue }
      guard ready > 0 else { throw Fault(description: "the driver does not answer") }
      let count = read(waited.fd, &buffer, buffer.count)
      guard count > 0 else {
        process.waitUntilExit()
        throw Fault(description: "the driver died with status \(process.terminationStatus)")
      }
      line.append(contentsOf: buffer[..<count])
    }
    return line
  }
}

/// Keeps drivers between runs, so that there are only as many as there are threads.
struct DriverPool: Sendable {
  private let language: Language
  private let idle = Locked([Driver]())

  init(_ language: Language) {
    self.language = language
    // Writing to a driver that has died must fail one run, and not end them all.
    signal(SIGPIPE, SIG_IGN)
  }

  func take() -> Driver { idle.withLock { $0.popLast() } ?? Driver(language) }

  func giveBack(_ driver: Driver) {
    if !driver.isBroken { idle.withLock { $0.append(driver) } }
  }
}
