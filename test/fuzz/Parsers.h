// The parsers of the runtime, each as a function of any bytes.
#pragma once

#include <span>
#include <string_view>

namespace sluice::fuzz {

struct Parser {
  /// Also that of its folder in cases/.
  std::string_view name;
  /// Whether it has taken the bytes.
  bool (*parse)(std::string_view bytes);
};

std::span<const Parser> getParsers();

} // namespace sluice::fuzz
