#include "compiler/interpret/Interpreter.h"

#include "compiler/interpret/Evaluate.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Sizes.h"
#include "runtime/core/Tensors.h"
#include "runtime/ops/Ops.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

/// The interpreter cannot recover from a failed allocation, so it does not try one this large.
static constexpr int64_t kMostTensorBytes = int64_t{1} << 35;

namespace {
/// Each `run` returns false once the call has failed.
class Interpreter {
public:
  Interpreter(func::FuncOp entry, sluice_context *context) : context(context) {
    for (VariableOp variable : entry->getParentOfType<ModuleOp>().getOps<VariableOp>())
      variables.try_emplace(variable.getName(), variables.size());
  }

  void bind(Value argument, const sluice_view &view) {
    tensors[argument] = HostTensor::copyOf(getTensorType(argument).getElementType(),
                                           ArrayRef(view.shape, view.rank), view.data);
  }

  bool run(Block &block) {
    return llvm::all_of(block, [&](Operation &op) {
      return llvm::TypeSwitch<Operation *, bool>(&op)
          .Case<DimOp, ExtractOp, CheckOp, prim::CallOp, LoadOp, StoreOp, FusionOp, YieldOp, func::ReturnOp>(
              [&](auto typed) { return run(typed); })
          .Default([&](Operation *) {
            return op.hasTrait<SizedResult>() ? runPrimitive(&op) : runArithmetic(&op);
          });
    });
  }

private:
  bool fail(sluice_status status, const std::string &message, ArrayRef<int64_t> values = {}) {
    sluice_rt_fail(context, status, message.c_str(), values.data());
    return false;
  }

  SmallVector<HostTensor> getTensors(ValueRange values) const {
    return llvm::map_to_vector(values, [&](Value value) { return tensors.at(value); });
  }

  FailureOr<SmallVector<int64_t>> getShape(Value tensor, ValueRange sizes) {
    RankedTensorType type = getTensorType(tensor);
    SmallVector<int64_t> shape = resolveShape(type, sizes, [&](Value size) { return scalars.at(size); });
    int64_t count = runtime::countBytes(SLUICE_UINT8, shape.data(), static_cast<int32_t>(shape.size()));
    if (count * getElementBytes(type.getElementType()) <= kMostTensorBytes)
      return shape;
    fail(SLUICE_RESOURCE_EXHAUSTED, "a tensor is too large for the interpreter");
    return failure();
  }

  bool runPrimitive(Operation *op) {
    Value result = op->getResult(0);
    if (failed(getShape(result, getDynamicSizes(result))))
      return false;
    tensors[result] =
        evaluate(op, getTensors(getTensorOperands(op)), [&](Value size) { return scalars.at(size); });
    return true;
  }

  /// `arith` already says what its ops mean, in their folders.
  bool runArithmetic(Operation *op) {
    SmallVector<Attribute> operands;
    for (Value operand : op->getOperands())
      operands.push_back(IntegerAttr::get(operand.getType(), scalars.at(operand)));
    // Folding may reorder the operands of an op, so it gets a copy.
    OwningOpRef<Operation *> copy = op->clone();
    SmallVector<OpFoldResult> folded;
    if (failed(copy.get()->fold(operands, folded)) || folded.size() != 1)
      return fail(SLUICE_INTERNAL, "the interpreter cannot run " + op->getName().getStringRef().str());
    auto same = dyn_cast<Value>(folded[0]);
    int64_t value = same ? scalars.at(same) : cast<IntegerAttr>(cast<Attribute>(folded[0])).getInt();
    scalars[op->getResult(0)] = value;
    return true;
  }

  bool run(DimOp op) {
    scalars[op] = tensors.at(op.getInput()).getShape()[op.getAxis()];
    return true;
  }

  bool run(ExtractOp op) {
    scalars[op] = tensors.at(op.getInput()).getInteger(op.getPositionAttr().getInt());
    return true;
  }

  bool run(CheckOp op) {
    auto values = llvm::map_to_vector(op.getValues(), [&](Value value) { return scalars.at(value); });
    return scalars.at(op.getCondition()) != 0 ||
           fail(static_cast<sluice_status>(op.getStatus()), op.getMessage().str(), values);
  }

  static SmallVector<sluice_view> getViews(ArrayRef<HostTensor> list) {
    return llvm::map_to_vector(list, [](const HostTensor &tensor) {
      return sluice_view{tensor.getData(), tensor.getShape().data(),
                         static_cast<int32_t>(tensor.getShape().size()), tensor.getDType()};
    });
  }

  bool run(prim::CallOp op) {
    sluice_op_function *function = runtime::findOp(op.getCallee());
    if (!function)
      return fail(SLUICE_INTERNAL, "the runtime has no op " + op.getCallee().str());
    // Copies are aligned, which a constant in a mapped file need not be.
    SmallVector<HostTensor> inputs = getTensors(op.getInputs());
    for (HostTensor &input : inputs)
      input = HostTensor::copyOf(input.getElement(), input.getShape(), input.getData());
    ValueRange sizes = op.getSizes();
    for (Value output : op.getOutputs()) {
      FailureOr<SmallVector<int64_t>> shape = getShape(output, sizes);
      if (failed(shape))
        return false;
      tensors[output] = HostTensor(getTensorType(output).getElementType(), *shape);
      sizes = sizes.drop_front(getTensorType(output).getNumDynamicDims());
    }
    return function(context, getViews(inputs).data(), getViews(getTensors(op.getOutputs())).data());
  }

  bool run(LoadOp op) {
    SmallVector<int64_t> shape(op.getType().getRank());
    void *buffer = sluice_rt_load(context, variables.at(op.getVariable()), shape.data());
    if (!buffer)
      return false;
    tensors[op] = HostTensor::copyOf(op.getType().getElementType(), shape, buffer);
    sluice_rt_release(context, buffer);
    return true;
  }

  bool run(StoreOp op) {
    const HostTensor &value = tensors.at(op.getValue());
    void *buffer = sluice_rt_allocate(context, value.getCount() * value.getWidth());
    if (!copyOut(value, buffer))
      return false;
    sluice_rt_store(context, variables.at(op.getVariable()), buffer, value.getShape().data());
    sluice_rt_release(context, buffer);
    return true;
  }

  bool run(FusionOp op) { return run(*op.getBody()); }

  bool run(YieldOp op) {
    tensors[op->getParentOp()->getResult(0)] = HostTensor(tensors.at(op.getValue()));
    return true;
  }

  bool run(func::ReturnOp op) {
    int64_t index = 0;
    return llvm::all_of(getTensors(op.getOperands()), [&](const HostTensor &result) {
      return copyOut(result, sluice_rt_output(context, index++, result.getShape().data()));
    });
  }

  static bool copyOut(const HostTensor &tensor, void *memory) {
    if (memory)
      std::memcpy(memory, tensor.getData(), tensor.getCount() * tensor.getWidth());
    return memory != nullptr;
  }

  sluice_context *context;
  llvm::StringMap<int64_t> variables;
  DenseMap<Value, HostTensor> tensors;
  DenseMap<Value, int64_t> scalars;
};
} // namespace

void interpretEntry(func::FuncOp entry, sluice_context *context, const sluice_view *inputs) {
  Interpreter interpreter(entry, context);
  for (BlockArgument argument : entry.getArguments())
    interpreter.bind(argument, inputs[argument.getArgNumber()]);
  interpreter.run(entry.front());
}

} // namespace sluice
