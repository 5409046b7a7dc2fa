#include "compiler/cpu/Entries.h"

#include "compiler/cpu/Functions.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Weights.h"
#include "dialects/exec/ExecOps.h"
#include "sluice_rt.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace sluice::cpu {

/// LLVM's time grows faster than a function's length, so a long entry is cut into parts of this many ops.
static constexpr int64_t kOpsInPart = 300;

/// A view as three words.
static constexpr int64_t kViewWords = 3;
static_assert(sizeof(sluice_view) == 8 * kViewWords && offsetof(sluice_view, shape) == 8 &&
              offsetof(sluice_view, rank) == 16 && offsetof(sluice_view, dtype) == 20);

Program::Program(ModuleOp module) : data{.variables = prim::getVariables(module)} {
  for (prim::VariableOp variable : module.getOps<prim::VariableOp>())
    variables.try_emplace(variable.getName(), variables.size());
}

int64_t Program::placeWeights(ElementsAttr value) {
  ConstantBytes content = getBytes(value);
  uint64_t hash = llvm::xxh3_64bits(StringRef(content.bytes.data(), content.bytes.size()));
  for (const auto &[_, placed] : llvm::make_range(weightsByHash.equal_range(hash)))
    if (placed.value.getType() == value.getType() && getBytes(placed.value).bytes == content.bytes)
      return placed.offset;
  int64_t offset = llvm::alignTo(weightBytes, kWeightsAlignment);
  weightBytes = offset + value.getNumElements() * getElementBytes(value.getElementType());
  weightsByHash.emplace(hash, Placed{value, offset});
  data.weights.push_back(value);
  return offset;
}

namespace {

/// The values that one part of an entry leaves for later ones, each with its word in a frame on the stack.
using FrameSlots = DenseMap<Value, int64_t>;

/// Writes `bool part(context, inputs, frame)`, which returns false once the call has failed.
class PartEmitter {
public:
  PartEmitter(LLVM::LLVMFuncOp function, Program &program, Symbols &symbols, const FrameSlots &slots)
      : function(function), code(function, symbols), program(program), slots(slots),
        context(function.getArgument(0)), pointer(code.getPointerType()), word(code.getI64Type()) {}

  void emit(ArrayRef<Operation *> ops) {
    for (Operation *op : ops) {
      code.setLoc(op->getLoc());
      llvm::TypeSwitch<Operation *>(op)
          .Case<exec::InputOp, exec::OutputOp, exec::WeightsOp, exec::BytesOp, exec::ArenaOp, exec::ViewOp,
                exec::AllocateOp, exec::ReleaseOp, exec::LaunchOp, exec::CallOp, exec::ReadOp, exec::LoadOp,
                exec::StoreOp, prim::CheckOp>([&](auto typed) { convert(typed); })
          .Default([&](Operation *) {
            getAll(op->getOperands());
            code.clone(*op, values);
          });
      for (Value result : op->getResults())
        if (slots.contains(result))
          code.store(values.lookup(result), getSlot(result));
    }
    leave(true);
  }

private:
  Value getSlot(Value value) { return code.advance(function.getArgument(2), word, slots.at(value)); }

  Value get(Value value) {
    if (!values.contains(value))
      values.map(value, code.load(isa<exec::BufferType>(value.getType()) ? pointer : value.getType(),
                                  getSlot(value)));
    return values.lookup(value);
  }

  Values getAll(ValueRange list) {
    return llvm::to_vector_of<Value>(llvm::map_range(list, [&](Value value) { return get(value); }));
  }

  void leave(bool succeeded) {
    LLVM::ReturnOp::create(code, arith::ConstantOp::create(code, code.getBoolAttr(succeeded)));
  }

  void continueIf(Value condition, llvm::function_ref<void()> onFailure = {}) {
    Block *failure = function.addBlock();
    Block *rest = function.addBlock();
    LLVM::CondBrOp::create(code, condition, rest, ValueRange(), failure, ValueRange(),
                           std::pair<uint32_t, uint32_t>(1 << 20, 1));
    code.setInsertionPointToEnd(failure);
    if (onFailure)
      onFailure();
    leave(false);
    code.setInsertionPointToEnd(rest);
  }

  /// Calls a function of the runtime that gives memory or fails.
  void acquire(Value buffer, StringRef name, Values arguments) {
    arguments.insert(arguments.begin(), context);
    Value memory = code.call(name, pointer, arguments);
    continueIf(
        LLVM::ICmpOp::create(code, LLVM::ICmpPredicate::ne, memory, LLVM::ZeroOp::create(code, pointer)));
    values.map(buffer, memory);
  }

  /// Takes the dynamic sizes from the front of `sizes`.
  Values getShape(RankedTensorType type, ValueRange &sizes) {
    Values shape;
    for (int64_t size : type.getShape()) {
      shape.push_back(ShapedType::isDynamic(size) ? get(sizes.front()) : code.toValue(size));
      sizes = sizes.drop_front(ShapedType::isDynamic(size) ? 1 : 0);
    }
    return shape;
  }

  Value makeShape(auto op) {
    ValueRange sizes = op.getSizes();
    return code.makeArray(getShape(op.getTensorType(), sizes));
  }

  void readShape(auto op, Value shape) {
    RankedTensorType type = op.getTensorType();
    for (int64_t axis = 0; axis < type.getRank(); ++axis)
      if (type.isDynamicDim(axis))
        values.map(op.getSizes()[type.getDynamicDimIndex(axis)],
                   code.load(word, code.advance(shape, word, axis)));
  }

  void convert(exec::InputOp op) {
    Value view = code.advance(function.getArgument(1), word, op.getIndexAttr().getInt() * kViewWords);
    values.map(op.getBuffer(), code.load(pointer, view));
    readShape(op, code.load(pointer, code.advance(view, word, 1)));
  }

  void convert(exec::OutputOp op) {
    acquire(op.getBuffer(), "sluice_rt_output", {code.toValue(op.getIndexAttr().getInt()), makeShape(op)});
  }

  /// An offset of more than 2 GB does not fit in an instruction, so LLVM must not fold it into the symbol.
  void convert(exec::WeightsOp op) {
    if (!weights)
      weights = LLVM::InlineAsmOp::create(
                    code, pointer, LLVM::AddressOfOp::create(code, code.symbols.getWeights()).getResult(), "",
                    "=r,0", /*has_side_effects=*/false, /*is_align_stack=*/false, LLVM::TailCallKind::None,
                    nullptr, nullptr)
                    .getResult(0);
    values.map(op.getBuffer(), code.advance(weights, code.getI8Type(), program.placeWeights(op.getValue())));
  }

  void convert(exec::BytesOp op) {
    ValueRange sizes = op.getSizes();
    Value limit = code.toValue(SLUICE_TOO_MANY_BYTES);
    Value bytes = code.toValue(getElementBytes(op.getTensorType().getElementType()));
    for (Value size : getShape(op.getTensorType(), sizes)) {
      auto wide = arith::MulUIExtendedOp::create(code, bytes, size);
      Value overflows =
          arith::CmpIOp::create(code, arith::CmpIPredicate::ne, wide.getHigh(), code.toValue(0));
      bytes =
          arith::SelectOp::create(code, overflows, limit, arith::MinUIOp::create(code, wide.getLow(), limit));
    }
    values.map(op.getResult(),
               code.toValue(ceilDiv(code.toInt(bytes), kWeightsAlignment) * kWeightsAlignment));
  }

  void convert(exec::ArenaOp op) {
    acquire(op.getBuffer(), "sluice_rt_arena",
            {code.toValue(op.getIndexAttr().getInt()), get(op.getBytes())});
  }

  void convert(exec::ViewOp op) {
    values.map(op.getBuffer(),
               code.advance(get(op.getBase()), code.getI8Type(), code.toInt(get(op.getOffset()))));
  }

  void convert(exec::AllocateOp op) { acquire(op.getBuffer(), "sluice_rt_allocate", {get(op.getBytes())}); }

  void convert(exec::ReleaseOp op) {
    code.call("sluice_rt_release", nullptr, {context, get(op.getBuffer())});
  }

  void convert(exec::LaunchOp op) {
    Values arguments = {context};
    arguments.append(getAll(op.getInputs()));
    arguments.append(getAll(op.getSizes()));
    arguments.push_back(get(op.getOutput()));
    continueIf(LLVM::CallOp::create(code, program.launchers.at(op.getKernel()), arguments).getResult());
  }

  Value makeViews(ValueRange buffers, TypeRange types, ValueRange &sizes) {
    Values words;
    for (auto [buffer, type] : llvm::zip_equal(buffers, types)) {
      auto tensor = cast<RankedTensorType>(type);
      int64_t dtype = getDType(tensor.getElementType()).value_or(SLUICE_FLOAT32);
      words.append({get(buffer), code.makeArray(getShape(tensor, sizes)),
                    code.toValue(tensor.getRank() | dtype << 32)});
    }
    return code.makeArray(words);
  }

  void convert(exec::CallOp op) {
    ValueRange sizes = op.getSizes();
    Value inputs = makeViews(op.getInputs(), op.getSignature().getInputs(), sizes);
    Value outputs = makeViews(op.getOutputs(), op.getSignature().getResults(), sizes);
    continueIf(code.call("sluice_op_" + op.getCallee().str(), code.getI1Type(), {context, inputs, outputs}));
  }

  void convert(exec::ReadOp op) {
    Type element = op.getElement();
    Type stored = getMemoryType(element);
    Value value = code.load(stored, code.advance(get(op.getBuffer()), stored, op.getPositionAttr().getInt()));
    values.map(op.getResult(),
               applyFunction(code, prim::Function::Convert, element, fromMemory(code, value, element), word));
  }

  void convert(exec::LoadOp op) {
    Value shape = code.reserve(word, op.getTensorType().getRank());
    acquire(op.getBuffer(), "sluice_rt_load", {code.toValue(program.getVariable(op.getVariable())), shape});
    readShape(op, shape);
  }

  void convert(exec::StoreOp op) {
    code.call(
        "sluice_rt_store", nullptr,
        {context, code.toValue(program.getVariable(op.getVariable())), get(op.getBuffer()), makeShape(op)});
  }

  void convert(prim::CheckOp op) {
    Values shown = getAll(op.getValues());
    continueIf(get(op.getCondition()), [&] {
      Value status =
          arith::ConstantOp::create(code, code.getI32IntegerAttr(static_cast<int32_t>(op.getStatus())));
      Value message = LLVM::AddressOfOp::create(code, code.symbols.getString(op.getMessage()));
      code.call("sluice_rt_fail", nullptr, {context, status, message, code.makeArray(shown)});
    });
  }

  LLVM::LLVMFuncOp function;
  Code code;
  Program &program;
  const FrameSlots &slots;
  Value context;
  Type pointer;
  Type word;
  Value weights;
  IRMapping values;
};

} // namespace

static FrameSlots assignSlots(ArrayRef<Operation *> ops) {
  DenseMap<Operation *, size_t> parts;
  FrameSlots slots;
  for (auto [position, op] : llvm::enumerate(ops)) {
    parts[op] = position / kOpsInPart;
    for (Value operand : op->getOperands())
      if (!isa<exec::TokenType, exec::ContextType>(operand.getType()) &&
          parts.at(operand.getDefiningOp()) != parts.at(op))
        slots.try_emplace(operand, slots.size());
  }
  return slots;
}

void emitEntry(func::FuncOp entry, Program &program, Symbols &symbols) {
  auto ops = llvm::to_vector(llvm::make_pointer_range(entry.front().without_terminator()));
  FrameSlots slots = assignSlots(ops);
  Type pointer = LLVM::LLVMPointerType::get(entry.getContext());
  std::string name = "entry." + entry.getName().str();
  LLVM::LLVMFuncOp function = symbols.define(entry.getLoc(), name, nullptr, {pointer, pointer});
  function->setAttr(kEntryAttribute, entry->getAttr(kEntryAttribute));

  Code code(function, symbols);
  Values arguments(function.getArguments());
  arguments.push_back(code.reserve(code.getI64Type(), slots.size()));
  Block *end = function.addBlock();
  for (ArrayRef<Operation *> rest = ops; !rest.empty();
       rest = rest.drop_front(std::min<size_t>(rest.size(), kOpsInPart))) {
    std::string partName = name + ".from." + std::to_string(ops.size() - rest.size());
    LLVM::LLVMFuncOp part =
        symbols.define(entry.getLoc(), partName, code.getI1Type(), {pointer, pointer, pointer});
    part.setNoInline(true);
    PartEmitter(part, program, symbols, slots).emit(rest.take_front(kOpsInPart));
    Block *next = function.addBlock();
    LLVM::CondBrOp::create(code, LLVM::CallOp::create(code, part, arguments).getResult(), next, end);
    code.setInsertionPointToEnd(next);
  }
  LLVM::BrOp::create(code, end);
  code.setInsertionPointToEnd(end);
  LLVM::ReturnOp::create(code, ValueRange());
}

} // namespace sluice::cpu
