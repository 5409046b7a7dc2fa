#include "compiler/schedule/KernelTable.h"
#include "compiler/schedule/Passes.h"
#include "compiler/schedule/Storage.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace sluice {

#define GEN_PASS_DEF_ASSIGNBUFFERSPASS
#include "compiler/schedule/Passes.h.inc"

using prim::getTensorType;
using prim::skipReshapes;

namespace {
/// Writes the `exec` form of an entry into a new block.
class EntryConverter {
public:
  EntryConverter(Block &source, Block &target, KernelTable &kernels, Location location)
      : source(source), plan(planStorage(source)), kernels(kernels),
        builder(ImplicitLocOpBuilder::atBlockEnd(location, &target)),
        context(target.addArgument(builder.getType<exec::ContextType>(), location)) {}

  LogicalResult run() {
    for (BlockArgument input : source.getArguments())
      receive(input, exec::InputOp::create(builder, getBufferType(), getSizeTypes(input), context,
                                           input.getArgNumber(), getTensorType(input)));
    for (Operation &op : source) {
      if (&op == plan.start)
        createArenas();
      builder.setLoc(op.getLoc());
      if (failed(convertOp(&op)))
        return failure();
      for (Value tensor : plan.dying.lookup(&op))
        if (plan.tensors[tensor].kind == Storage::Counted)
          exec::ReleaseOp::create(builder, context, getBuffer(tensor), states[tensor].accesses);
    }
    func::ReturnOp::create(builder);
    return success();
  }

private:
  struct TensorState {
    Value buffer;
    /// The dynamic sizes of a tensor that does not list its own.
    SmallVector<Value> sizes;
    Value writer;
    SmallVector<Value> accesses;
  };

  Type getBufferType() { return builder.getType<exec::BufferType>(); }
  SmallVector<Type> getSizeTypes(Value tensor) {
    return SmallVector<Type>(getTensorType(tensor).getNumDynamicDims(), builder.getI64Type());
  }
  Value getConstant(int64_t value) {
    return arith::ConstantOp::create(builder, builder.getI64IntegerAttr(value));
  }
  Value getBuffer(Value tensor) { return states[skipReshapes(tensor)].buffer; }

  SmallVector<Value> mapScalars(ValueRange values) {
    return llvm::to_vector_of<Value>(
        llvm::map_range(values, [&](Value value) { return scalars.lookup(value); }));
  }

  SmallVector<Value> getSizes(Value tensor) {
    return prim::hasExtents(tensor) ? mapScalars(prim::getDynamicSizes(tensor)) : states[tensor].sizes;
  }

  void receive(Value tensor, auto op) { states[tensor] = {op.getBuffer(), op.getSizes()}; }

  Value getBytes(Value tensor) {
    return exec::BytesOp::create(builder, getTensorType(tensor), getSizes(tensor));
  }

  void createArenas() {
    if (llvm::any_of(plan.tensors, [](const auto &entry) { return entry.second.kind == Storage::Static; }))
      staticArena = exec::ArenaOp::create(builder, context, 0, getConstant(plan.staticBytes));
    if (plan.slots.empty())
      return;
    Value end = getConstant(0);
    for (ArrayRef<Value> slot : plan.slots) {
      slotOffsets.push_back(end);
      Value largest = getBytes(slot.front());
      for (Value tensor : slot.drop_front())
        largest = arith::MaxSIOp::create(builder, largest, getBytes(tensor));
      end = arith::AddIOp::create(builder, end, largest);
    }
    slotArena = exec::ArenaOp::create(builder, context, 1, end);
  }

  Value allocate(Value tensor) {
    const Storage &storage = plan.tensors[tensor];
    switch (storage.kind) {
    case Storage::Output:
      return exec::OutputOp::create(builder, context, storage.place, getTensorType(storage.output),
                                    getSizes(storage.output));
    case Storage::Static:
      return exec::ViewOp::create(builder, staticArena, getConstant(storage.place));
    case Storage::Slot:
      return exec::ViewOp::create(builder, slotArena, slotOffsets[storage.place]);
    default:
      return exec::AllocateOp::create(builder, context, getBytes(tensor));
    }
  }

  /// What must end before an op reads `inputs` and writes `outputs`.
  SmallVector<Value> getDependencies(ValueRange inputs, ValueRange outputs = {}) {
    llvm::SetVector<Value> tokens;
    for (Value input : inputs)
      if (Value writer = states[skipReshapes(input)].writer)
        tokens.insert(writer);
    for (Value output : outputs)
      for (Value previous : plan.tensors[output].previous)
        tokens.insert_range(states[previous].accesses);
    return llvm::to_vector_of<Value>(tokens);
  }

  void recordAccesses(Value token, ValueRange inputs, ValueRange outputs) {
    for (Value input : inputs) {
      // A reader ends after the writer, so it can take the writer's place.
      TensorState &state = states[skipReshapes(input)];
      if (!state.accesses.empty() && state.accesses.back() == state.writer)
        state.accesses.pop_back();
      state.accesses.push_back(token);
    }
    for (Value output : outputs) {
      states[output].writer = token;
      states[output].accesses = {token};
    }
  }

  SmallVector<Value> getBuffers(ValueRange tensors) {
    return llvm::to_vector_of<Value>(
        llvm::map_range(tensors, [&](Value tensor) { return getBuffer(tensor); }));
  }

  void convert(prim::FusionOp op) {
    OutlinedKernel outlined = kernels.outline(op);
    Value buffer = allocate(op);
    states[op].buffer = buffer;
    Value done = exec::LaunchOp::create(builder, context, outlined.kernel.getName(),
                                        getBuffers(outlined.tensors), mapScalars(outlined.sizes), buffer,
                                        getDependencies(outlined.tensors, op.getResult()));
    recordAccesses(done, outlined.tensors, op.getResult());
  }

  void convert(prim::CallOp op) {
    SmallVector<Value> sizes;
    for (Value input : op.getInputs())
      sizes.append(getSizes(input));
    sizes.append(mapScalars(op.getSizes()));
    ValueRange rest = op.getSizes();
    for (Value output : op.getOutputs()) {
      size_t count = getTensorType(output).getNumDynamicDims();
      states[output].sizes = mapScalars(rest.take_front(count));
      rest = rest.drop_front(count);
      Value buffer = allocate(output);
      states[output].buffer = buffer;
    }
    FunctionType signature = builder.getFunctionType(op.getInputs().getTypes(), op.getOutputs().getTypes());
    Value done = exec::CallOp::create(builder, context, op.getCallee(), signature, getBuffers(op.getInputs()),
                                      getBuffers(op.getOutputs()), sizes,
                                      getDependencies(op.getInputs(), op.getOutputs()));
    recordAccesses(done, op.getInputs(), op.getOutputs());
  }

  void convert(prim::ConstantOp op) { states[op].buffer = exec::WeightsOp::create(builder, op.getValue()); }

  void convert(prim::DimOp op) {
    scalars.map(op.getResult(),
                getSizes(op.getInput())[op.getInput().getType().getDynamicDimIndex(op.getAxis())]);
  }

  void convert(prim::ExtractOp op) {
    auto element = cast<IntegerType>(op.getInput().getType().getElementType());
    scalars.map(op.getResult(), exec::ReadOp::create(builder, getBuffer(op.getInput()), op.getPosition(),
                                                     element, getDependencies(op.getInput())));
  }

  void convert(prim::LoadOp op) {
    receive(op, exec::LoadOp::create(builder, getBufferType(), getSizeTypes(op), context, op.getVariable(),
                                     op.getType()));
  }

  void convert(prim::StoreOp op) {
    Value value = op.getValue();
    exec::StoreOp::create(builder, context, op.getVariable(), getBuffer(value), getTensorType(value),
                          getSizes(value), getDependencies(value));
  }

  LogicalResult convertOp(Operation *op) {
    return llvm::TypeSwitch<Operation *, LogicalResult>(op)
        .Case<prim::FusionOp, prim::CallOp, prim::ConstantOp, prim::DimOp, prim::ExtractOp, prim::LoadOp,
              prim::StoreOp>([&](auto typed) {
          convert(typed);
          return success();
        })
        .Case<prim::ReshapeOp, func::ReturnOp>([](auto) { return success(); })
        .Default([&](Operation *) -> LogicalResult {
          if (!isSizeOp(op))
            return op->emitOpError("must be fused before buffers are assigned");
          builder.clone(*op, scalars);
          return success();
        });
  }

  Block &source;
  StoragePlan plan;
  KernelTable &kernels;
  ImplicitLocOpBuilder builder;
  Value context;
  IRMapping scalars;
  DenseMap<Value, TensorState> states;
  Value staticArena;
  Value slotArena;
  SmallVector<Value> slotOffsets;
};

struct AssignBuffersPass : impl::AssignBuffersPassBase<AssignBuffersPass> {
  void runOnOperation() override {
    KernelTable kernels(getOperation());
    for (func::FuncOp entry : llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
      Region converted(entry);
      if (failed(EntryConverter(entry.front(), converted.emplaceBlock(), kernels, entry.getLoc()).run()))
        return signalPassFailure();
      entry.getBody().takeBody(converted);
      entry.setType(FunctionType::get(&getContext(), entry.front().getArgumentTypes(), {}));
    }
  }
};
} // namespace

} // namespace sluice
