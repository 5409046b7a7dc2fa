// Parts of a string, for code that is built without exceptions.
#pragma once

#include <algorithm>
#include <string_view>

namespace sluice::runtime {

/// As `substr`, but a start past the end gives nothing, so it has no need to throw.
inline std::string_view slice(std::string_view text, size_t start, size_t length = std::string_view::npos) {
  start = std::min(start, text.size());
  return {text.data() + start, std::min(length, text.size() - start)};
}

} // namespace sluice::runtime
