#include "compiler/backend/Specializing.h"
#include "compiler/backend/cpu/Passes.h"
#include "compiler/prim/builder/Cleanup.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_GROWINPLACEPASS
#include "compiler/backend/cpu/Passes.h.inc"

/// Shorter pieces would be read slowly once they lie far apart.
static constexpr int64_t kLeastPieceBytes = 64;

static bool keepsShape(ReshapeOp op) {
  Value input = op.getInput();
  if (input.getType() != op.getType())
    return false;
  auto isOwnSize = [&](Value size, int64_t axis) {
    auto dim = size.getDefiningOp<DimOp>();
    return hasExtents(input) ? size == getExtents(input)[axis].value
                             : dim && dim.getInput() == input && std::cmp_equal(dim.getAxis(), axis);
  };
  return op.getType().getNumDynamicDims() == 1 ||
         llvm::all_of(llvm::enumerate(getExtents(op)), [&](auto axis) {
           return !axis.value().value || isOwnSize(axis.value().value, static_cast<int64_t>(axis.index()));
         });
}

/// Looks through the reshapes that only list a tensor's sizes.
static Value skipSizings(Value tensor) {
  auto reshape = tensor.getDefiningOp<ReshapeOp>();
  return reshape && keepsShape(reshape) ? skipSizings(reshape.getInput()) : tensor;
}

/// The concat that gives a loop's variable its next value by adding to it along an inner axis.
static ConcatOp findGrowth(scf::WhileOp loop, size_t index) {
  if (index >= loop.getNumResults() ||
      skipSizings(loop.getConditionOp().getArgs()[index]) != loop.getBeforeArguments()[index])
    return nullptr;
  auto concat = skipSizings(loop.getYieldOp().getOperand(index)).getDefiningOp<ConcatOp>();
  if (!concat || concat->getParentOp() != loop ||
      skipSizings(concat.getInputs().front()) != loop.getAfterArguments()[index])
    return nullptr;
  ArrayRef<int64_t> piece = concat.getType().getShape().drop_front(concat.getAxis() + 1);
  bool hasLongPieces =
      !ShapedType::isDynamicShape(piece) &&
      llvm::product_of(piece) * getElementBytes(concat.getType().getElementType()) >= kLeastPieceBytes;
  return !concat.isLeading() && hasLongPieces ? concat : nullptr;
}

/// Gives a value of the loop the `turned` type, and its users a transpose of it. Returns it with its sizes.
static Tensor turnValue(Value value, RankedTensorType turned, int64_t axis, Emitter &emitter) {
  RankedTensorType plain = getTensorType(value);
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(value.getUses()));
  value.setType(turned);
  Tensor sized = emitter.wrap(value);
  Tensor back = sized.moveAxis(0, axis);
  for (OpOperand *use : uses) {
    if (auto size = dyn_cast<DimOp>(use->getOwner()))
      size.getResult().replaceAllUsesWith(emitter.sizes.materialize(back.size(size.getAxisAttr().getInt())));
    else
      use->set(back.castTo(plain));
  }
  return sized;
}

static void turnVariable(scf::WhileOp loop, size_t index, ConcatOp concat) {
  auto axis = static_cast<int64_t>(concat.getAxis());
  SmallVector<int64_t> shape(concat.getType().getShape());
  std::rotate(shape.begin(), shape.begin() + axis, shape.begin() + axis + 1);
  RankedTensorType turned = concat.getType().clone(shape);

  Emitter before(loop);
  OpOperand &initial = loop.getInitsMutable()[index];
  initial.set(before.wrap(initial.get()).moveAxis(axis, 0).castTo(turned));
  Emitter after(loop->getNextNode());
  turnValue(loop.getResult(index), turned, axis, after);
  Emitter test(&loop.getBeforeBody()->front());
  loop.getConditionOp().getArgsMutable()[index].set(
      turnValue(loop.getBeforeArguments()[index], turned, axis, test).getValue());
  Emitter body(&loop.getAfterBody()->front());
  SmallVector<Value> inputs = {turnValue(loop.getAfterArguments()[index], turned, axis, body).getValue()};

  Emitter emitter(concat);
  for (Value added : concat.getInputs().drop_front())
    inputs.push_back(emitter.wrap(added).moveAxis(axis, 0).getValue());
  Shape sizes = emitter.wrap(concat).shape();
  std::rotate(sizes.begin(), sizes.begin() + axis, sizes.begin() + axis + 1);
  Tensor grown = emitter.create<ConcatOp>(turned.getElementType(), sizes, inputs, 0);
  concat.replaceAllUsesWith(grown.moveAxis(0, axis).castTo(concat.getType()));
  loop.getYieldOp().setOperand(index, grown.castTo(turned));
}

namespace {
struct GrowInPlacePass : impl::GrowInPlacePassBase<GrowInPlacePass> {
  void runOnOperation() override {
    if (getTarget(getOperation()).hasGpu())
      return;
    getOperation().walk([](scf::WhileOp loop) {
      for (size_t index = 0; index < loop.getInits().size(); ++index)
        if (ConcatOp concat = findGrowth(loop, index))
          turnVariable(loop, index, concat);
    });
    eraseDeadOps(getOperation().front());
  }
};
} // namespace

} // namespace sluice
