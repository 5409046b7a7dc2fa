// One step of a recurrent layer. The input's part of each gate is computed for all steps at once, before the
// loop.
#pragma once

#include "compiler/frontend/keras/Call.h"

namespace sluice::keras {

/// `LSTM`, `GRU` or `SimpleRNN`, for all their variants. Empty for any other layer.
llvm::StringRef getCellKind(llvm::StringRef layerKind);

/// Keras 1 can have weights for each of the `gates`, which are letters.
Weights listCellWeights(Config config, llvm::StringRef gates);

class Cell {
public:
  /// `call` is that of the layer which has the cell's options and weights. `x` has time as its first axis,
  /// and the channels as its last.
  Cell(Call &call, Tensor x);

  size_t countStates() const { return kind == "LSTM" ? 2 : 1; }
  /// `projected` is an item of `sums`.
  Tensor step(Tensor projected, llvm::MutableArrayRef<Tensor> state);

  int64_t units;
  /// Those of a convolutional cell.
  size_t spatialAxes;
  Tensor sums;
  Tensor zeros;

private:
  Tensor readWeight(llvm::StringRef name);
  Tensor projectInput(Tensor x);
  Tensor recur(Tensor hidden);
  Tensor gate(Tensor sum) { return activate(call, call.config["recurrent_activation"], sum, "sigmoid"); }
  Tensor squash(Tensor sum) {
    return activate(call, call.config["activation"], sum, isCudnn ? "tanh" : "linear");
  }
  Tensor stepLstm(Tensor projected, Tensor hidden, Tensor &memory);
  Tensor stepGru(Tensor projected, Tensor hidden, Tensor previous);

  Call &call;
  llvm::StringRef kind;
  bool isCudnn;
  bool resetsAfter;
  Tensor recurrent;
  Tensor recurrentBias;
  /// Of dropout, which makes one choice for all the steps.
  Tensor recurrentScale;
};

} // namespace sluice::keras
