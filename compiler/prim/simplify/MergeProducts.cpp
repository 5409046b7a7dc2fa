#include "compiler/prim/builder/Cleanup.h"
#include "compiler/prim/builder/Rewriting.h"
#include "compiler/prim/simplify/Passes.h"
#include "dialects/prim/Sizes.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_MERGEPRODUCTSPASS
#include "compiler/prim/simplify/Passes.h.inc"

namespace {
/// A product with weights, whose columns are cut into heads that are only read through a transpose.
struct Projection {
  MatMulOp product;
  /// Null if there is none.
  Value bias;
  /// [rows..., heads, head size], after the bias.
  Value heads;
};
} // namespace

static std::optional<Projection> readProjection(MatMulOp product) {
  RankedTensorType weights = product.getRhs().getType();
  if (!product.getRhs().getDefiningOp<ConstantOp>() || weights.getRank() != 2 ||
      weights.getNumElements() == 0)
    return std::nullopt;
  int64_t columns = weights.getDimSize(1);
  Projection projection{product, nullptr, product};
  while (projection.heads.hasOneUse()) {
    OpOperand &use = *projection.heads.use_begin();
    auto sum = dyn_cast<MapOp>(use.getOwner());
    if (sum && sum.getFunction() == Function::Add && !projection.bias) {
      projection.bias = getChannelConstant(sum.getInputs()[1 - use.getOperandNumber()], columns);
      if (!projection.bias || getTensorType(projection.bias).getNumElements() != columns)
        return std::nullopt;
    } else if (!isa<ReshapeOp>(use.getOwner())) {
      break;
    }
    projection.heads = use.getOwner()->getResult(0);
  }
  ArrayRef<int64_t> shape = getTensorType(projection.heads).getShape();
  bool isCut = shape.size() > 2 && ShapedType::isStaticShape(shape.take_back(2)) &&
               llvm::product_of(shape.take_back(2)) == columns;
  return isCut && llvm::all_of(projection.heads.getUsers(), llvm::IsaPred<TransposeOp>)
             ? std::optional(projection)
             : std::nullopt;
}

/// `siblings` are in the order of their block.
static void merge(ArrayRef<Projection> siblings) {
  MatMulOp first = siblings.front().product;
  Emitter emitter(first);
  SmallVector<Tensor> weights;
  SmallVector<Tensor> biases;
  // Constants may stand anywhere in the block.
  auto copy = [&](Value constant) {
    return emitter.constant(constant.getDefiningOp<ConstantOp>().getValue());
  };
  for (Projection sibling : siblings) {
    weights.push_back(copy(sibling.product.getRhs()));
    Size columns = weights.back().size(1);
    biases.push_back(sibling.bias ? copy(sibling.bias).reshape(columns)
                                  : weights.back().scalar(-0.0).broadcastTo(columns));
  }
  Tensor merged = matmul(emitter.wrap(first.getLhs()), concat(weights, 1)) + concat(biases, 0);

  Size firstHead = 0;
  for (const Projection &sibling : siblings) {
    Emitter atUse(sibling.heads.getDefiningOp());
    Shape shape = atUse.wrap(sibling.heads).shape();
    int64_t axis = std::ssize(shape) - 2;
    Size heads = std::exchange(shape[axis], floorDiv(merged.size(1), shape.back()));
    Value replaced = sibling.heads;
    replaced.replaceAllUsesWith(
        atUse.wrap(merged.getValue()).reshape(shape).slice(axis, firstHead, heads).getValue());
    firstHead = firstHead + heads;
  }
}

namespace {
struct MergeProductsPass : impl::MergeProductsPassBase<MergeProductsPass> {
  void runOnOperation() override {
    // By the block, the left operand and the size of a head.
    llvm::MapVector<std::tuple<Block *, Value, int64_t>, SmallVector<Projection>> families;
    getOperation().walk([&](MatMulOp product) {
      if (std::optional<Projection> projection = readProjection(product))
        families[{product->getBlock(), product.getLhs(), getTensorType(projection->heads).getShape().back()}]
            .push_back(*projection);
    });
    for (const auto &[_, siblings] : families)
      if (siblings.size() > 1)
        merge(siblings);
    eraseDeadOps(getOperation().front());
  }
};
} // namespace

} // namespace sluice
