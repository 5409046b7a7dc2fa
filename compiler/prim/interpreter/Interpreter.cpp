#include "compiler/prim/interpreter/Interpreter.h"

#include "compiler/prim/interpreter/Evaluate.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Sizes.h"
#include "runtime/base/Tensors.h"
#include "runtime/ops/Ops.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

/// The interpreter cannot recover from a failed allocation, so it does not try one this large.
static constexpr int64_t kMostTensorBytes = int64_t{1} << 35;

namespace {
/// What a value holds: one of these, by its type.
struct Content {
  HostTensor tensor;
  int64_t scalar = 0;
  /// One reference to a counted buffer.
  std::shared_ptr<void> list;
  bool isUndefined = false;
};

using Shape = SmallVector<int64_t>;

/// Each `run` returns false once the call has failed.
class Interpreter {
public:
  Interpreter(func::FuncOp entry, sluice_context *context) : context(context) {
    for (VariableOp variable : entry->getParentOfType<ModuleOp>().getOps<VariableOp>())
      variables.try_emplace(variable.getName(), variables.size());
  }

  void bind(Value value, const sluice_view &view) {
    values[value].tensor =
        HostTensor::copyOf(getTensorType(value).getElementType(), ArrayRef(view.shape, view.rank), view.data);
  }

  bool run(Block &block) {
    return llvm::all_of(block.without_terminator(), [&](Operation &op) {
      return llvm::TypeSwitch<Operation *, bool>(&op)
          .Case<DimOp, ExtractOp, UndefinedOp, CheckOp, prim::CallOp, HasValueOp, LoadOp, StoreOp, FusionOp,
                scf::IfOp, scf::WhileOp>([&](auto typed) { return run(typed); })
          .Default([&](Operation *) {
            return op.hasTrait<SizedResult>() ? runPrimitive(&op) : runArithmetic(&op);
          });
    });
  }

  bool writeOutputs(ValueRange results) {
    int64_t index = 0;
    return llvm::all_of(getTensors(results), [&](const HostTensor &result) {
      return copyOut(result, sluice_rt_output(context, index++, result.getShape().data()));
    });
  }

private:
  bool fail(sluice_status status, const std::string &message, ArrayRef<int64_t> shown = {}) {
    sluice_rt_fail(context, status, message.c_str(), shown.data());
    return false;
  }

  int64_t getScalar(Value value) const { return values.at(value).scalar; }

  SmallVector<HostTensor> getTensors(ValueRange list) const {
    return llvm::map_to_vector(list, [&](Value value) { return values.at(value).tensor; });
  }

  void assign(ValueRange targets, ValueRange sources) {
    auto contents = llvm::map_to_vector<1>(sources, [&](Value source) { return values.at(source); });
    for (auto [target, content] : llvm::zip_equal(targets, contents))
      values[target] = content;
  }

  FailureOr<Shape> getShape(Value tensor, ValueRange sizes) {
    RankedTensorType type = getTensorType(tensor);
    Shape shape = resolveShape(type, sizes, [&](Value size) { return getScalar(size); });
    int64_t count = runtime::countBytes(SLUICE_UINT8, shape.data(), static_cast<int32_t>(shape.size()));
    if (count * getElementBytes(type.getElementType()) <= kMostTensorBytes)
      return shape;
    fail(SLUICE_RESOURCE_EXHAUSTED, "a tensor is too large for the interpreter");
    return failure();
  }

  bool runPrimitive(Operation *op) {
    Value result = op->getResult(0);
    FailureOr<Shape> shape = getShape(result, getDynamicSizes(result));
    if (failed(shape))
      return false;
    // A result of a branch gets its sizes also on the path where it does not exist.
    if (isa<ReshapeOp>(op) && values.at(op->getOperand(0)).isUndefined) {
      values[result] = {.tensor = HostTensor(getTensorType(result).getElementType(), *shape),
                        .isUndefined = true};
      return true;
    }
    HostTensor tensor =
        evaluate(op, getTensors(getTensorOperands(op)), [&](Value size) { return getScalar(size); });
    values[result] = {.tensor = tensor};
    return true;
  }

  bool setScalar(Value result, int64_t scalar) {
    values[result].scalar = scalar;
    return true;
  }

  /// `arith` already says what its ops mean, in their folders.
  bool runArithmetic(Operation *op) {
    std::string refusal = "the interpreter cannot run " + op->getName().getStringRef().str();
    if (!isa<arith::ArithDialect>(op->getDialect()))
      return fail(SLUICE_INTERNAL, refusal);
    SmallVector<Attribute> operands;
    for (Value operand : op->getOperands())
      operands.push_back(IntegerAttr::get(operand.getType(), getScalar(operand)));
    // Folding may reorder the operands of an op, so it gets a copy.
    OwningOpRef<Operation *> copy = op->clone();
    SmallVector<OpFoldResult> folded;
    if (failed(copy.get()->fold(operands, folded)) || folded.size() != 1)
      return fail(SLUICE_INTERNAL, refusal);
    auto same = dyn_cast<Value>(folded[0]);
    return setScalar(op->getResult(0),
                     same ? getScalar(same) : cast<IntegerAttr>(cast<Attribute>(folded[0])).getInt());
  }

  bool run(DimOp op) { return setScalar(op, values.at(op.getInput()).tensor.getShape()[op.getAxis()]); }

  bool run(ExtractOp op) {
    return setScalar(op, values.at(op.getInput()).tensor.getInteger(op.getPositionAttr().getInt()));
  }

  bool run(UndefinedOp op) {
    Shape shape(getTensorType(op).getShape());
    std::ranges::replace(shape, ShapedType::kDynamic, 0);
    values[op] = {.tensor = isList(op) ? HostTensor() : HostTensor(getTensorType(op).getElementType(), shape),
                  .isUndefined = true};
    return true;
  }

  bool run(CheckOp op) {
    auto shown = llvm::map_to_vector(op.getValues(), [&](Value value) { return getScalar(value); });
    return getScalar(op.getCondition()) != 0 ||
           fail(static_cast<sluice_status>(op.getStatus()), op.getMessage().str(), shown);
  }

  static sluice_view makeView(Value tensor, void *data, ArrayRef<int64_t> shape) {
    return {data, shape.data(), static_cast<int32_t>(shape.size()),
            getRuntimeDType(getTensorType(tensor).getElementType())};
  }

  /// A new reference that the call holds. Null if memory ran out.
  void *toCountedBuffer(Value value) {
    const Content &content = values.at(value);
    if (isList(value))
      return sluice_rt_retain(context, content.list.get());
    void *buffer = sluice_rt_allocate(context, content.tensor.getCount() * content.tensor.getWidth());
    copyOut(content.tensor, buffer);
    return buffer;
  }

  void takeCountedBuffer(Value value, const sluice_view &view) {
    std::shared_ptr<void> reference(view.data,
                                    [call = context](void *buffer) { sluice_rt_release(call, buffer); });
    if (isList(value))
      values[value].list = reference;
    else
      bind(value, view);
  }

  bool prepareOutputs(prim::CallOp op, MutableArrayRef<Shape> shapes, SmallVector<sluice_view> &views) {
    ValueRange sizes = op.getSizes();
    for (auto [output, shape] : llvm::zip_equal(op.getOutputs(), shapes)) {
      RankedTensorType type = getTensorType(output);
      if (op.getAllocates()) {
        shape.assign(type.getShape().begin(), type.getShape().end());
        std::ranges::replace(shape, ShapedType::kDynamic, SLUICE_DYNAMIC);
        views.push_back(makeView(output, nullptr, shape));
        continue;
      }
      FailureOr<Shape> resolved = getShape(output, sizes);
      if (failed(resolved))
        return false;
      sizes = sizes.drop_front(type.getNumDynamicDims());
      shape = *resolved;
      views.push_back(makeView(output, sluice_rt_allocate(context, countBytes(type, shape)), shape));
      if (!views.back().data)
        return false;
    }
    return true;
  }

  static int64_t countBytes(RankedTensorType type, ArrayRef<int64_t> shape) {
    return llvm::product_of(shape) * getElementBytes(type.getElementType());
  }

  bool run(prim::CallOp op) {
    sluice_op_function *function = runtime::findOp(op.getCallee());
    if (!function)
      return fail(SLUICE_INTERNAL, "the runtime has no op " + op.getCallee().str());
    SmallVector<sluice_view> inputs;
    for (Value input : op.getInputs())
      inputs.push_back(makeView(input, toCountedBuffer(input), values.at(input).tensor.getShape()));
    SmallVector<Shape> shapes(op.getOutputs().size());
    SmallVector<sluice_view> outputs;
    if (!llvm::all_of(inputs, std::mem_fn(&sluice_view::data)) || !prepareOutputs(op, shapes, outputs))
      return false;
    std::string subject = op.getSubject().str();
    sluice_call call = {context,         inputs.data(),      outputs.data(),
                        subject.c_str(), std::ssize(inputs), std::ssize(outputs)};
    if (!function(&call))
      return false;
    for (auto [index, input] : llvm::enumerate(inputs))
      if (!llvm::is_contained(op.getOwned(), static_cast<int64_t>(index)))
        sluice_rt_release(context, input.data);
    for (auto [output, view] : llvm::zip_equal(op.getOutputs(), outputs))
      takeCountedBuffer(output, view);
    return true;
  }

  bool run(HasValueOp op) {
    return setScalar(op, sluice_rt_has_value(context, variables.at(op.getVariable())));
  }

  bool run(LoadOp op) {
    Shape shape(op.getType().getRank());
    void *buffer = sluice_rt_load(context, variables.at(op.getVariable()), shape.data());
    if (buffer)
      takeCountedBuffer(op, makeView(op, buffer, shape));
    return buffer != nullptr;
  }

  bool run(StoreOp op) {
    void *buffer = toCountedBuffer(op.getValue());
    if (!buffer || !sluice_rt_store(context, variables.at(op.getVariable()), buffer,
                                    values.at(op.getValue()).tensor.getShape().data()))
      return false;
    sluice_rt_release(context, buffer);
    return true;
  }

  /// Runs a region, and gives the operands of its terminator to `targets`.
  bool runInto(Region &region, ValueRange targets) {
    if (region.empty())
      return true;
    if (!run(region.front()))
      return false;
    assign(targets, region.front().back().getOperands().take_back(targets.size()));
    return true;
  }

  bool run(FusionOp op) { return runInto(op.getRegion(), op->getResults()); }

  bool run(scf::IfOp op) {
    return runInto(getScalar(op.getCondition()) != 0 ? op.getThenRegion() : op.getElseRegion(),
                   op.getResults());
  }

  bool run(scf::WhileOp op) {
    assign(op.getBeforeArguments(), op.getInits());
    while (runInto(op.getBefore(), op.getAfterArguments())) {
      if (getScalar(op.getConditionOp().getCondition()) == 0) {
        assign(op.getResults(), op.getAfterArguments());
        return true;
      }
      if (!runInto(op.getAfter(), op.getBeforeArguments()) || !sluice_rt_poll(context))
        break;
    }
    return false;
  }

  static bool copyOut(const HostTensor &tensor, void *memory) {
    if (memory)
      std::memcpy(memory, tensor.getData(), tensor.getCount() * tensor.getWidth());
    return memory != nullptr;
  }

  sluice_context *context;
  llvm::StringMap<int64_t> variables;
  DenseMap<Value, Content> values;
};
} // namespace

void interpretEntry(func::FuncOp entry, sluice_context *context, const sluice_view *inputs) {
  Interpreter interpreter(entry, context);
  for (BlockArgument argument : entry.getArguments())
    interpreter.bind(argument, inputs[argument.getArgNumber()]);
  if (interpreter.run(entry.front()))
    interpreter.writeOutputs(entry.front().back().getOperands());
}

} // namespace sluice
