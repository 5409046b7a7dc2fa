#include "compiler/backend/cuda/Passes.h"
#include "compiler/backend/cuda/specialize/Placement.h"
#include "compiler/prim/builder/Cleanup.h"
#include "dialects/common/Processes.h"
#include "dialects/common/Weights.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_PARTITIONPASS
#include "compiler/backend/cuda/Passes.h.inc"

static bool isIntegerInLoop(Value tensor) {
  RankedTensorType type = getTensorType(tensor);
  return isa<IntegerType>(type.getElementType()) && type.hasStaticShape() && type.getNumElements() == 1 &&
         tensor.getParentRegion()->getParentOfType<scf::WhileOp>();
}

namespace {
/// Makes the copies of tensors on the other device. Each stands right after its tensor, and so outside the
/// loops that only read it.
class Crossings {
public:
  explicit Crossings(bool runsOnce) : runsOnce(runsOnce) {}

  Value get(Value tensor, Operation *user) {
    // A variable's first value would otherwise stay among the GPU's weights.
    bool isFirstValue = runsOnce && isa<StoreOp>(user) && skipReshapes(tensor).getDefiningOp<ConstantOp>();
    if (isReproducible(tensor) && !isFirstValue)
      return reproduce(tensor);
    Value &copy = transfers[tensor];
    if (!copy)
      copy = transfer(tensor);
    return copy;
  }

private:
  static Value transfer(Value tensor) {
    ImplicitLocOpBuilder builder(tensor.getLoc(), tensor.getContext());
    builder.setInsertionPointAfterValue(tensor);
    RankedTensorType type = placeOn(isOnGpu(tensor) ? Device::Host : Device::Gpu, tensor.getType());
    if (isOnGpu(type) && isIntegerInLoop(tensor))
      return FromScalarsOp::create(builder, type, ExtractOp::create(builder, tensor, 0).getResult());
    return TransferOp::create(builder, type, tensor, findDynamicSizes(builder, tensor.getLoc(), tensor));
  }

  Value reproduce(Value tensor) {
    if (Value copy = reproductions.lookup(tensor))
      return copy;
    Operation *op = tensor.getDefiningOp();
    Value input = isa<BroadcastOp, ReshapeOp>(op) ? reproduce(op->getOperand(0)) : Value();
    OpBuilder builder(op->getBlock(), std::next(op->getIterator()));
    Operation *copy = builder.clone(*op);
    RankedTensorType type = placeOn(Device::Gpu, tensor.getType());
    copy->getResult(0).setType(type);
    if (input)
      copy->setOperand(0, input);
    if (auto constant = dyn_cast<ConstantOp>(copy))
      constant.setValueAttr(retype(constant.getValue(), type));
    return reproductions[tensor] = copy->getResult(0);
  }

  bool runsOnce;
  DenseMap<Value, Value> transfers;
  DenseMap<Value, Value> reproductions;
};
} // namespace

static void updateInterface(func::FuncOp function) {
  TypeRange inputs = function.front().getArgumentTypes();
  TypeRange outputs = function.front().getTerminator()->getOperandTypes();
  function.setType(FunctionType::get(function.getContext(), inputs, outputs));
  if (!isEntry(function))
    return;
  EntryInterface entry = getEntryInterface(function);
  for (auto [ports, types] : {std::pair(&entry.inputs, inputs), std::pair(&entry.outputs, outputs)})
    for (auto [port, type] : llvm::zip_equal(*ports, types))
      port.type = placeOn(isOnGpu(type) ? Device::Gpu : Device::Host, port.type);
  setEntryInterface(function, entry);
}

static void partition(func::FuncOp function, Placement &placement) {
  // All is decided before anything changes.
  SmallVector<Value> onGpu;
  SmallVector<std::pair<OpOperand *, Device>> reads;
  auto decide = [&](ValueRange values) {
    for (Value value : values)
      if (isTensor(value) && placement.getDevice(value) == Device::Gpu)
        onGpu.push_back(value);
  };
  function.walk([&](Operation *op) {
    decide(op->getResults());
    for (Region &region : op->getRegions())
      decide(region.getArguments());
    for (OpOperand &use : op->getOpOperands())
      if (std::optional<Device> device = placement.getDevice(use))
        reads.emplace_back(&use, *device);
  });

  for (Value tensor : onGpu)
    tensor.setType(placeOn(Device::Gpu, tensor.getType()));
  Crossings crossings(isInitializer(function));
  for (auto [use, device] : reads)
    if (getDevice(use->get()) != device)
      use->set(crossings.get(use->get(), use->getOwner()));
  updateInterface(function);
}

namespace {
struct PartitionPass : impl::PartitionPassBase<PartitionPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    Placement placement(module);
    for (VariableOp variable : module.getOps<VariableOp>())
      variable.setType(placeOn(placement.getDevice(variable), variable.getType()));
    for (func::FuncOp function : module.getOps<func::FuncOp>())
      if (!isKeptOnHost(function))
        partition(function, placement);
    module.walk([](Operation *op) { op->removeAttr(kOnHostAttribute); });
    for (func::FuncOp function : module.getOps<func::FuncOp>())
      eraseDeadOps(function.front());
  }
};
} // namespace

} // namespace sluice
