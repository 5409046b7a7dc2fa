#include "compiler/frontend/keras/layers/Cell.h"

#include "compiler/frontend/keras/layers/Window.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

StringRef getCellKind(StringRef layerKind) {
  for (StringRef kind : {"LSTM", "GRU", "SimpleRNN"})
    if (layerKind.contains(kind))
      return kind;
  return "";
}

Weights listCellWeights(Config config, StringRef gates) {
  Weights joined = listKernels(config, {"kernel", "recurrent_kernel"});
  if (config["consume_less"].text("gpu") == "gpu" || gates.empty())
    return joined;
  Weights weights;
  for (char gate : gates)
    for (const Weight &weight : joined)
      weights.push_back({std::string{gate, '/'} + weight.name});
  return weights;
}

/// cuDNN has each gate's matrix transposed, though under the usual shape.
static Tensor convertFromCudnn(Tensor kernel, int64_t gates) {
  Tensors parts = split(kernel, gates, 1);
  for (Tensor &part : parts)
    part = transpose(reshape(part, listSizes({getSize(part, 1), getSize(part, 0)})), Integers{1, 0});
  return concatenate(parts, 1);
}

/// With the gates side by side along the last axis. Null for a bias that there is not.
Tensor Cell::readWeight(StringRef name) {
  StringRef gates = kind == "LSTM" ? "ifco" : "zrh";
  bool isKernel = name != "bias";
  auto read = [&](StringRef own) {
    return isKernel && spatialAxes > 0 ? Window(call).getKernel(own) : call.weight(own);
  };
  if (isCudnn && isKernel)
    return convertFromCudnn(read(name), std::ssize(gates));
  if (call.hasWeight(name))
    return read(name);
  if (!isKernel && !call.config["use_bias"].flag(true))
    return {};
  return concatenate(
      llvm::map_to_vector(gates, [&](char gate) { return read((Twine(gate) + "/" + name).str()); }), -1);
}

Cell::Cell(Call &call, Tensor x)
    : units(call.config["units"].orElse(call.config["filters"]).integer()),
      spatialAxes(call.layer.kind.starts_with("Conv") ? countSpatialAxes(call) : 0), call(call),
      kind(getCellKind(call.layer.kind)), isCudnn(call.layer.kind.starts_with("CuDNN")),
      resetsAfter(kind == "GRU" && call.config["reset_after"].flag(isCudnn)),
      recurrent(readWeight("recurrent_kernel")) {
  sums = projectInput(dropOut(call, x, call.config["dropout"].number(), getTrailingSizes(x, 1)));
  if (Tensor bias = readWeight("bias"); bias && (resetsAfter || isCudnn)) {
    Tensors halves = split(reshape(bias, Integers{-1}), 2, 0);
    sums = sums + (resetsAfter ? halves[0] : halves[0] + halves[1]);
    recurrentBias = halves[1];
  } else if (bias) {
    sums = sums + bias;
  }
  Tensor shape = joinSizes({slice(emit("Shape", {sums}), 0, 1, -1), Integers{units}});
  zeros = emit("Fill", {shape, call.writer.addScalar(call.element, 0)});
  if (double rate = call.config["recurrent_dropout"].number(); rate > 0)
    recurrentScale = dropOut(call, zeros + 1.0, rate);
}

Tensor Cell::projectInput(Tensor x) {
  if (spatialAxes == 0)
    return project(x, readWeight("kernel"));
  Window window(call);
  Tensor images = reshape(x, joinSizes({expand(getSize(x, 0) * getSize(x, 1), 0), getTrailingSizes(x, 2)}));
  Tensor convolved = window.narrow(window.convolve(window.widen(images), readWeight("kernel")));
  return reshape(convolved, joinSizes({getLeadingSizes(x, 2), getTrailingSizes(convolved, 1)}));
}

Tensor Cell::recur(Tensor hidden) {
  if (spatialAxes == 0)
    return project(hidden, recurrent);
  Window window(call);
  return window.narrow(emit(spatialAxes == 3 ? "Conv3D" : "Conv2D", {window.widen(hidden), recurrent},
                            {{"strides", window.list({})}, {"padding", StringRef("SAME")}}));
}

Tensor Cell::stepLstm(Tensor projected, Tensor hidden, Tensor &memory) {
  enum Gate : uint8_t { Input, Forget, Candidate, Output };
  Tensors sums = split(projected + recur(hidden), 4, -1);
  memory = gate(sums[Forget]) * memory + gate(sums[Input]) * squash(sums[Candidate]);
  return gate(sums[Output]) * squash(memory);
}

Tensor Cell::stepGru(Tensor projected, Tensor hidden, Tensor previous) {
  enum Gate : uint8_t { Update, Reset, Candidate };
  Tensors inputs = split(projected, 3, -1);
  Tensors kernels = resetsAfter ? Tensors() : split(recurrent, 3, -1);
  Tensors sums;
  if (resetsAfter)
    sums =
        split(recurrentBias ? project(hidden, recurrent) + recurrentBias : project(hidden, recurrent), 3, -1);
  else
    sums = {project(hidden, kernels[Update]), project(hidden, kernels[Reset])};
  Tensor update = gate(inputs[Update] + sums[Update]);
  Tensor reset = gate(inputs[Reset] + sums[Reset]);
  Tensor remembered = resetsAfter ? reset * sums[Candidate] : project(reset * hidden, kernels[Candidate]);
  return update * previous + (1.0 - update) * squash(inputs[Candidate] + remembered);
}

Tensor Cell::step(Tensor projected, MutableArrayRef<Tensor> state) {
  Tensor hidden = recurrentScale ? state[0] * recurrentScale : state[0];
  if (kind == "LSTM")
    return state[0] = stepLstm(projected, hidden, state[1]);
  if (kind == "GRU")
    return state[0] = stepGru(projected, hidden, state[0]);
  return state[0] = squash(projected + project(hidden, recurrent));
}

} // namespace sluice::keras
