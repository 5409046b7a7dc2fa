// What convolutions and pooling have in common. A layer with one spatial axis is one with two, of which the
// first has size 1.
#pragma once

#include "compiler/frontend/keras/Call.h"

namespace sluice::keras {

/// The digit in `Conv2D`.
size_t countSpatialAxes(const Call &call);

struct Window {
  explicit Window(Call &call) : call(call), axes(countSpatialAxes(call)) {}

  /// With an item for each axis of the data.
  Integers list(Config option) const;
  bool isSame() const { return call.config["padding"].text() == "same"; }
  frontend::Setting getPadding() const;
  llvm::SmallVector<frontend::Setting> getSettings() const;

  Tensor widen(Tensor x) const { return axes == 1 ? frontend::expand(x, 1) : x; }
  Tensor narrow(Tensor y) const;
  Tensor getInput() const { return widen(call.toChannelsLast(call.input())); }
  Tensor getKernel(llvm::StringRef name) const;
  /// Adds the zeros that the op's own padding cannot stand for.
  Tensor padForKernel(Tensor x) const;
  Tensor convolve(Tensor x, Tensor kernel) const;

  Call &call;
  size_t axes;
};

} // namespace sluice::keras
