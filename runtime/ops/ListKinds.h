// What the compiler tells the runtime about a new list.
#pragma once

#include <cstdint>

namespace sluice::runtime {

enum ListFlags : uint8_t {
  /// All who hold the list see its changes, as with a TensorArray or a stack. Without this flag it is a
  /// value: an op that changes it takes a reference and gives a list, which is a copy if others hold it too.
  kChangesInPlace = 1,
  /// A slot is written once, and not after it has been read.
  kWritesOnce = 2,
  /// A write past the end makes the list longer.
  kGrows = 4,
  kClearsAfterRead = 8,
  /// The first write fixes the shape of all items.
  kKeepsOneShape = 16,
  /// A second write to a slot adds to it.
  kAccumulates = 32,
};

} // namespace sluice::runtime
