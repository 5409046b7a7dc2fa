#include "compiler/prim/builder/Folding.h"

#include "compiler/prim/interpreter/Evaluate.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Weights.h"
#include "dialects/prim/Codes.h"
#include "dialects/prim/Sizes.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

/// A fold may give this many elements, however small its constants are.
static constexpr int64_t kFreeElements = 1 << 16;
/// The most terms that folding one op may go through.
static constexpr double kMostWork = 1 << 27;
/// A longer tensor is data, not a shape.
static constexpr int64_t kMostSizes = 64;
/// A size that overflows with axes this short counts no elements: it is more likely a hash.
static constexpr int64_t kShortAxis = 16;

static int64_t getConstantScalar(Value scalar) { return getKnownInteger(scalar).value_or(0); }

static bool hasConstantScalars(Operation *op) {
  return llvm::all_of(op->getOperands(),
                      [](Value operand) { return isTensor(operand) || getKnownInteger(operand); });
}

static bool isKnown(Value tensor, int64_t mostElements) {
  Operation *op = tensor.getDefiningOp();
  if (isa_and_nonnull<ConstantOp>(op))
    return true;
  RankedTensorType type = getTensorType(tensor);
  if (!isa_and_nonnull<BroadcastOp, IotaOp>(op) || !type.hasStaticShape() ||
      type.getNumElements() > mostElements)
    return false;
  return isa<IotaOp>(op) || isKnown(op->getOperand(0), mostElements);
}

static HostTensor evaluateKnown(Operation *op) {
  auto inputs = llvm::map_to_vector(getTensorOperands(op),
                                    [](Value input) { return evaluateKnown(input.getDefiningOp()); });
  return evaluate(op, inputs, getConstantScalar);
}

std::optional<HostTensor> getKnownValue(Value tensor, int64_t mostElements) {
  return isKnown(tensor, mostElements) ? std::optional(evaluateKnown(tensor.getDefiningOp())) : std::nullopt;
}

std::optional<Shape> getKnownSizes(Value tensor, SizeAlgebra &algebra) {
  RankedTensorType type = getTensorType(tensor);
  if (!isa<IntegerType>(type.getElementType()) || isString(type.getElementType()) || !type.hasStaticShape() ||
      type.getNumElements() > kMostSizes)
    return std::nullopt;
  Shape sizes;
  if (auto scalars = tensor.getDefiningOp<FromScalarsOp>()) {
    for (Value scalar : scalars.getScalars())
      sizes.push_back(algebra.wrap(scalar));
    return sizes;
  }
  std::optional<HostTensor> value = getKnownValue(tensor, kMostSizes);
  if (!value)
    return std::nullopt;
  for (int64_t index = 0; index < value->getCount(); ++index)
    sizes.push_back(value->getInteger(index));
  return sizes;
}

static bool takesTooLong(Operation *op) {
  return hasTerms(op) && cast<Primitive>(op).getWork().countAllTerms<double>(getStaticShape) > kMostWork;
}

/// A fold must not make the program much larger than the constants that it replaces.
static bool isWorthEvaluating(Operation *op) {
  SmallVector<Value> inputs = getTensorOperands(op);
  int64_t allowed = kFreeElements;
  for (Value input : inputs)
    if (input.getDefiningOp<ConstantOp>())
      allowed += getTensorType(input).getNumElements();
  int64_t count = getTensorType(op->getResult(0)).getNumElements();
  // Even a tiny filter keeps its codes, so that its sums are those of integers.
  if (decodes(op) && (count > kMostSizes || getTensorType(op->getResult(0)).getRank() > 1))
    return false;
  return !isa<BroadcastOp, IotaOp, UnpackOp, WatchOp, RuleOp>(op) && (count <= allowed || isa<PackOp>(op)) &&
         llvm::all_of(inputs, [&](Value input) { return isKnown(input, allowed); }) && !takesTooLong(op);
}

/// Panels take the place of their weights, and a program that had to pack those would do so in every call.
static bool affords(Operation *op) {
  RankedTensorType type = getTensorType(op->getResult(0));
  return (isa<PackOp>(op) && op->getOperand(0).getDefiningOp<ConstantOp>()) ||
         affordConstant(op->getContext(), type.getNumElements() * getElementBytes(type.getElementType()));
}

/// The ops that a known op is computed from, and then the op itself.
static void collectKnownOps(Operation *op, llvm::SetVector<Operation *> &ops) {
  for (Value operand : op->getOperands())
    collectKnownOps(operand.getDefiningOp(), ops);
  ops.insert(op);
}

/// The ops may change or go before the constant is needed, so the recipe has copies of them.
static Recipe makeRecipe(ArrayRef<Operation *> ops, SmallVector<ElementsAttr> inputs) {
  auto copies = std::make_shared<Block>();
  IRMapping values;
  std::string formula;
  llvm::raw_string_ostream stream(formula);
  for (Operation *op : ops) {
    copies->push_back(op->clone(values));
    stream << op->getName() << op->getResult(0).getType();
    if (!isa<ConstantOp>(op))
      stream << op->getAttrDictionary();
    for (Value operand : op->getOperands())
      stream << " %" << llvm::find(ops, operand.getDefiningOp()) - ops.begin();
    stream << "\n";
  }
  return {std::move(inputs), formula, [copies] { return evaluateKnown(&copies->back()).toBytes(); }};
}

static std::optional<Tensor> foldToConstant(Operation *op, Emitter &emitter) {
  llvm::SetVector<Operation *> ops;
  collectKnownOps(op, ops);
  SmallVector<ElementsAttr> inputs;
  for (Operation *known : ops)
    if (auto constant = dyn_cast<ConstantOp>(known))
      inputs.push_back(constant.getValue());
  RankedTensorType type = getTensorType(op->getResult(0));
  if (!isWorthDeferring(type, inputs)) {
    if (!affords(op))
      return std::nullopt;
    llvm::for_each(inputs, materialize);
    return emitter.constant(evaluateKnown(op));
  }
  if (isa<ReshapeOp>(op) && op->getOperand(0).getDefiningOp<ConstantOp>())
    return emitter.constant(retype(inputs.front(), type));
  Recipe recipe = makeRecipe(ops.getArrayRef(), inputs);
  if (ElementsAttr earlier = findMadeConstant(op->getContext(), recipe))
    return emitter.constant(earlier);
  return affords(op) ? std::optional(emitter.lazyConstant(type, std::move(recipe))) : std::nullopt;
}

bool countsElements(Size size) { return SizeAlgebra::fits(size, 32, kShortAxis); }

std::optional<Size> getExactSize(Size size, Type element) {
  if (element.isInteger(32))
    return SizeAlgebra::wrapToInt32(size);
  return SizeAlgebra::fits(size, 64, kShortAxis) ? std::optional(size) : std::nullopt;
}

/// Sums and products may wrap later as well as now, so they stay polynomials.
static std::optional<Size> applyToSizes(Function function, Type element, Size a, Size b) {
  if (function == Function::Max || function == Function::Min) {
    std::optional<Size> first = getExactSize(a, element);
    std::optional<Size> second = getExactSize(b, element);
    if (!first || !second)
      return std::nullopt;
    return function == Function::Max ? maximum(*first, *second) : minimum(*first, *second);
  }
  switch (function) {
  case Function::Convert:
    return element.isInteger(32) ? SizeAlgebra::wrapToInt32(a) : a;
  case Function::Neg:
    return -a;
  case Function::Add:
    return a + b;
  case Function::Sub:
    return a - b;
  case Function::Mul:
    return a * b;
  default:
    return std::nullopt;
  }
}

/// Lets the interpreter move the sizes' numbers about, so that each op's meaning is written once.
static Shape moveSizes(Operation *op, ArrayRef<Shape> inputs) {
  Shape numbered = {0}; // A gather gives 0 for an index out of range.
  SmallVector<HostTensor> numbers;
  for (auto [position, operand, sizes] : llvm::enumerate(getTensorOperands(op), inputs)) {
    bool isIndices = isa<GatherOp>(op) && position == 1;
    RankedTensorType type = getTensorType(operand);
    HostTensor &tensor = numbers.emplace_back(type.getElementType(), type.getShape());
    for (int64_t index = 0; index < tensor.getCount(); ++index) {
      tensor.setInteger(index, isIndices ? sizes[index].getStatic() : std::ssize(numbered));
      numbered.push_back(sizes[index]);
    }
  }
  HostTensor moved = evaluate(op, numbers, getConstantScalar);
  Shape result;
  for (int64_t index = 0; index < moved.getCount(); ++index)
    result.push_back(numbered[moved.getInteger(index)]);
  return result;
}

static std::optional<Shape> computeSizes(Operation *op, ArrayRef<Shape> inputs) {
  auto isConstant = [](Size size) { return size.getKnown().has_value(); };
  if (isa<ReshapeOp, BroadcastOp, TransposeOp, SliceOp, PadOp, ConcatOp>(op) ||
      (isa<GatherOp>(op) && llvm::all_of(inputs[1], isConstant)))
    return moveSizes(op, inputs);
  Type element = getTensorType(op->getOperand(0)).getElementType();
  if (auto map = dyn_cast<MapOp>(op)) {
    Shape result;
    for (auto [a, b] : llvm::zip_equal(inputs.front(), inputs.back())) {
      std::optional<Size> size = applyToSizes(map.getFunction(), element, a, b);
      if (!size)
        return std::nullopt;
      result.push_back(*size);
    }
    return result;
  }
  auto reduce = dyn_cast<ReduceOp>(op);
  if (!reduce || reduce.getType().getNumElements() != 1)
    return std::nullopt;
  std::optional<Size> total = inputs[0].front();
  for (Size size : llvm::drop_begin(inputs[0]))
    total = total ? applyToSizes(reduce.getFunction(), element, *total, size) : std::nullopt;
  return total ? std::optional(Shape{*total}) : std::nullopt;
}

/// Sizes are 64 bits wide, so narrower types, which wrap sooner, are left to kernels.
static bool holdsSizes(Value tensor) {
  RankedTensorType type = getTensorType(tensor);
  Type element = type.getElementType();
  return (element.isSignlessInteger(32) || element.isSignlessInteger(64)) && type.hasStaticShape() &&
         type.getNumElements() <= kMostSizes;
}

static std::optional<Tensor> foldSizes(Operation *op, Emitter &emitter) {
  SmallVector<Value> operands = getTensorOperands(op);
  if (!holdsSizes(op->getResult(0)) || !llvm::all_of(operands, holdsSizes) ||
      llvm::none_of(operands, [](Value operand) { return operand.getDefiningOp<FromScalarsOp>(); }))
    return std::nullopt;
  SmallVector<Shape> inputs;
  for (Value operand : operands) {
    std::optional<Shape> sizes = getKnownSizes(operand, emitter.sizes);
    if (!sizes)
      return std::nullopt;
    inputs.push_back(*sizes);
  }
  std::optional<Shape> sizes = computeSizes(op, inputs);
  if (!sizes)
    return std::nullopt;
  RankedTensorType type = getTensorType(op->getResult(0));
  return emitter.fromSizes(*sizes, type.getElementType(), type.getShape());
}

std::optional<Tensor> tryToFold(Operation *op, Emitter &emitter) {
  RankedTensorType type = getTensorType(op->getResult(0));
  if (!type.hasStaticShape())
    return std::nullopt;
  if (type.getNumElements() == 0 && !isa<UnpackOp, WatchOp, RuleOp>(op))
    return emitter.constant(HostTensor(type.getElementType(), type.getShape()));
  if (!hasConstantScalars(op))
    return std::nullopt;
  if (isWorthEvaluating(op))
    return foldToConstant(op, emitter);
  return foldSizes(op, emitter);
}

} // namespace sluice
