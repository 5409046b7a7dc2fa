// The arithmetic that a user gives in the place of a layer's Python code, such as `x / 127.5 - 1`.
#pragma once

#include "compiler/frontend/keras/Call.h"

namespace sluice::keras {

/// Null unless the user has given one for `key`. It has numbers, `+ - * / **`, brackets, `x` or `x[0]`,
/// `x[1]` for the inputs, and functions by name.
Tensor applyFormula(Call &call, llvm::StringRef key);

} // namespace sluice::keras
