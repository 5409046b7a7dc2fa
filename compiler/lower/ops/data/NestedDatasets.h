// The data sets that are made of data sets, or give them.
#pragma once

#include "compiler/lower/ops/data/Dataset.h"

namespace sluice::lower {

Condition stepFlatMap(const Dataset &dataset, Consumer consume);

Condition stepInterleave(const Dataset &dataset, Consumer consume);
void restartInterleave(const Dataset &dataset);

/// A window is handed on as its elements stacked. A function that uses it as a data set slices that again.
Condition stepWindow(const Dataset &dataset, Consumer consume);
void restartWindow(const Dataset &dataset);

} // namespace sluice::lower
