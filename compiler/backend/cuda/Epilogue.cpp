#include "compiler/backend/cuda/Epilogue.h"

#include "compiler/backend/cuda/CudnnGraph.h"
#include "compiler/prim/builder/Rewriting.h"
#include "dialects/prim/Algorithms.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cuda {

/// Each takes up to three steps of a graph. The contraction, the addend and the bias take three more.
static constexpr size_t kMostActivationOps = (SLUICE_MOST_GRAPH_STEPS - 3) / 3;

Value findChannelVector(Value tensor, int64_t channels) {
  auto broadcast = skipReshapes(tensor).getDefiningOp<BroadcastOp>();
  if (!broadcast || !broadcast.getStretch().empty() || broadcast.getAxes().empty())
    return {};
  RankedTensorType vector = broadcast.getInput().getType();
  bool fits = vector.hasStaticShape() && vector.getNumElements() == channels &&
              broadcast.getAxes().front() + vector.getRank() == broadcast.getType().getRank();
  return fits ? broadcast.getInput() : Value();
}

bool isMaximumWithZero(Operation *op) {
  auto map = dyn_cast<MapOp>(op);
  return map && map.getFunction() == Function::Max &&
         llvm::any_of(map.getInputs(), [](Value input) { return getSplatReal(input) == 0.0; });
}

/// The tensor of `element` that has the same numbers in the same order, if there is one.
static Value findStored(Value tensor, Type element) {
  tensor = skipReshapes(tensor);
  if (getElement(tensor) == element)
    return tensor;
  return widensHalves(tensor.getDefiningOp()) ? findStored(tensor.getDefiningOp()->getOperand(0), element)
                                              : Value();
}

static bool keepsNumbers(Operation *op, Type element) {
  return isa<ReshapeOp>(op) || (widensHalves(op) && getElement(op->getOperand(0)) == element) ||
         (roundsToHalves(op) && getElement(op->getResult(0)) == element);
}

Value Epilogue::findSource(Value tensor) const {
  Type element = getElement(contraction->getResult(0));
  while (llvm::is_contained(ops, tensor.getDefiningOp()) && keepsNumbers(tensor.getDefiningOp(), element))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor == sums || llvm::is_contained(activation, tensor.getDefiningOp<MapOp>()) ? tensor : Value();
}

bool Epilogue::isRelu() const { return activation.size() == 1 && isMaximumWithZero(activation.front()); }

static bool addTerm(Epilogue &epilogue, Value term) {
  RankedTensorType type = getTensorType(epilogue.contraction->getResult(0));
  Value vector = findChannelVector(term, type.getShape().back());
  Value stored = findStored(vector ? vector : term, type.getElementType());
  Value &place = vector ? epilogue.bias : epilogue.addend;
  if (place || !stored || stored.getDefiningOp<View>())
    return false;
  place = stored;
  return true;
}

static bool append(Epilogue &epilogue, Operation *op) {
  if (keepsNumbers(op, getElement(epilogue.contraction->getResult(0))))
    return true;
  auto map = dyn_cast<MapOp>(op);
  if (!map || (!findGraphFunction(map.getFunction()) && map.getFunction() != Function::Erfc))
    return false;
  auto others =
      llvm::filter_to_vector(map.getInputs(), [&](Value input) { return !epilogue.findSource(input); });
  if (llvm::all_of(others, [](Value other) { return getSplatSource(other); })) {
    epilogue.activation.push_back(map);
    return epilogue.activation.size() <= kMostActivationOps;
  }
  if (map.getFunction() != Function::Add || others.size() != 1 || !epilogue.activation.empty() ||
      !addTerm(epilogue, others.front()))
    return false;
  epilogue.sums = map;
  return true;
}

std::vector<Epilogue> Epilogue::findAll(Operation *contraction) {
  Value start = contraction->getResult(0);
  Epilogue epilogue{.contraction = contraction, .result = start, .sums = start};
  std::vector<Epilogue> found;
  SmallVector<Operation *> waiting(start.getUsers());
  auto isElsewhere = [&](Operation *user) { return user->getBlock() != contraction->getBlock(); };
  while (!waiting.empty() && llvm::none_of(waiting, isElsewhere)) {
    Operation *next = *llvm::min_element(waiting, std::mem_fn(&Operation::isBeforeInBlock));
    if (!append(epilogue, next))
      break;
    epilogue.ops.push_back(next);
    epilogue.result = next->getResult(0);
    llvm::erase(waiting, next);
    if (waiting.empty() && !isa<ReshapeOp>(next) && getElement(epilogue.result) == getElement(start))
      found.push_back(epilogue);
    llvm::append_range(waiting, next->getUsers());
  }
  return found;
}

} // namespace sluice::cuda
