// One output of an entry, put together from the batches of an epoch.
#pragma once

#include "runtime/base/Result.h"
#include "runtime/formats/Usage.h"
#include "runtime/formats/arrays/Array.h"

#include <span>

namespace sluice::runtime {

class JoinedOutput {
public:
  /// The rule is neither `Impossible` nor `Last`.
  JoinedOutput(JoiningRule rule, int64_t allRows) : rule(rule), allRows(allRows) {}

  /// `rows` are the numbers of the batch's rows. It had `size` rows, if it was filled up with copies. A
  /// problem's message lacks its subject.
  Outcome add(const sluice_tensor &output, std::span<const int64_t> rows, int64_t size);
  /// Whether it is what all rows give, or at least a mean of some.
  bool isMeaningful() const {
    return rowsAdded == allRows || (rule.joining == Joining::Mean && rowsAdded > 0);
  }
  /// It lasts until the next `add`.
  sluice_tensor get();

private:
  Outcome adoptShape(int32_t dtype, std::vector<int64_t> shape);
  Outcome placeRows(const sluice_tensor &output, std::span<const int64_t> rows, int64_t size);
  void reduceReals(const sluice_tensor &output, int64_t rows);
  void reduceIntegers(const sluice_tensor &output);

  JoiningRule rule;
  int64_t allRows;
  int64_t rowsAdded = 0;
  Array array;
  /// Floats are reduced in double precision, and rounded once.
  std::vector<double> reals;
};

} // namespace sluice::runtime
