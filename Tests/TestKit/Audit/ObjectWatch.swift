import EightwayWire

/// Weak references to every object that can be reached from some root, to show that all are freed.
struct ObjectWatch {
  private struct Reference {
    weak var object: AnyObject?
  }

  private var references: [Reference] = []

  init() {}

  init(everythingIn root: Any) {
    var (seen, pending) = (Set<ObjectIdentifier>(), [root])
    while let value = pending.popLast() {
      let type = type(of: value)
      // Bytes and text hold no objects, and are most of what there is.
      if type == [UInt8].self || type == ArraySlice<UInt8>.self || type == String.self { continue }
      if type is AnyClass {
        guard seen.insert(ObjectIdentifier(value as AnyObject)).inserted else { continue }
        references.append(Reference(object: value as AnyObject))
      }
      for mirror in sequence(first: Mirror(reflecting: value), next: \.superclassMirror) {
        pending += mirror.children.map(\.value)
      }
    }
  }

  /// The types of those that are still alive, and how many there are of each.
  var survivors: [String: Int] {
    references.compactMap(\.object).reduce(into: [:]) { $0["\(type(of: $1))", default: 0] += 1 }
  }
}

/// Reflection would otherwise stop at its storage, and miss what it holds.
extension Queue: CustomReflectable {
  public var customMirror: Mirror { Mirror(self, unlabeledChildren: Array(self)) }
}
