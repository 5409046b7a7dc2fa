// Sobol's sequence, from the direction numbers of Joe and Kuo (2008), which Boost carries.
#include "compiler/lower/OpRecord.h"

#include <boost/random/detail/sobol_table.hpp>

using namespace mlir;

namespace sluice::lower {

using SobolTable = boost::random::detail::qrng_tables::sobol;

/// Enough for each index that an int32 holds.
static constexpr int kSobolBits = 31;

/// As fractions of `kSobolBits` bits.
static std::array<int32_t, kSobolBits> getDirections(size_t dimension) {
  unsigned polynomial = dimension == 0 ? 0 : SobolTable::polynomial(dimension - 1);
  int degree = dimension == 0 ? kSobolBits : std::bit_width(polynomial) - 1;
  std::array<int32_t, kSobolBits> directions = {};
  for (int bit = 0; bit < degree; ++bit)
    directions[bit] = (dimension == 0 ? 1 : SobolTable::minit(dimension - 1, bit)) << (kSobolBits - 1 - bit);
  for (int bit = degree; bit < kSobolBits; ++bit) {
    directions[bit] = directions[bit - degree] >> degree;
    for (int back = 1; back <= degree; ++back)
      if (polynomial >> (degree - back) & 1)
        directions[bit] ^= directions[bit - back];
  }
  return directions;
}

static Results lowerSobol(Node &node) {
  Emitter &emit = node.emit;
  std::optional<Size> dimensions = node.size(0);
  std::optional<Size> count = node.size(1);
  std::optional<Size> skipped = node.size(2);
  if (!dimensions || !count || !skipped || !isa<FloatType>(node.outputType()))
    return node.fail("it gives only floats");
  int64_t most = SobolTable::max_dimension;
  emit.require(*dimensions > 0 && *dimensions <= most, "dim is {}, but must be from 1 to {}",
               {*dimensions, most});
  emit.require(*count > 0 && *skipped >= 0 && *count + *skipped < INT32_MAX,
               "num_results must be positive, skip not negative, and their sum an int32");
  if (emit.hasFailed())
    return {};
  int64_t rows = dimensions->getKnown().value_or(most);
  SmallVector<int32_t> numbers;
  for (int64_t dimension = 0; dimension < rows; ++dimension)
    llvm::append_range(numbers, getDirections(dimension));
  auto type = RankedTensorType::get({rows, kSobolBits}, emit.builder.getI32Type());
  Tensor directions = emit.constant(DenseElementsAttr::get(type, ArrayRef(numbers))).slice(0, 0, *dimensions);

  // The point 0 is left out. Each bit of an index's Gray code chooses a direction.
  Tensor indices = (emit.iota(*count) + emit.integer(*skipped + 1)).insertAxis(1);
  Tensor code = map(Function::Xor, {indices, map(Function::Shr, {indices, 1})});
  Tensor points = directions.scalar(0.0);
  for (int bit = 0; bit < kSobolBits; ++bit) {
    Tensor direction = directions.slice(1, bit, 1).reshape(*dimensions);
    points = map(Function::Xor, {points, where((code & (1 << bit)) != 0, direction, 0)});
  }
  return points.to(node.outputType()) * std::ldexp(1.0, -kSobolBits);
}

ArrayRef<OpRecord> getSobolOps() {
  static constexpr OpRecord kOps[] = {{"SobolSample", lowerSobol, {}, "At most 3667 dimensions"}};
  return kOps;
}

} // namespace sluice::lower
