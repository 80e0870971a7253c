import EightwayWire

/// The downloads that have had all that there is, grouped by what would give them more.
struct Watchers {
  struct Interest: Hashable {
    enum Subject { case entries, receipts, files }

    let view: View
    let subject: Subject

    init(view: View, in subject: Subject) { (self.view, self.subject) = (view, subject) }

    func isMet(by report: StoreReport.Service, on service: ServiceType) -> Bool {
      guard (subject == .receipts ? view.audiences : view.services).contains(service) else {
        return false
      }
      if report.hasGap || subject == .files && !report.missingFiles.isEmpty { return true }
      guard subject != .receipts else { return report.sessions.contains(ServiceArchive.receipts) }
      guard view.bridges.isEmpty else {
        return report.sessions.contains { view.sees(SessionID(service: service, name: $0)) }
      }
      return report.sessions.contains(view.session.name)
    }
  }

  private var groups: [Interest: (serial: Int, downloads: [Download])] = [:]
  private var lastSerial = 0

  var isEmpty: Bool { groups.isEmpty }

  mutating func add(_ download: Download, for interest: Interest) {
    lastSerial += 1
    groups[interest, default: (lastSerial, [])].downloads.append(download)
  }

  /// In an order that does not vary from run to run.
  mutating func remove(where isMet: (Interest) -> Bool) -> [Download] {
    groups.keys.filter(isMet).compactMap { groups.removeValue(forKey: $0) }
      .sorted { $0.serial < $1.serial }.flatMap(\.downloads)
  }
}
