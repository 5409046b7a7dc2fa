#include "compiler/prim/quantize/Dequantized.h"
#include "compiler/prim/quantize/Passes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_STORECODESPASS
#include "compiler/prim/quantize/Passes.h.inc"

/// The columns that a kernel reads together. Their bytes fill a cache line.
static constexpr int64_t kBlockColumns = 64;

static bool fitsNibbles(const HostTensor &codes) {
  return llvm::all_of(ArrayRef(reinterpret_cast<const int8_t *>(codes.getData()), codes.getCount()),
                      llvm::isInt<4>);
}

/// Each byte holds one column of two neighbouring rows. The bytes lie block by block of the columns, so that
/// a product reads them in order.
static Tensor storeAsNibbles(Tensor codes, const HostTensor &values, int64_t columns) {
  Emitter &emitter = codes.getEmitter();
  int64_t rows = values.getCount() / columns;
  int64_t pairs = llvm::divideCeilSigned(rows, 2);
  // Narrow matrices are not filled up to whole blocks.
  int64_t width = columns % kBlockColumns == 0 || columns > 32 * kBlockColumns ? kBlockColumns : columns;
  int64_t blocks = llvm::divideCeilSigned(columns, width);
  HostTensor bytes(codes.element(), {blocks, pairs, 1, width});
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t column = 0; column < columns; ++column) {
      char &byte = bytes.getData()[(column / width * pairs + row / 2) * width + column % width];
      byte = static_cast<char>(byte | (values.getData()[row * columns + column] & 0xf) << (row % 2 * 4));
    }
  Tensor isHigh = emitter.iota(2).to(codes.element()).reshape({2, 1});
  Tensor blocked =
      map(Function::Nibble, {emitter.constant(bytes), isHigh}).reshape({blocks, 2 * pairs, width});
  Tensor matrix = blocked.transpose({1, 0, 2}).reshape({2 * pairs, blocks * width});
  return matrix.slice({0, 0}, {rows, columns}, {1, 1}).reshape(codes.shape());
}

static ConstantOp findLargeConstant(Value tensor) {
  auto constant = tensor.getDefiningOp<ConstantOp>();
  return constant && hasBytes(constant.getValue()) &&
                 constant.getType().getNumElements() >= kLeastQuantizedWeights
             ? constant
             : nullptr;
}

/// Null unless they fit. The codes may have been looked up in a table.
static Tensor halveCodes(Tensor codes) {
  if (auto lookup = codes.getValue().getDefiningOp<GatherOp>()) {
    Tensor table = halveCodes(codes.getEmitter().wrap(lookup.getInput()));
    return table ? repeatWith(lookup, table, codes.element()) : Tensor();
  }
  ConstantOp constant = findLargeConstant(codes.getValue());
  if (!constant || !codes.element().isSignlessInteger(8))
    return {};
  HostTensor values = HostTensor::fromConstant(constant.getValue());
  return fitsNibbles(values) ? storeAsNibbles(codes, values, values.getShape().back()) : Tensor();
}

static Tensor storeCodes(Operation *op, Emitter &emitter) {
  std::optional<Dequantized> weights = Dequantized::find(op->getResult(0), emitter);
  if (!weights)
    return {};
  if (weights->codes.element().isUnsignedInteger(8) && findLargeConstant(weights->codes.getValue()))
    return dequantize((weights->codes - 128).to(emitter.builder.getI8Type()), weights->scales,
                      weights->zeros - 128);
  weights->codes = halveCodes(weights->codes);
  return weights->codes ? weights->rebuild() : Tensor();
}

namespace {
struct StoreCodesPass : impl::StoreCodesPassBase<StoreCodesPass> {
  void runOnOperation() override { rewritePrimitives(getOperation(), storeCodes); }
};
} // namespace

} // namespace sluice
