#include "compiler/pipeline/calibration/Calibration.h"

#include "compiler/pipeline/calibration/TrialModel.h"
#include "compiler/prim/quantize/Layers.h"
#include "compiler/support/Diagnostics.h"
#include "compiler/support/Errors.h"
#include "runtime/base/Tensors.h"
#include "runtime/formats/arrays/Elements.h"

using namespace mlir;

namespace sluice {

static constexpr size_t kReportedLayers = 5;

namespace {
/// Sums over all samples.
struct Deviation {
  void add(const sluice_tensor &exact, const sluice_tensor &quantized);
  double getRelative() const { return errorSquares == 0 ? 0 : std::sqrt(errorSquares / exactSquares); }
  std::string describe() const;

  std::string name;
  double errorSquares = 0;
  double exactSquares = 0;
  /// Of the elements that are no floats.
  int64_t compared = 0;
  int64_t changed = 0;
  bool changesShape = false;
};
} // namespace

static StringRef getElementBytes(const sluice_tensor &tensor, int64_t index) {
  if (tensor.dtype == SLUICE_STRING) {
    const sluice_string &text = static_cast<const sluice_string *>(tensor.data)[index];
    return {text.data, text.length};
  }
  int64_t size = runtime::countBytes(tensor.dtype, nullptr, 0);
  return {static_cast<const char *>(tensor.data) + index * size, static_cast<size_t>(size)};
}

void Deviation::add(const sluice_tensor &exact, const sluice_tensor &quantized) {
  if (ArrayRef(exact.shape, exact.rank) != ArrayRef(quantized.shape, quantized.rank)) {
    changesShape = true;
    return;
  }
  for (int64_t index : llvm::seq(runtime::countElements(exact))) {
    if (!runtime::isFloat(exact.dtype)) {
      ++compared;
      changed += static_cast<int64_t>(getElementBytes(exact, index) != getElementBytes(quantized, index));
    } else if (double value = runtime::getReal(exact, index); std::isfinite(value)) {
      errorSquares += std::pow(runtime::getReal(quantized, index) - value, 2);
      exactSquares += value * value;
    }
  }
}

std::string Deviation::describe() const {
  if (changesShape)
    return llvm::formatv("\n  {0}: its shape changes", name);
  if (compared > 0)
    return llvm::formatv("\n  {0}: {1} of {2} elements change", name, changed, compared);
  return llvm::formatv("\n  {0}: {1:P2}", name, getRelative());
}

static std::pair<double, double> readProbe(ArrayRef<sluice_tensor> outputs, size_t layer) {
  auto first = static_cast<int64_t>(2 * layer);
  return {runtime::getReal(outputs.back(), first), runtime::getReal(outputs.back(), first + 1)};
}

/// Processors differ in the last bits of a sum. Without those, they all make the same program, but for rare
/// ties.
static double roundOutward(double bound) {
  static constexpr int kKeptBits = 9;
  int exponent = 0;
  double fraction = std::frexp(std::abs(bound), &exponent);
  return std::copysign(std::ldexp(std::ceil(std::ldexp(fraction, kKeptBits)), exponent - kKeptBits), bound);
}

static llvm::Error findRanges(const TrialModel &model, MutableArrayRef<Sample> samples,
                              SmallVectorImpl<double> &ranges) {
  // Every range holds zero.
  ranges.assign(2 * model.probedLayers.size(), 0);
  std::optional<size_t> unbounded;
  auto widen = [&](ArrayRef<sluice_tensor> outputs) {
    for (size_t layer : llvm::seq(model.probedLayers.size())) {
      auto [least, most] = readProbe(outputs, layer);
      // An empty tensor has its bounds the wrong way round.
      if (!unbounded && !(least > most) && !std::isfinite(most - least))
        unbounded = layer;
      ranges[2 * layer] = std::min(ranges[2 * layer], least);
      ranges[2 * layer + 1] = std::max(ranges[2 * layer + 1], most);
    }
  };
  for (Sample &sample : samples)
    if (llvm::Error error = model.call(sample, widen))
      return error;
  if (unbounded)
    return makeError("--calibrate: with these inputs a NaN or an infinity reaches '{0}'",
                     model.probedLayers[*unbounded]);
  llvm::transform(ranges, ranges.begin(), roundOutward);
  return llvm::Error::success();
}

/// `exact` has the probes for errors.
static llvm::Error reportErrors(const TrialModel &exact, const TrialModel &quantized,
                                MutableArrayRef<Sample> samples, func::FuncOp entry) {
  auto outputs = llvm::map_to_vector<0>(getEntryInterface(entry).outputs,
                                        [](const Port &port) { return Deviation{port.name}; });
  auto layers =
      llvm::map_to_vector<0>(exact.probedLayers, [](const std::string &name) { return Deviation{name}; });
  for (Sample &sample : samples) {
    llvm::Error problems = llvm::Error::success();
    auto compare = [&](ArrayRef<sluice_tensor> expected) {
      for (auto [index, layer] : llvm::enumerate(layers)) {
        layer.errorSquares += readProbe(expected, index).first;
        layer.exactSquares += readProbe(expected, index).second;
      }
      problems = joinErrors(std::move(problems), quantized.call(sample, [&](ArrayRef<sluice_tensor> actual) {
        for (auto [index, output] : llvm::enumerate(outputs))
          output.add(expected[index], actual[index]);
      }));
    };
    llvm::Error own = exact.call(sample, compare);
    if (llvm::Error error = joinErrors(std::move(own), std::move(problems)))
      return error;
  }
  auto list = [&](StringRef heading, ArrayRef<Deviation> deviations) {
    if (!deviations.empty())
      emitRemark(UnknownLoc::get(entry.getContext()))
          << heading << llvm::join(llvm::map_range(deviations, std::mem_fn(&Deviation::describe)), "");
  };
  list("errors against float32, relative to the root mean square of each output:", outputs);
  llvm::erase_if(layers, [](const Deviation &layer) { return std::isnan(layer.getRelative()); });
  llvm::sort(layers, [](const Deviation &first, const Deviation &second) {
    return std::pair(-first.getRelative(), first.name) < std::pair(-second.getRelative(), second.name);
  });
  list("these layers add most to their own results; --keep-float PATTERN leaves one as it is:",
       ArrayRef(layers).take_front(kReportedLayers));
  return llvm::Error::success();
}

FailureOr<Quantization> calibrate(ModuleOp module, const Options &options) {
  func::FuncOp entry = findCalibratedEntry(module);
  if (!entry)
    return report(makeError("--calibrate needs an entry to call"));
  std::vector<Sample> samples;
  if (failed(report(readSamples(options.calibrationData, getEntryInterface(entry).inputs).moveInto(samples))))
    return failure();
  Quantization chosen = options.passes.quantization;
  auto compileWith = [&](StringRef probe) {
    Quantization probed = chosen;
    probed.probe = probe;
    return TrialModel::compile(module, options, probed);
  };
  if (chosen.scheme == "int8") {
    std::unique_ptr<TrialModel> measuring = compileWith("ranges");
    if (!measuring || failed(report(findRanges(*measuring, samples, chosen.ranges))))
      return failure();
  }
  std::unique_ptr<TrialModel> exact = compileWith("errors");
  std::unique_ptr<TrialModel> quantized = exact ? compileWith("") : nullptr;
  if (!quantized || failed(report(reportErrors(*exact, *quantized, samples, entry))))
    return failure();
  return chosen;
}

} // namespace sluice
