// Apple's name for the module, on systems where Apple has none.
@_exported import EightwayMultipeer
@_exported import Foundation
