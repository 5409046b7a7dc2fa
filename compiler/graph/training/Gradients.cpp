#include "compiler/graph/training/Gradients.h"

#include "compiler/graph/CustomGradients.h"
#include "compiler/graph/Variables.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Warnings.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::graph {

static bool isContinuous(Type element) { return isa<FloatType, ComplexType>(element); }

llvm::SetVector<Value> findSources(Value y) {
  llvm::SetVector<Value> sources;
  sources.insert(y);
  for (size_t next = 0; next < sources.size(); ++next) {
    auto node = sources[next].getDefiningOp<NodeOp>();
    if (!node || llvm::is_contained({"StopGradient", "ZerosLike", "OnesLike"}, node.getOp()))
      continue;
    // The last two inputs of a batch normalisation are statistics.
    size_t count = has(node, Trait::BatchNorm) ? 3 : SIZE_MAX;
    for (Value input :
         isCustomGradient(node) ? getGradientTargets(node) : ValueRange(node.getInputs()).take_front(count))
      if (isContinuous(getElement(input)) || isa<ResourceType, VariantType>(getElement(input)))
        sources.insert(input);
  }
  return sources;
}

/// A view of a ref is a tensor of its own, but a handle always stands for its variable.
static NodeOp asVariable(Value x) {
  auto node = x.getDefiningOp<NodeOp>();
  if (node && isVariable(node))
    return node;
  return isa<ResourceType>(getElement(x)) ? findVariable(x) : nullptr;
}

static Type getValueElement(Value x) {
  NodeOp variable = asVariable(x);
  auto dtype = variable ? variable.getSettings().getAs<TypeAttr>("dtype") : nullptr;
  return dtype ? dtype.getValue() : getElement(x);
}

/// Gives all the users of a tensor a copy, which never folds.
Value Gradients::watch(Value x, Frames &frames) {
  if (NodeOp variable = asVariable(x))
    return variable.getResult(0);
  if (Value copy = watched.lookup(x))
    return copy;
  OpBuilder builder = OpBuilder::atBlockBegin(entry.getBody());
  Location location = x.getLoc();
  StringRef name = "input";
  if (auto producer = x.getDefiningOp<NodeOp>()) {
    if (frames.getFrame(x)->depth > 0) {
      emitNodeError(producer) << "it is inside a loop, so no gradient can be taken by it";
      return nullptr;
    }
    // The nodes of a loop stay together, and so do those of a call.
    Operation *last = producer;
    auto getLoop = [&](Operation *op) {
      Frame *frame = frames.getFrame(op);
      while (frame && frame->depth > 1)
        frame = frame->parent;
      return frame && frame->depth == 1 ? frame : nullptr;
    };
    while (getLoop(last) && getLoop(last->getNextNode()) == getLoop(last))
      last = last->getNextNode();
    builder.setInsertionPointAfter(last);
    location = last->getLoc();
    name = producer.getName();
  }
  NodeOp copy = createUnaryNode(builder, location, "_Watch", name, x);
  x.replaceAllUsesExcept(copy.getResult(0), copy);
  watched[copy.getResult(0)] = copy.getResult(0);
  return watched[x] = copy.getResult(0);
}

SmallVector<Value> Gradients::add(const Twine &name, Value y, ArrayRef<Value> xs) {
  Frames frames;
  if (failed(frames.find(entry)))
    return {};
  auto sources = llvm::map_to_vector<6>(xs, [&](Value x) { return watch(x, frames); });
  if (llvm::is_contained(sources, Value()))
    return {};
  y = watched.lookup_or(y, y);
  SmallVector<Value> inputs = {y, nodes.apply("OnesLike", name, y)};
  llvm::append_range(inputs, sources);
  return nodes
      .add("_Gradient", name, inputs,
           {{"Ty", nodes.listTypes(y)},
            {"Tx", nodes.listTypes(sources)},
            {"Tdx", nodes.builder.getTypeArrayAttr(llvm::map_to_vector(sources, getValueElement))}})
      .getOutputs();
}

static bool reaches(const llvm::SetVector<Value> &sources, Value x) {
  NodeOp variable = asVariable(x);
  return !variable ? sources.contains(x) : llvm::any_of(sources, [&](Value source) {
    auto other = source.getDefiningOp<NodeOp>();
    return other && isVariable(other) && getVariableSymbol(other) == getVariableSymbol(variable);
  });
}

LogicalResult Gradients::addOutputs(ArrayAttr list, const NamedTensors &named) {
  auto names = llvm::to_vector(list.getAsValueRange<StringAttr>());
  auto tensors = llvm::map_to_vector<6>(names, [&](StringRef name) { return named.find(name); });
  if (llvm::is_contained(tensors, Value()))
    return failure();
  Value y = watched.lookup_or(tensors.front(), tensors.front());
  llvm::SetVector<Value> sources = findSources(y);
  for (auto [index, name, tensor] : llvm::enumerate(names, tensors)) {
    if (Type element = index == 0 ? getElement(tensor) : getValueElement(tensor); !isContinuous(element))
      return emitError(tensor.getLoc())
             << "--grad needs floats, but '" << name << "' is " << describeElement(element);
    if (index > 0 && !reaches(sources, tensor))
      warn(tensor.getLoc(), "zero-gradient")
          << "no gradient leads from '" << names.front() << "' to '" << name << "', so it is zero";
  }
  SmallVector<Value> gradients = add("grad/" + names.front(), y, ArrayRef(tensors).drop_front());
  for (auto [name, gradient] : llvm::zip(ArrayRef(names).drop_front(), gradients)) {
    std::string output = ("grad/" + name).str();
    while (named.hasOutput(output))
      output.insert(0, "grad/");
    named.addOutput(output, gradient);
  }
  return failure(gradients.empty());
}

} // namespace sluice::graph
