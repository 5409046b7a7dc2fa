#include "compiler/backend/host/Entries.h"

#include "compiler/backend/host/Parts.h"
#include "compiler/backend/host/SideBySide.h"
#include "compiler/backend/kernel/Functions.h"
#include "dialects/common/Devices.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/NodeNames.h"
#include "dialects/common/Processes.h"
#include "dialects/common/Weights.h"
#include "dialects/exec/ExecOps.h"
#include "dialects/prim/RuntimeOps.h"
#include "sluice_rt.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace sluice::host {

/// A view as three words.
static constexpr int64_t kViewWords = 3;
static_assert(sizeof(sluice_view) == 8 * kViewWords && offsetof(sluice_view, shape) == 8 &&
              offsetof(sluice_view, rank) == 16 && offsetof(sluice_view, dtype) == 20);
static_assert(sizeof(sluice_call) == 48 && offsetof(sluice_call, subject) == 24);

/// A constant of up to this many bytes is part of the code, where LLVM can fold it.
static constexpr int64_t kMostInlineBytes = 8;
/// The weights of a branch that nearly always takes its first side.
static constexpr std::pair<uint32_t, uint32_t> kLikely = {1 << 20, 1};

namespace {

struct Entry {
  std::string name;
  Parts parts;
  Program &program;
  Symbols &symbols;
};

/// Writes `bool part(context, inputs, frame)`, which returns false once the call has failed.
class PartEmitter {
public:
  /// `part` is as in `Parts`.
  PartEmitter(Entry &entry, Operation *part, Location location)
      : entry(entry), part(part), program(entry.program),
        pointer(LLVM::LLVMPointerType::get(location.getContext())),
        word(IntegerType::get(location.getContext(), 64)),
        function(entry.symbols.define(location, entry.name + ".part",
                                      IntegerType::get(location.getContext(), 1),
                                      {pointer, pointer, pointer})),
        code(function, entry.symbols), context(function.getArgument(0)) {
    function.setNoInline(part != nullptr);
  }

  /// Writes the ops from `first` on, as long as they belong to this part or to parts that it calls.
  LLVM::LLVMFuncOp emit(Operation *first) {
    emitOps(first);
    leave(true);
    return function;
  }

private:
  void emitOps(Operation *first) {
    bool isOwnBlock = first == part;
    for (Operation *op = first; !op->hasTrait<OpTrait::IsTerminator>(); op = op->getNextNode()) {
      Operation *owner = entry.parts.getPart(op);
      if (owner != part || !canPassWaiting(op))
        launchWaiting();
      code.setLoc(op->getLoc());
      if (owner == part)
        emitOp(op);
      else if (isOwnBlock)
        return;
      else if (owner == op)
        continueIf(
            LLVM::CallOp::create(code, PartEmitter(entry, op, op->getLoc()).emit(op), function.getArguments())
                .getResult());
    }
    launchWaiting();
  }

  /// A profile times each kernel alone.
  std::optional<uint64_t> getRun(Operation *op) const {
    auto launch = dyn_cast<exec::LaunchOp>(op);
    bool isPlain = launch && program.kernels.at(launch.getKernel()).isPlain;
    return isPlain && !program.isProfiled ? launch.getRun() : std::nullopt;
  }

  bool canPassWaiting(Operation *op) const {
    std::optional<uint64_t> run = getRun(op);
    return run ? waiting.empty() || run == getRun(waiting.front().op)
               : isa<exec::ViewOp, exec::OutputOp, exec::WeightsOp, arith::ConstantOp>(op);
  }

  void launchWaiting() {
    if (Value succeeded = launchSideBySide(code, std::exchange(waiting, {})))
      continueIf(succeeded);
  }

  void emitOp(Operation *op) {
    llvm::TypeSwitch<Operation *>(op)
        .Case<exec::InputOp, exec::OutputOp, exec::BytesOp, exec::ArenaOp, exec::ViewOp, exec::AllocateOp,
              exec::ReserveOp, exec::RetainOp, exec::OwnOp, exec::ReleaseOp, exec::LaunchOp, exec::CallOp,
              exec::AddressOp, exec::TransferOp, exec::WaitOp, exec::CopyOp, exec::ReadOp, exec::LoadOp,
              exec::StoreOp, prim::HasValueOp, prim::CheckOp, scf::IfOp, scf::WhileOp>(
            [&](auto typed) { convert(typed); })
        .Case<arith::ConstantOp, exec::WeightsOp>([](auto) {})
        .Default([&](Operation *) {
          IRMapping operands;
          operands.map(op->getOperands(), getAll(op->getOperands()));
          values.map(op->getResults(), code.clone(*op, operands)->getResults());
        });
    publish(op->getResults());
  }

  Value getSlot(Value value) {
    return code.advance(function.getArgument(2), word, entry.parts.findSlot(value).value_or(0));
  }

  void publish(ValueRange defined) {
    for (Value value : defined)
      if (entry.parts.findSlot(value) && values.contains(value))
        code.store(values.lookup(value), getSlot(value));
  }

  Type convertType(Type type) const { return isa<exec::BufferType>(type) ? pointer : type; }

  /// What comes from elsewhere is fetched for each use, since an earlier use may lie in another branch.
  Value get(Value value) {
    if (auto constant = value.getDefiningOp<arith::ConstantOp>())
      return code.clone(*constant)->getResult(0);
    if (auto constant = value.getDefiningOp<exec::WeightsOp>())
      return getWeights(constant);
    return values.contains(value) ? values.lookup(value)
                                  : code.load(convertType(value.getType()), getSlot(value));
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
    LLVM::CondBrOp::create(code, condition, rest, ValueRange(), failure, ValueRange(), kLikely);
    code.setInsertionPointToEnd(failure);
    if (onFailure)
      onFailure();
    leave(false);
    code.setInsertionPointToEnd(rest);
  }

  /// Calls a function of the runtime that gives memory or fails.
  Value acquire(StringRef name, Values arguments) {
    arguments.insert(arguments.begin(), context);
    Value memory = code.call(name, pointer, arguments);
    continueIf(
        LLVM::ICmpOp::create(code, LLVM::ICmpPredicate::ne, memory, LLVM::ZeroOp::create(code, pointer)));
    return memory;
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

  void readShape(Value shape, RankedTensorType type, ValueRange sizes) {
    for (int64_t axis = 0; axis < type.getRank(); ++axis)
      if (type.isDynamicDim(axis))
        values.map(sizes[type.getDynamicDimIndex(axis)], code.load(word, code.advance(shape, word, axis)));
  }

  void readView(Value view, RankedTensorType type, Value buffer, ValueRange sizes) {
    values.map(buffer, code.load(pointer, view));
    readShape(code.load(pointer, code.advance(view, word, 1)), type, sizes);
  }

  void convert(exec::InputOp op) {
    Value view = code.advance(function.getArgument(1), word, op.getIndexAttr().getInt() * kViewWords);
    readView(view, op.getTensorType(), op.getBuffer(), op.getSizes());
  }

  void convert(exec::OutputOp op) {
    values.map(op.getBuffer(),
               acquire("sluice_rt_output", {code.toValue(op.getIndexAttr().getInt()), makeShape(op)}));
  }

  /// An offset of more than 2 GB does not fit in an instruction, so LLVM must not fold it into the symbol.
  Value getWeights(exec::WeightsOp op) {
    ElementsAttr value = op.getValue();
    bool onGpu = isOnGpu(value.getType());
    if (!onGpu && countBytes(value.getShapedType()) <= kMostInlineBytes)
      return LLVM::AddressOfOp::create(code, code.symbols.getString(copyBytes(value)));
    Value &weights = onGpu ? gpuWeights : hostWeights;
    if (!weights) {
      OpBuilder::InsertionGuard guard(code);
      code.setInsertionPointToStart(&function.front());
      weights = onGpu ? code.call("sluice_gpu_weights", pointer, context)
                      : code.hide(LLVM::AddressOfOp::create(code, code.symbols.getWeights()));
    }
    auto [offset, isNew] = weightOffsets.try_emplace(op);
    if (isNew)
      offset->second = program.placeWeights(value);
    return code.advance(weights, code.getI8Type(), offset->second);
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
    int64_t unit = op->getParentOfType<ModuleOp>()->hasAttr(kGuardedAttribute) ? 1 : kWeightsAlignment;
    values.map(op.getResult(), code.toValue(ceilDiv(code.toInt(bytes), unit) * unit));
  }

  void convert(exec::ArenaOp op) {
    values.map(op.getBuffer(), acquire(op.getGpu() ? "sluice_gpu_arena" : "sluice_rt_arena",
                                       {code.toValue(op.getIndexAttr().getInt()), get(op.getBytes())}));
  }

  void convert(exec::ViewOp op) {
    if (op.getLocal() && entry.parts.isUsedOnlyInOwnPart(op)) {
      values.map(op.getBuffer(), code.reserve(code.getI8Type(), op.getLocalAttr().getInt()));
      return;
    }
    values.map(op.getBuffer(),
               code.advance(get(op.getBase()), code.getI8Type(), code.toInt(get(op.getOffset()))));
  }

  void convert(exec::AllocateOp op) {
    values.map(op.getBuffer(),
               acquire(op.getGpu() ? "sluice_gpu_allocate" : "sluice_rt_allocate", {get(op.getBytes())}));
  }

  void convert(exec::AddressOp op) { values.map(op.getBuffer(), code.load(pointer, get(op.getCounted()))); }

  void convert(exec::TransferOp op) {
    RankedTensorType type = op.getTensorType();
    ValueRange sizes = op.getSizes();
    Int bytes = getElementBytes(type.getElementType());
    for (Value size : getShape(type, sizes))
      bytes = bytes * code.toInt(size);
    continueIf(code.call(isOnGpu(type) ? "sluice_gpu_upload" : "sluice_gpu_download", code.getI1Type(),
                         {context, get(op.getTarget()), get(op.getSource()), code.toValue(bytes)}));
  }

  void convert(exec::WaitOp) { continueIf(code.call("sluice_gpu_wait", code.getI1Type(), context)); }

  void convert(exec::ReserveOp op) {
    ArrayRef<int64_t> sizes = op.getBytes();
    StringRef table(reinterpret_cast<const char *>(sizes.data()), sizes.size() * sizeof(int64_t));
    Value address = LLVM::AddressOfOp::create(code, code.symbols.getString(table));
    continueIf(code.call("sluice_rt_reserve", code.getI1Type(),
                         {context, address, code.toValue(std::ssize(sizes))}));
  }

  void convert(exec::RetainOp op) { acquire("sluice_rt_retain", {get(op.getBuffer())}); }

  void convert(exec::OwnOp op) {
    std::optional<StringRef> variable = op.getVariable();
    Value number = code.toValue(variable ? program.getVariable(*variable) : -1);
    values.map(op.getBuffer(), acquire("sluice_rt_own",
                                       {get(op.getShared()), get(op.getBytes()), get(op.getKept()), number}));
  }

  void convert(exec::CopyOp op) {
    LLVM::MemcpyOp::create(code, get(op.getTarget()), get(op.getSource()),
                           code.toValue(op.getBytesAttr().getInt()),
                           /*isVolatile=*/false);
  }

  void convert(exec::ReleaseOp op) {
    code.call("sluice_rt_release", nullptr, {context, get(op.getBuffer())});
  }

  /// `run` gives whether it has succeeded.
  void runTimed(StringRef name, llvm::function_ref<Value()> run) {
    Value start = program.isProfiled ? code.call("sluice_rt_profile_start", word, {}) : Value();
    continueIf(run());
    if (!start)
      return;
    auto getText = [&](StringRef text) {
      return LLVM::AddressOfOp::create(code, code.symbols.getString(text));
    };
    code.call("sluice_rt_profile_end", nullptr,
              {code.toValue(program.profiledSites++), getText(name),
               getText(llvm::join(getNodeNames(code.getLoc()), " ")), start});
  }

  void convert(exec::LaunchOp op) {
    Values arguments = {context};
    arguments.append(getAll(op.getInputs()));
    arguments.append(getAll(op.getSizes()));
    arguments.push_back(get(op.getOutput()));
    const CompiledKernel &kernel = program.kernels.at(op.getKernel());
    if (getRun(op)) {
      waiting.push_back({op, kernel.launcher, arguments});
      return;
    }
    runTimed(op.getKernel(), [&] {
      auto call = LLVM::CallOp::create(code, kernel.launcher, arguments);
      // The scalars of a loop then stay in registers.
      call.setAlwaysInline(kernel.isTiny && op->getParentOfType<scf::WhileOp>());
      return call.getResult();
    });
  }

  Values describeView(Value buffer, Value shape, RankedTensorType type) {
    int64_t dtype = prim::getRuntimeDType(type.getElementType());
    return {buffer, shape, code.toValue(type.getRank() | dtype << 32)};
  }

  Value makeViews(ValueRange buffers, TypeRange types, ValueRange &sizes) {
    Values words;
    for (auto [buffer, type] : llvm::zip_equal(buffers, types)) {
      auto tensor = cast<RankedTensorType>(type);
      words.append(describeView(get(buffer), code.makeArray(getShape(tensor, sizes)), tensor));
    }
    return code.makeArray(words);
  }

  /// For the op to fill in.
  Value makeOpenViews(TypeRange types) {
    Values words;
    for (Type type : types) {
      auto tensor = cast<RankedTensorType>(type);
      Values shape;
      for (int64_t size : tensor.getShape())
        shape.push_back(code.toValue(ShapedType::isDynamic(size) ? SLUICE_DYNAMIC : size));
      words.append(describeView(code.toValue(0), code.makeArray(shape), tensor));
    }
    return code.makeArray(words);
  }

  void convert(exec::CallOp op) {
    ValueRange sizes = op.getSizes();
    ValueRange made = op.getMade();
    FunctionType signature = op.getSignature();
    Value inputs = makeViews(op.getInputs(), signature.getInputs(), sizes);
    Value outputs = made.empty() ? makeViews(op.getOutputs(), signature.getResults(), sizes)
                                 : makeOpenViews(signature.getResults());
    Value subject = LLVM::AddressOfOp::create(code, code.symbols.getString(op.getSubject()));
    Value call = code.makeArray({context, inputs, outputs, subject, code.toValue(signature.getNumInputs()),
                                 code.toValue(signature.getNumResults())});
    bool onGpu = prim::getRuntimeOp(op.getCallee()).runsOnGpu(signature.getResults());
    std::string name = (onGpu ? "gpu_" : "") + op.getCallee().str();
    runTimed(name, [&] { return code.call(prim::kRuntimeOpPrefix.str() + name, code.getI1Type(), call); });
    for (int64_t index = 0; !made.empty(); ++index) {
      auto type = cast<RankedTensorType>(signature.getResult(index));
      readView(code.advance(outputs, word, index * kViewWords), type, made.front(), made.drop_front());
      made = made.drop_front(1 + type.getNumDynamicDims());
    }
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
    values.map(op.getBuffer(),
               acquire("sluice_rt_load", {code.toValue(program.getVariable(op.getVariable())), shape}));
    readShape(shape, op.getTensorType(), op.getSizes());
  }

  void convert(exec::StoreOp op) {
    Value variable = code.toValue(program.getVariable(op.getVariable()));
    continueIf(code.call("sluice_rt_store", code.getI1Type(),
                         {context, variable, get(op.getBuffer()), makeShape(op)}));
  }

  void convert(prim::HasValueOp op) {
    Value variable = code.toValue(program.getVariable(op.getVariable()));
    values.map(op.getResult(), code.call("sluice_rt_has_value", word, {context, variable}));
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

  /// A block that receives `arguments` of a loop or a branch.
  Block *addBlock(Operation *op, ValueRange arguments) {
    Block *block = function.addBlock();
    for (Value argument : carriesInFrame(op) ? ValueRange() : arguments)
      block->addArgument(convertType(argument.getType()), argument.getLoc());
    return block;
  }

  /// Returns the operands of a branch to the block that receives `targets`.
  Values pass(Operation *op, ValueRange sources, ValueRange targets) {
    if (!carriesInFrame(op))
      return getAll(sources);
    copyInFrame(sources, targets);
    return {};
  }

  /// A loop over a table, so that the code does not grow with the number of values. No target is a source.
  void copyInFrame(ValueRange sources, ValueRange targets) {
    enum Column : uint8_t { Target, Source, Constant, Columns };
    SmallVector<int64_t> table;
    for (auto [source, target] : llvm::zip_equal(sources, targets)) {
      int64_t slot = *entry.parts.findSlot(target);
      if (APInt number; matchPattern(source, m_ConstantInt(&number)))
        table.append({slot, -1, static_cast<int64_t>(number.getZExtValue())});
      else if (std::optional<int64_t> from = entry.parts.findSlot(source))
        table.append({slot, *from, 0});
      else
        code.store(get(source), getSlot(target));
    }
    StringRef bytes(reinterpret_cast<const char *>(table.data()), table.size() * sizeof(int64_t));
    Value rows = LLVM::AddressOfOp::create(code, code.symbols.getString(bytes));
    Value frame = function.getArgument(2);
    code.forEach(0, std::ssize(table), Columns, [&](Int row) {
      auto read = [&](Value array, Int index) {
        return code.toInt(code.load(word, code.advance(array, word, index)));
      };
      Int source = read(rows, row + Source);
      Int value = select(source < 0, read(rows, row + Constant), read(frame, max(source, 0)));
      code.store(code.toValue(value), code.advance(frame, word, read(rows, row + Target)));
    });
  }

  void continueAt(Block *block, ValueRange received) {
    code.setInsertionPointToEnd(block);
    values.map(received.take_front(block->getNumArguments()), block->getArguments());
  }

  /// Writes a region from `block` on, and returns the operands of its terminator.
  ValueRange emitRegion(Region &region, Block *block) {
    continueAt(block, region.getArguments());
    if (region.empty())
      return {};
    publish(region.getArguments());
    emitOps(&region.front().front());
    return region.front().back().getOperands();
  }

  void convert(scf::IfOp op) {
    Block *sides[] = {function.addBlock(), function.addBlock()};
    Block *join = addBlock(op, op.getResults());
    LLVM::CondBrOp::create(code, get(op.getCondition()), sides[0], sides[1]);
    for (auto [region, side] : llvm::zip_equal(op->getRegions(), sides))
      LLVM::BrOp::create(code, pass(op, emitRegion(region, side), op.getResults()), join);
    continueAt(join, op.getResults());
  }

  /// A turn that nothing is going to stop pays one load.
  void pollAndBranch(ValueRange arguments, Block *target) {
    Value isAlert = LLVM::LoadOp::create(code, word, context, /*alignment=*/8, /*isVolatile=*/true);
    Block *polling = function.addBlock();
    Value isQuiet = arith::CmpIOp::create(code, arith::CmpIPredicate::eq, isAlert, code.toValue(0));
    LLVM::CondBrOp::create(code, isQuiet, target, arguments, polling, ValueRange(), kLikely);
    code.setInsertionPointToEnd(polling);
    continueIf(code.call("sluice_rt_poll", code.getI1Type(), context));
    LLVM::BrOp::create(code, arguments, target);
  }

  void convert(scf::WhileOp op) {
    Block *before = addBlock(op, op.getBeforeArguments());
    Block *after = addBlock(op, op.getAfterArguments());
    Block *exit = addBlock(op, op.getResults());
    LLVM::BrOp::create(code, pass(op, op.getInits(), op.getBeforeArguments()), before);
    ValueRange tested = emitRegion(op.getBefore(), before);
    Value goesOn = get(tested.front());
    Values forwarded = pass(op, tested.drop_front(), op.getResults());
    LLVM::CondBrOp::create(code, goesOn, after, forwarded, exit, forwarded);
    pollAndBranch(pass(op, emitRegion(op.getAfter(), after), op.getBeforeArguments()), before);
    continueAt(exit, op.getResults());
  }

  Entry &entry;
  Operation *part;
  Program &program;
  Type pointer;
  Type word;
  LLVM::LLVMFuncOp function;
  Code code;
  Value context;
  Value hostWeights;
  Value gpuWeights;
  DenseMap<Operation *, int64_t> weightOffsets;
  IRMapping values;
  /// The launches so far of a run that may go side by side.
  SmallVector<PlainLaunch> waiting;
};

} // namespace

static std::string getFunctionName(func::FuncOp entry) { return "entry." + entry.getName().str(); }

EntryVersion emitEntryVersion(func::FuncOp source, Program &program, Symbols &symbols) {
  Entry entry{getFunctionName(source), Parts(source.front()), program, symbols};
  return {PartEmitter(entry, nullptr, source.getLoc()).emit(&source.front().front()),
          entry.parts.countSlots()};
}

void emitEntry(func::FuncOp source, ArrayRef<EntryVersion> versions, Symbols &symbols) {
  Type pointer = LLVM::LLVMPointerType::get(source.getContext());
  LLVM::LLVMFuncOp function =
      symbols.define(source.getLoc(), getFunctionName(source), nullptr, {pointer, pointer});
  function->setAttr(kEntryAttribute, source->getAttr(kEntryAttribute));
  if (Attribute process = source->getAttr(kProcessAttribute))
    function->setAttr(kProcessAttribute, process);
  Code code(function, symbols);
  Values arguments(function.getArguments());
  arguments.push_back(code.reserve(code.getI64Type(), versions.front().slots));
  Int chosen = 0;
  if (versions.size() > 1) {
    Int level = code.toInt(code.call("sluice_rt_cpu_level", code.getI64Type(), {}));
    chosen = min(level, std::ssize(versions) - 1);
  }
  for (int64_t index = 0; index < std::ssize(versions); ++index)
    code.ifThen(isEqual(chosen, index),
                [&] { LLVM::CallOp::create(code, versions[index].function, arguments); });
  LLVM::ReturnOp::create(code, ValueRange());
}

} // namespace sluice::host
