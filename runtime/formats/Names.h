// How users name tensors and entries, to the compiler and to a program alike.
#pragma once

#include <string_view>

namespace sluice::runtime {

/// Of several entries, the one that needs no `--call`.
inline constexpr std::string_view kDefaultEntry = "serving_default";

inline std::string_view withoutPortZero(std::string_view name) {
  name.remove_suffix(name.ends_with(":0") ? 2 : 0);
  return name;
}

/// Whether the user's `given` names the tensor `name`. Either may leave out a final ":0".
inline bool isSameTensor(std::string_view given, std::string_view name) {
  return withoutPortZero(given) == withoutPortZero(name);
}

} // namespace sluice::runtime
