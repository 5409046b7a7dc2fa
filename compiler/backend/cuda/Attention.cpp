#include "compiler/backend/cuda/Attention.h"

#include "dialects/prim/Algorithms.h"
#include "dialects/prim/Softmax.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cuda {

static constexpr size_t kMostScoringSteps = 12;
/// A softmax has about a dozen.
static constexpr size_t kMostAttentionOps = kMostScoringSteps + 24;

static bool haveSameMatrices(Value a, Value b) {
  return hasExtents(a) && hasExtents(b) && getTensorType(a).getRank() >= 2 &&
         ArrayRef(getExtents(a)).take_back(2) == ArrayRef(getExtents(b)).take_back(2);
}

static bool fitsHead(int64_t size) { return size > 0 && size <= kLargestHead; }

static bool findScoring(Attention &attention, Value tensor) {
  if (!haveSameMatrices(tensor, attention.mixing.getLhs()))
    return false;
  attention.scoring = tensor.getDefiningOp<MatMulOp>();
  if (attention.scoring)
    return true;
  Operation *op = tensor.getDefiningOp();
  if (!isa_and_nonnull<MapOp, ReshapeOp>(op) || attention.steps.size() == kMostScoringSteps)
    return false;
  for (OpOperand &operand : op->getOpOperands()) {
    attention.steps.insert(attention.steps.begin(), &operand);
    if (isTensor(operand.get()) && operand.get().hasOneUse() && findScoring(attention, operand.get()))
      return true;
    attention.steps.erase(attention.steps.begin());
  }
  return false;
}

/// Empty if any of them is read by something else.
static SmallVector<Operation *> listOpsBetween(MatMulOp scoring, MatMulOp mixing) {
  llvm::SetVector<Operation *> found;
  found.insert(scoring);
  for (size_t next = 0; next < found.size(); ++next) {
    Operation *op = found[next];
    if (op == mixing)
      continue;
    if (!op->hasTrait<SizedResult>() || op->getBlock() != mixing->getBlock() ||
        !op->isBeforeInBlock(mixing) || op == mixing.getRhs().getDefiningOp() ||
        found.size() > kMostAttentionOps)
      return {};
    found.insert_range(op->getUsers());
  }
  SmallVector<Operation *> ops = found.takeVector();
  llvm::sort(ops, std::mem_fn(&Operation::isBeforeInBlock));
  return ops;
}

std::optional<Attention> Attention::find(MatMulOp mixing) {
  Value weights = mixing.getLhs();
  for (Operation *op = weights.getDefiningOp();
       isa_and_nonnull<ReshapeOp>(op) || widensHalves(op) || roundsToHalves(op); op = weights.getDefiningOp())
    weights = op->getOperand(0);
  Attention attention{.mixing = mixing, .logits = findLogits(weights)};
  if (!attention.logits || !getElement(attention.logits).isF32() || !findScoring(attention, attention.logits))
    return std::nullopt;
  auto isOfFloats = [](MatMulOp product) {
    return isa<FloatType>(product.getTypes().left) && !product.getTypes().left.isF64();
  };
  attention.ops = listOpsBetween(attention.scoring, mixing);
  bool fits = isOfFloats(attention.scoring) && isOfFloats(mixing) && !attention.ops.empty() &&
              fitsHead(attention.scoring.getLhs().getType().getShape().back()) &&
              fitsHead(mixing.getType().getShape().back());
  return fits ? std::optional(attention) : std::nullopt;
}

} // namespace sluice::cuda
