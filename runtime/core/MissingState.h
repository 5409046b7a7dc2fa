// What a restore leaves as it was, because the checkpoint lacks it.
#pragma once

#include "runtime/base/Error.h"
#include "runtime/core/Instance.h"

namespace sluice::runtime {

class MissingState {
public:
  /// `restored` holds the variables that have been read from `bundle`.
  void findAll(const sluice_instance &instance, const Bundle &bundle, const Variables &restored,
               bool rewinds);
  void add(const char *what);
  /// Empty if nothing is missing.
  Message describe() const;

private:
  void addKey(std::string_view key, bool rewinds);

  Message list;
  int64_t count = 0;
};

} // namespace sluice::runtime
