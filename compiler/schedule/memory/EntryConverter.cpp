#include "compiler/schedule/memory/EntryConverter.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace sluice {

using prim::getTensorType;
using prim::isTensor;
using prim::skipReshapes;

static SmallVector<Type> getSizeTypes(Value tensor) {
  return SmallVector<Type>(getTensorType(tensor).getNumDynamicDims(),
                           IntegerType::get(tensor.getContext(), 64));
}

EntryConverter::EntryConverter(Block &source, Block &target, KernelTable &kernels, Location location)
    : source(source), plan(source), lifetimes(*plan.lifetimes), kernels(kernels),
      builder(ImplicitLocOpBuilder::atBlockEnd(location, &target)),
      context(target.addArgument(builder.getType<exec::ContextType>(), location)) {}

LogicalResult EntryConverter::run() {
  for (BlockArgument input : source.getArguments()) {
    auto op = exec::InputOp::create(builder, builder.getType<exec::BufferType>(), getSizeTypes(input),
                                    context, input.getArgNumber(), getTensorType(input));
    memory[input] = {op.getBuffer(), op.getSizes()};
  }
  if (failed(convertBlock(source, [] {})))
    return failure();
  func::ReturnOp::create(builder);
  return success();
}

Value EntryConverter::getConstant(int64_t value) {
  return arith::ConstantOp::create(builder, builder.getI64IntegerAttr(value));
}

Value EntryConverter::getAddress(Value tensor) {
  Value buffer = getBuffer(tensor);
  return isOnGpu(tensor) && plan.isCounted(skipReshapes(tensor)) ? exec::AddressOp::create(builder, buffer)
                                                                 : buffer;
}

EntryConverter::Values EntryConverter::mapScalars(ValueRange values) {
  return llvm::to_vector_of<Value>(
      llvm::map_range(values, [&](Value value) { return scalars.lookup(value); }));
}

EntryConverter::Values EntryConverter::getSizes(Value tensor) {
  return prim::hasExtents(tensor) ? mapScalars(prim::getDynamicSizes(tensor)) : memory[tensor].sizes;
}

Value EntryConverter::getBytes(Value tensor) {
  return prim::isList(tensor) ? getConstant(0)
                              : exec::BytesOp::create(builder, getTensorType(tensor), getSizes(tensor));
}

void EntryConverter::createArenas(Device device) {
  const auto &[hasStatic, staticBytes, liveStaticBytes, dynamic] = plan.arenas[device];
  auto &[staticArena, slotArena, slotOffsets] = arenas[device];
  bool onGpu = device == Device::Gpu;
  if (!onGpu && !plan.reserved.empty())
    exec::ReserveOp::create(builder, context, plan.reserved);
  if (hasStatic)
    staticArena = exec::ArenaOp::create(builder, context, 0, getConstant(staticBytes),
                                        builder.getI64IntegerAttr(liveStaticBytes), onGpu);
  if (dynamic.places.empty())
    return;
  Value end = getConstant(0);
  for (int64_t offset : dynamic.offsets) {
    SmallVector<int64_t> shape(dynamic.scale.size(), ShapedType::kDynamic);
    shape.push_back(offset);
    end = exec::BytesOp::create(builder, RankedTensorType::get(shape, builder.getI8Type()),
                                mapScalars(dynamic.scale));
    slotOffsets.push_back(end);
  }
  for (ArrayRef<Value> slot : dynamic.slots) {
    slotOffsets.push_back(end);
    Value largest = getBytes(slot.front());
    for (Value tensor : slot.drop_front())
      largest = arith::MaxSIOp::create(builder, largest, getBytes(tensor));
    end = arith::AddIOp::create(builder, end, largest);
  }
  slotArena =
      exec::ArenaOp::create(builder, context, 1, end, builder.getI64IntegerAttr(dynamic.liveBytes), onGpu);
}

Value EntryConverter::allocate(Value tensor) {
  const Storage &storage = plan.tensors[tensor];
  const auto &[staticArena, slotArena, slotOffsets] = arenas[getDevice(tensor)];
  Value buffer;
  if (storage.kind == Storage::Output) {
    buffer = exec::OutputOp::create(builder, context, storage.place, getTensorType(storage.output),
                                    getSizes(storage.output));
  } else if (storage.kind == Storage::Static) {
    IntegerAttr local = passesByValue(tensor) ? builder.getI64IntegerAttr(getStaticBytes(tensor)) : nullptr;
    buffer = exec::ViewOp::create(builder, staticArena, getConstant(storage.place), local);
  } else if (storage.kind == Storage::Slot) {
    buffer = exec::ViewOp::create(builder, slotArena, slotOffsets[storage.place], nullptr);
  } else if (storage.overwritten) {
    moved.insert(skipReshapes(storage.overwritten));
    bool grows = tensor.getDefiningOp<prim::FusionOp>().getKind() == prim::KernelKind::Concat;
    Value bytes = getBytes(tensor);
    buffer = exec::OwnOp::create(builder, context, getBuffer(storage.overwritten), bytes,
                                 grows ? getBytes(storage.overwritten) : bytes, storage.variable,
                                 dependencies->getAccesses(storage.overwritten));
  } else {
    buffer = exec::AllocateOp::create(builder, context, getBytes(tensor), isOnGpu(tensor));
  }
  return memory[tensor].buffer = buffer;
}

/// A tensor that dies here hands its reference over, unless the op also needs the buffer in another way.
void EntryConverter::passReferences(Operation *op) {
  if (llvm::none_of(op->getOpOperands(), takesReference))
    return;
  llvm::SetVector<Value> borrowed;
  getUsedValuesDefinedAbove(op->getRegions(), borrowed);
  for (OpOperand &use : op->getOpOperands())
    if (!takesReference(use))
      borrowed.insert(use.get());
  DenseSet<Value> movable(llvm::from_range, lifetimes.dying.lookup(op));
  for (Value value : borrowed)
    movable.erase(skipReshapes(value));

  for (OpOperand &use : op->getOpOperands()) {
    Value tensor = skipReshapes(use.get());
    if (takesReference(use) && !(movable.contains(tensor) && moved.insert(tensor).second))
      exec::RetainOp::create(builder, context, getBuffer(use.get()));
  }
}

/// No download is left open across a branch or a loop, and the runtime waits when an entry ends.
void EntryConverter::awaitDownloads(Operation *op) {
  if (downloads.empty() || isa<prim::ReshapeOp, prim::DimOp, func::ReturnOp>(op))
    return;
  auto isDownload = [&](Value value) { return downloads.contains(skipReshapes(value)); };
  if (!isa<scf::SCFDialect>(op->getDialect()) && llvm::none_of(getUsedValues(op), isDownload))
    return;
  exec::WaitOp::create(builder, context);
  downloads.clear();
}

void EntryConverter::release(ArrayRef<Value> tensors) {
  for (Value tensor : tensors)
    if (plan.isCounted(tensor) && !moved.contains(tensor))
      exec::ReleaseOp::create(builder, context, getBuffer(tensor), dependencies->getAccesses(tensor));
  moved.clear();
}

/// `finish` stands for the terminator, and runs before the last buffers are released.
LogicalResult EntryConverter::convertBlock(Block &block, llvm::function_ref<void()> finish) {
  Dependencies own(plan);
  llvm::SaveAndRestore outerDependencies(dependencies, &own);
  llvm::SaveAndRestore outerMoved(moved, {});
  release(lifetimes.unneeded.lookup(&block));
  for (Operation &op : block) {
    if (&op == plan.start)
      for (Device device : kDevices)
        createArenas(device);
    builder.setLoc(op.getLoc());
    awaitDownloads(&op);
    passReferences(&op);
    if (&op == &block.back())
      finish();
    else if (failed(convertOp(&op)))
      return failure();
    release(lifetimes.dying.lookup(&op));
  }
  return success();
}

LogicalResult EntryConverter::convertOp(Operation *op) {
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
      .Case<prim::FusionOp, prim::CallOp, prim::TransferOp, prim::ConstantOp, prim::UndefinedOp, prim::DimOp,
            prim::ExtractOp, prim::LoadOp, prim::StoreOp>([&](auto typed) {
        convert(typed);
        return success();
      })
      .Case([&](scf::IfOp branch) { return convertBranch(branch); })
      .Case([&](scf::WhileOp loop) { return convertLoop(loop); })
      .Case([](prim::ReshapeOp) { return success(); })
      .Default([&](Operation *) -> LogicalResult {
        if (!isSizeOp(op) && !isa<prim::HasValueOp>(op))
          return op->emitOpError("must be fused before buffers are assigned");
        builder.clone(*op, scalars);
        return success();
      });
}

/// Equal kernels are shared, so each launch keeps the names of its own nodes. Views and constants do no work.
static Location collectNodes(prim::FusionOp fusion) {
  SmallVector<Location> nodes = {fusion.getLoc()};
  fusion.walk([&](Operation *op) {
    if (!isa<prim::ConstantOp, prim::ReshapeOp, prim::BroadcastOp, prim::YieldOp>(op))
      nodes.push_back(op->getLoc());
  });
  return FusedLoc::get(fusion.getContext(), nodes);
}

void EntryConverter::convert(prim::FusionOp op) {
  Value overwritten = plan.tensors[op].overwritten;
  OutlinedKernel outlined = kernels.outline(op, overwritten);
  allocate(op);
  Value buffer = getAddress(op);
  Values inputs;
  for (Value tensor : outlined.tensors)
    inputs.push_back(tensor == overwritten ? buffer : getAddress(tensor));
  Value done = exec::LaunchOp::create(builder, collectNodes(op), context, outlined.kernel.getName(), inputs,
                                      mapScalars(outlined.sizes), buffer,
                                      dependencies->get(outlined.tensors, op.getResult()), op.getRunAttr());
  dependencies->record(done, outlined.tensors, op.getResult());
}

void EntryConverter::convert(prim::CallOp op) {
  Values inputs;
  Values sizes;
  for (OpOperand &input : op.getInputsMutable()) {
    inputs.push_back(takesReference(input) ? getBuffer(input.get()) : getAddress(input.get()));
    sizes.append(getSizes(input.get()));
  }
  sizes.append(mapScalars(op.getSizes()));
  Values outputs;
  SmallVector<Type> made;
  ValueRange rest = op.getSizes();
  for (Value output : op.getOutputs()) {
    SmallVector<Type> sizeTypes = getSizeTypes(output);
    if (op.getAllocates()) {
      made.push_back(builder.getType<exec::BufferType>());
      made.append(sizeTypes);
      continue;
    }
    memory[output].sizes = mapScalars(rest.take_front(sizeTypes.size()));
    rest = rest.drop_front(sizeTypes.size());
    allocate(output);
    outputs.push_back(getAddress(output));
  }
  FunctionType signature = builder.getFunctionType(op.getInputs().getTypes(), op.getOutputs().getTypes());
  auto call = exec::CallOp::create(builder, builder.getType<exec::TokenType>(), made, context, op.getCallee(),
                                   op.getSubject(), signature, inputs, outputs, sizes,
                                   dependencies->get(op.getInputs(), op.getOutputs()));
  rest = call.getMade();
  for (Value output : op.getAllocates() ? op.getOutputs() : ValueRange()) {
    size_t count = getTensorType(output).getNumDynamicDims();
    memory[output] = {rest.front(), rest.slice(1, count)};
    rest = rest.drop_front(1 + count);
  }
  // An op may change any list that it is given.
  Values written(op.getOutputs());
  llvm::append_range(written, llvm::make_filter_range(op.getInputs(), prim::isList));
  dependencies->record(call.getDone(), op.getInputs(), written);
}

void EntryConverter::convert(prim::TransferOp op) {
  Value input = op.getInput();
  allocate(op);
  Value from = getAddress(input);
  Value to = getAddress(op);
  Value done = exec::TransferOp::create(builder, context, from, to, op.getType(), getSizes(op),
                                        dependencies->get(input, op.getResult()));
  dependencies->record(done, input, op.getResult());
  if (!isOnGpu(op.getType()))
    downloads.insert(op);
}

void EntryConverter::convert(prim::ConstantOp op) {
  memory[op].buffer = exec::WeightsOp::create(builder, op.getValue());
}

void EntryConverter::convert(prim::UndefinedOp op) {
  Values sizes;
  for (size_t count = getTensorType(op).getNumDynamicDims(); count > 0; --count)
    sizes.push_back(getConstant(0));
  memory[op].sizes = sizes;
  allocate(op);
}

void EntryConverter::convert(prim::DimOp op) {
  scalars.map(op.getResult(),
              getSizes(op.getInput())[op.getInput().getType().getDynamicDimIndex(op.getAxis())]);
}

void EntryConverter::convert(prim::ExtractOp op) {
  auto element = cast<IntegerType>(op.getInput().getType().getElementType());
  scalars.map(op.getResult(), exec::ReadOp::create(builder, getBuffer(op.getInput()), op.getPosition(),
                                                   element, dependencies->get(op.getInput())));
}

void EntryConverter::convert(prim::LoadOp op) {
  Values after;
  Values ordered;
  dependencies->getConflicts(op, op.getVariableAttr(), after, ordered);
  auto load =
      exec::LoadOp::create(builder, builder.getType<exec::BufferType>(), builder.getType<exec::TokenType>(),
                           getSizeTypes(op), context, op.getVariable(), op.getType(), after, ordered);
  memory[op] = {load.getBuffer(), load.getSizes()};
  dependencies->recordAccess(op, op.getVariableAttr(), load.getDone());
  dependencies->record(load.getDone(), {}, op.getResult());
}

void EntryConverter::convert(prim::StoreOp op) {
  Value value = op.getValue();
  Values after = dependencies->get(value);
  Values ordered;
  dependencies->getConflicts(op, op.getVariableAttr(), after, ordered);
  Value done = exec::StoreOp::create(builder, context, op.getVariable(), getBuffer(value),
                                     getTensorType(value), getSizes(value), after, ordered);
  dependencies->recordAccess(op, op.getVariableAttr(), done);
}

SmallVector<Type> EntryConverter::getPassedTypes(ValueRange values) {
  SmallVector<Type> types;
  for (Value value : values) {
    if (!isTensor(value)) {
      types.push_back(value.getType());
    } else if (!passesByValue(value)) {
      types.push_back(builder.getType<exec::BufferType>());
      types.append(getSizeTypes(value));
    }
  }
  return types;
}

void EntryConverter::allocatePassedByValue(ValueRange values) {
  for (Value value : values)
    if (isTensor(value) && passesByValue(value))
      allocate(value);
}

EntryConverter::Values EntryConverter::pass(ValueRange sources, ValueRange targets) {
  Values passed;
  for (auto [value, target] : llvm::zip_equal(sources, targets)) {
    if (!isTensor(value)) {
      passed.push_back(scalars.lookup(value));
    } else if (!passesByValue(value)) {
      passed.push_back(getBuffer(value));
      passed.append(getSizes(value));
    } else if (!value.getDefiningOp<prim::UndefinedOp>()) {
      exec::CopyOp::create(builder, getBuffer(value), getBuffer(target), getStaticBytes(value),
                           dependencies->get(value, target));
    }
  }
  return passed;
}

void EntryConverter::receive(ValueRange values, ValueRange passed) {
  for (Value value : values) {
    size_t count = getPassedTypes(value).size();
    if (!isTensor(value))
      scalars.map(value, passed.front());
    else if (count > 0)
      memory[value] = {passed.front(), passed.slice(1, count - 1)};
    passed = passed.drop_front(count);
  }
}

/// The region's terminator passes its operands to `targets`.
LogicalResult EntryConverter::convertRegion(Region &from, Region &to, ValueRange targets) {
  if (from.empty())
    return success();
  OpBuilder::InsertionGuard guard(builder);
  SmallVector<Type> types = getPassedTypes(from.getArguments());
  Block *block = builder.createBlock(&to, {}, types, SmallVector<Location>(types.size(), from.getLoc()));
  receive(from.getArguments(), block->getArguments());
  Operation *end = from.front().getTerminator();
  Values passed;
  if (failed(convertBlock(from.front(),
                          [&] { passed = pass(end->getOperands().take_back(targets.size()), targets); })))
    return failure();
  if (auto test = dyn_cast<scf::ConditionOp>(end))
    scf::ConditionOp::create(builder, scalars.lookup(test.getCondition()), passed);
  else
    scf::YieldOp::create(builder, passed);
  return success();
}

LogicalResult EntryConverter::convertBranch(scf::IfOp op) {
  allocatePassedByValue(op.getResults());
  auto branch = scf::IfOp::create(builder, getPassedTypes(op.getResults()), scalars.lookup(op.getCondition()),
                                  /*addThenBlock=*/false, /*addElseBlock=*/false);
  for (auto [from, to] : llvm::zip_equal(op->getRegions(), branch->getRegions()))
    if (failed(convertRegion(from, to, op.getResults())))
      return failure();
  receive(op.getResults(), branch.getResults());
  return success();
}

LogicalResult EntryConverter::convertLoop(scf::WhileOp op) {
  allocatePassedByValue(op.getBeforeArguments());
  allocatePassedByValue(op.getResults());
  for (auto [argument, result] : llvm::zip_equal(op.getAfterArguments(), op.getResults()))
    if (isTensor(result) && passesByValue(result))
      memory[argument] = memory.lookup(result);
  auto loop = scf::WhileOp::create(builder, getPassedTypes(op.getResults()),
                                   pass(op.getInits(), op.getBeforeArguments()));
  if (failed(convertRegion(op.getBefore(), loop.getBefore(), op.getResults())) ||
      failed(convertRegion(op.getAfter(), loop.getAfter(), op.getBeforeArguments())))
    return failure();
  receive(op.getResults(), loop.getResults());
  return success();
}

} // namespace sluice
