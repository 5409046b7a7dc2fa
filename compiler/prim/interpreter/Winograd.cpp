#include "compiler/prim/interpreter/Winograd.h"

#include "dialects/prim/Winograd.h"

using sluice::prim::Winograd;

namespace sluice {

/// [outer, inner, channels], in double.
using Patch = std::vector<double>;

/// Multiplies the inner axis by `matrix`, and makes it the outer one.
static Patch applyAndSwap(const Winograd::Matrix &matrix, const Patch &patch, size_t channels) {
  size_t inner = matrix.front().size();
  size_t outer = patch.size() / inner / channels;
  Patch result(matrix.size() * outer * channels);
  for (auto [row, factors] : llvm::enumerate(matrix))
    for (size_t line = 0; line < outer; ++line)
      for (auto [column, factor] : llvm::enumerate(factors))
        for (size_t channel = 0; factor != 0 && channel < channels; ++channel)
          result[(row * outer + line) * channels + channel] +=
              factor * patch[(line * inner + column) * channels + channel];
  return result;
}

HostTensor transformFilter(const HostTensor &filter, int64_t points) {
  llvm::ArrayRef<int64_t> shape = filter.getShape();
  Winograd::Matrix matrix = Winograd(points, shape.front()).filter;
  int64_t side = std::ssize(matrix);
  HostTensor result(filter.getElement(), {side, side, shape[2], shape[3]});
  // One input channel at a time stays in the cache.
  for (int64_t in = 0; in < shape[2] && shape[3] > 0; ++in) {
    auto locate = [&](int64_t place) { return (place * shape[2] + in) * shape[3]; };
    Patch patch;
    for (int64_t place = 0; place < shape[0] * shape[1]; ++place)
      for (int64_t out = 0; out < shape[3]; ++out)
        patch.push_back(filter.getReal(locate(place) + out));
    patch = applyAndSwap(matrix, applyAndSwap(matrix, patch, shape[3]), shape[3]);
    for (int64_t place = 0; place < side * side; ++place)
      std::copy_n(&patch[place * shape[3]], shape[3],
                  reinterpret_cast<float *>(result.getData()) + locate(place));
  }
  return result;
}

} // namespace sluice
