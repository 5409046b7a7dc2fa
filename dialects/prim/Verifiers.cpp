// The rules of the `prim` ops that ODS cannot state.
#include "dialects/common/Devices.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Functions.h"
#include "dialects/prim/RuntimeOps.h"
#include "dialects/prim/Sizes.h"
#include "dialects/prim/Winograd.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace sluice::prim {

using Shape = SmallVector<int64_t>;

static Type getElement(Value tensor) { return getTensorType(tensor).getElementType(); }

static ArrayRef<int64_t> getShape(Value tensor) { return getTensorType(tensor).getShape(); }

static LogicalResult verifyResultShape(Operation *op, ArrayRef<int64_t> expected) {
  if (getShape(op->getResult(0)) == expected)
    return success();
  return op->emitOpError("must have a result of shape ") << describeShape(expected);
}

static LogicalResult verifyElementsKept(Operation *op, ValueRange inputs) {
  for (Value input : inputs)
    if (getElement(input) != getElement(op->getResult(0)))
      return op->emitOpError("must keep the element type ") << getElement(input);
  return success();
}

static LogicalResult verifyAscendingAxes(Operation *op, ArrayRef<int64_t> axes, int64_t rank) {
  int64_t previous = -1;
  for (int64_t axis : axes) {
    if (axis <= previous || axis >= rank)
      return op->emitOpError("needs ascending axes below ") << rank << ", but has [" << axes << "]";
    previous = axis;
  }
  return success();
}

static LogicalResult verifyAxis(Operation *op, uint64_t axis, Value tensor) {
  return verifyAscendingAxes(op, static_cast<int64_t>(axis), getTensorType(tensor).getRank());
}

static LogicalResult verifyOnePerAxis(Operation *op, size_t rank, ArrayRef<size_t> counts) {
  if (llvm::all_of(counts, [&](size_t count) { return count == rank; }))
    return success();
  return op->emitOpError("needs ") << rank << " axes in its result and in each of its lists";
}

static LogicalResult verifyPositive(Operation *op, StringRef name, ArrayRef<int64_t> values) {
  if (llvm::all_of(values, [](int64_t value) { return value > 0; }))
    return success();
  return op->emitOpError("needs positive ") << name;
}

static LogicalResult verifyCombiner(Operation *op, Function function, Value input) {
  if (!isCombiner(function) || !accepts(function, getElement(input)))
    return op->emitOpError("cannot combine ") << getElement(input) << " with " << stringifyEnum(function);
  return verifyElementsKept(op, input);
}

static bool allSucceeded(ArrayRef<LogicalResult> results) { return llvm::all_of(results, succeeded); }

LogicalResult verifySizedResult(Operation *op) {
  auto type = dyn_cast<RankedTensorType>(op->getResult(0).getType());
  if (!type || !getDType(type.getElementType()))
    return op->emitOpError("must give a ranked tensor of a supported element type");
  for (Value operand : getTensorOperands(op))
    if ((isOnGpu(operand) != isOnGpu(type)) != isa<TransferOp>(op))
      return op->emitOpError("must change the device if it is a transfer, and only then");
  size_t listed =
      isa<FromScalarsOp>(op) ? 0 : llvm::count_if(op->getOperandTypes(), llvm::IsaPred<IntegerType>);
  if (auto segments = op->getAttrOfType<DenseI32ArrayAttr>("operandSegmentSizes"))
    listed = segments.asArrayRef().back();
  if (listed != type.getNumDynamicDims())
    return op->emitOpError("must list the ") << type.getNumDynamicDims() << " dynamic sizes of its result";
  if (!isa<ReshapeOp>(op) && !llvm::all_of(getTensorOperands(op), hasExtents))
    return op->emitOpError("has an operand with unknown sizes; give them with prim.reshape");
  return success();
}

LogicalResult IotaOp::verify() {
  if (getType().getRank() != 1 || !getType().getElementType().isSignlessInteger(64))
    return emitOpError("must give a vector of i64");
  return success();
}

LogicalResult FromScalarsOp::verify() {
  if (!isa<IntegerType>(getType().getElementType()) || getScalars().empty() ||
      getType().getNumElements() != static_cast<int64_t>(getScalars().size()))
    return emitOpError("must give an integer tensor with one element for each scalar");
  return success();
}

static LogicalResult verifyCodeFunction(MapOp op) {
  bool makesCodes = op.getFunction() == Function::Saturate;
  Type first = getElement(op.getInputs().front());
  Type codes = makesCodes ? getElement(op) : first;
  Type reals = makesCodes ? first : getElement(op);
  bool areCodes = codes.isInteger(8) || codes.isInteger(16) || (!makesCodes && isHalf(codes));
  if (!areCodes || !reals.isF32() || !getElement(op.getInputs()[1]).isF32() ||
      !getElement(op.getInputs()[2]).isF32())
    return op.emitOpError() << stringifyEnum(op.getFunction())
                            << " is between float32 and codes of 8 or 16 bits";
  return success();
}

LogicalResult MapOp::verify() {
  Function function = getFunction();
  ValueRange inputs = getInputs();
  if (inputs.size() != getArity(function))
    return emitOpError() << stringifyEnum(function) << " takes " << getArity(function) << " operands";
  if (!llvm::all_of(inputs, [&](Value input) { return getShape(input) == getType().getShape(); }))
    return emitOpError("needs operands of the result's shape");
  if (function == Function::Dequantize || function == Function::Saturate)
    return verifyCodeFunction(*this);
  if (function == Function::Nibble && !getElement(*this).isSignlessInteger(8))
    return emitOpError("nibble takes i8");
  if (function == Function::Select) {
    if (!getElement(inputs.front()).isInteger(1))
      return emitOpError("select needs a condition of i1");
    inputs = inputs.drop_front();
  }
  Type element = getElement(inputs.front());
  Type result = getType().getElementType();
  if (!accepts(function, element) || element != getElement(inputs.back()))
    return emitOpError() << stringifyEnum(function) << " is not defined on these element types";
  if (isString(result) && function != Function::Select)
    return emitOpError("cannot make a string");
  if (function == Function::Complex)
    return result == ComplexType::get(element) ? success()
                                               : emitOpError("complex must keep the type of the parts");
  if (auto complex = dyn_cast<ComplexType>(element); complex && function != Function::Select)
    return result == complex.getElementType() ? success() : emitOpError("must give the type of the parts");
  if (isa<ComplexType>(result) && function != Function::Select)
    return emitOpError("cannot make a complex number");
  if (function == Function::Convert)
    return success();
  if (function == Function::Bitcast) {
    bool sameWidth = element.getIntOrFloatBitWidth() == result.getIntOrFloatBitWidth();
    return sameWidth ? success() : emitOpError("bitcast must keep the width");
  }
  if (isComparison(function))
    return result.isInteger(1) ? success() : emitOpError("a comparison must give i1");
  return verifyElementsKept(*this, inputs);
}

LogicalResult ReduceOp::verify() {
  if (getAxes().empty())
    return emitOpError("needs an axis");
  if (failed(verifyCombiner(*this, getFunction(), getInput())) ||
      failed(verifyAscendingAxes(*this, getAxes(), getInput().getType().getRank())))
    return failure();
  Shape kept;
  for (auto [axis, size] : llvm::enumerate(getShape(getInput())))
    if (!llvm::is_contained(getAxes(), axis))
      kept.push_back(size);
  return verifyResultShape(*this, kept);
}

LogicalResult ScanOp::verify() {
  return success(allSucceeded({verifyCombiner(*this, getFunction(), getInput()),
                               verifyAxis(*this, getAxis(), getInput()),
                               verifyResultShape(*this, getShape(getInput()))}));
}

LogicalResult PoolOp::verify() {
  return success(allSucceeded(
      {verifyCombiner(*this, getFunction(), getInput()),
       verifyOnePerAxis(*this, getShape(getInput()).size(),
                        {getType().getShape().size(), getWindow().size(), getLows().size(),
                         getStrides().size(), getDilations().size()}),
       verifyPositive(*this, "window sizes", getWindow()), verifyPositive(*this, "strides", getStrides()),
       verifyPositive(*this, "dilations", getDilations())}));
}

static LogicalResult verifyFactors(Operation *op) {
  ContractionTypes types = cast<Contraction>(op).getTypes();
  if ((types.arePairs() && types.left == types.right) || types.areCodes())
    return success();
  bool widensRight = types.accumulator.isF32() && (isHalf(types.right) || types.right.isSignlessInteger(8));
  return verifyElementsKept(op, op->getOperands().take_front(widensRight ? 1 : 2));
}

LogicalResult MatMulOp::verify() {
  ArrayRef<int64_t> lhs = getShape(getLhs());
  ArrayRef<int64_t> rhs = getShape(getRhs());
  if (lhs.size() < 2 || lhs.size() != rhs.size() || lhs.drop_back(2) != rhs.drop_back(2) ||
      lhs.back() != rhs.drop_back().back())
    return emitOpError("cannot multiply ") << describeShape(lhs) << " by " << describeShape(rhs);
  Shape expected(lhs);
  expected.back() = rhs.back();
  return success(allSucceeded({verifyFactors(*this), verifyResultShape(*this, expected)}));
}

LogicalResult ConvOp::verify() {
  ArrayRef<int64_t> input = getShape(getInput());
  ArrayRef<int64_t> filter = getShape(getFilter());
  ArrayRef<int64_t> result = getType().getShape();
  if (input.size() < 3 || filter.size() != input.size() || ShapedType::isDynamic(filter.back()))
    return emitOpError("needs a spatial axis, and a filter of the input's rank with static outputs");
  size_t spatial = input.size() - 2;
  size_t lows = getLows().empty() ? spatial : getLows().size();
  if (failed(verifyOnePerAxis(*this, spatial,
                              {result.size() - 2, lows, getStrides().size(), getDilations().size()})))
    return failure();
  auto groups = static_cast<int64_t>(getGroups());
  int64_t depth = filter.drop_back().back();
  if (groups < 1 || input.back() != (ShapedType::isDynamic(depth) ? depth : groups * depth) ||
      filter.back() % groups != 0 || result.back() != filter.back() || result.front() != input.front())
    return emitOpError("has a batch or channels that do not agree with its filter and groups");
  return success(allSucceeded({verifyFactors(*this), verifyPositive(*this, "strides", getStrides()),
                               verifyPositive(*this, "dilations", getDilations())}));
}

LogicalResult WinogradOp::verify() {
  ArrayRef<int64_t> input = getShape(getInput());
  ArrayRef<int64_t> filter = getShape(getFilter());
  ArrayRef<int64_t> transformed = getShape(getTransformed());
  ArrayRef<int64_t> result = getType().getShape();
  if (input.size() != 4 || filter.size() != 4 || transformed.size() != 4 || result.size() != 4 ||
      getLows().size() != 2)
    return emitOpError("needs two spatial axes");
  if (filter[0] != filter[1] || transformed[0] != transformed[1] ||
      !Winograd::exists(transformed[0], filter[0]))
    return emitOpError("needs 4 or 6 points along each axis, and 3 or 5 taps, which are fewer");
  if (ShapedType::isDynamicShape(filter) || filter.drop_front(2) != transformed.drop_front(2) ||
      getShape(getScales()) != ArrayRef(filter[2]) || input[3] != filter[2] || result[3] != filter[3] ||
      result[0] != input[0])
    return emitOpError("has a batch or channels that do not agree with its filter");
  for (Value weights : {getFilter(), getTransformed()}) {
    auto panels = weights.getDefiningOp<UnpackOp>();
    if (!getType().getElementType().isF32() || !panels || panels.getAxis() != 0 || panels.getGroups() != 1 ||
        getShape(panels.getInput()).back() != kFloatPanelWidth)
      return emitOpError(
          "needs filters of float32 that are unpacked along axis 0, from panels of 16 columns");
  }
  return verifyElementsKept(*this, {getInput(), getFilter(), getTransformed(), getScales()});
}

LogicalResult ReshapeOp::verify() {
  RankedTensorType input = getInput().getType();
  if (input.hasStaticShape() && getType().hasStaticShape() &&
      input.getNumElements() != getType().getNumElements())
    return emitOpError("must keep the number of elements");
  return verifyElementsKept(*this, getInput());
}

LogicalResult BroadcastOp::verify() {
  ArrayRef<int64_t> input = getShape(getInput());
  if (getAxes().size() != input.size())
    return emitOpError("must place each axis of its input");
  if (failed(verifyAscendingAxes(*this, getAxes(), getType().getRank())) ||
      failed(verifyAscendingAxes(*this, getStretch(), std::ssize(input))))
    return failure();
  for (auto [axis, size] : llvm::enumerate(input)) {
    bool stretches = llvm::is_contained(getStretch(), axis);
    if (stretches ? !ShapedType::isDynamic(size) : size != getType().getDimSize(getAxes()[axis]))
      return emitOpError("must keep the size of axis ") << axis << ", or stretch a dynamic one";
  }
  return verifyElementsKept(*this, getInput());
}

LogicalResult TransposeOp::verify() {
  ArrayRef<int64_t> input = getShape(getInput());
  if (getPermutation().size() != input.size() || !isPermutationVector(getPermutation()))
    return emitOpError("must name each of ")
           << input.size() << " axes once, but has [" << getPermutation() << "]";
  return success(allSucceeded({verifyElementsKept(*this, getInput()),
                               verifyResultShape(*this, applyPermutation(input, getPermutation()))}));
}

LogicalResult SliceOp::verify() {
  return success(allSucceeded(
      {verifyElementsKept(*this, getInput()),
       verifyOnePerAxis(*this, getShape(getInput()).size(),
                        {getType().getShape().size(), getStarts().size(), getStrides().size()})}));
}

LogicalResult PadOp::verify() {
  if (getPadding().getType().getRank() != 0)
    return emitOpError("needs a scalar to pad with");
  return success(allSucceeded(
      {verifyElementsKept(*this, {getInput(), getPadding()}), verifyPositive(*this, "strides", getStrides()),
       verifyOnePerAxis(*this, getShape(getInput()).size(),
                        {getType().getShape().size(), getLows().size(), getStrides().size()})}));
}

LogicalResult ConcatOp::verify() {
  if (getInputs().empty())
    return emitOpError("needs an input");
  if (failed(verifyAxis(*this, getAxis(), getResult())))
    return failure();
  for (Value input : getInputs()) {
    Shape shape(getShape(input));
    if (shape.size() > getAxis())
      shape[getAxis()] = getType().getDimSize(getAxis());
    if (failed(verifyResultShape(*this, shape)))
      return failure();
  }
  return verifyElementsKept(*this, getInputs());
}

LogicalResult GatherOp::verify() {
  if (!isa<IntegerType>(getElement(getIndices())))
    return emitOpError("needs integer indices");
  if (failed(verifyAxis(*this, getAxis(), getInput())))
    return failure();
  Shape expected(getShape(getInput()).take_front(getAxis()));
  llvm::append_range(expected, getShape(getIndices()));
  llvm::append_range(expected, getShape(getInput()).drop_front(getAxis() + 1));
  return success(allSucceeded({verifyElementsKept(*this, getInput()), verifyResultShape(*this, expected)}));
}

LogicalResult ScatterOp::verify() {
  ArrayRef<int64_t> input = getShape(getInput());
  ArrayRef<int64_t> indices = getShape(getIndices());
  if (input.size() != 2 || indices.size() != 1 || !isa<IntegerType>(getElement(getIndices())) ||
      getShape(getUpdates()) != ArrayRef{indices[0], input[1]})
    return emitOpError("needs a matrix, a vector of integer indices, and one row of updates for each index");
  std::optional<Function> function = getFunction();
  if (function == Function::Sub || function == Function::Div)
    function = Function::Add;
  if (function && failed(verifyCombiner(*this, *function, getInput())))
    return failure();
  return success(
      allSucceeded({verifyElementsKept(*this, {getInput(), getUpdates()}), verifyResultShape(*this, input)}));
}

template <typename Op>
static LogicalResult verifyPanels(Op op, Value plain, Value packed) {
  uint64_t axis = op.getAxis();
  auto groups = static_cast<int64_t>(op.getGroups());
  auto interleaved = static_cast<int64_t>(op.getInterleaved());
  if (failed(verifyAxis(op, axis, plain)) || failed(verifyPositive(op, "groups", groups)))
    return failure();
  ArrayRef<int64_t> inner = getShape(plain).drop_front(axis).drop_back();
  if (interleaved != 1 &&
      (interleaved != kCodesInWord || inner.empty() || inner.back() < 0 || inner.back() % interleaved != 0))
    return op->emitOpError("can interleave only 4 rows, and needs a multiple of that");
  int64_t width = getShape(packed).empty() ? 0 : getShape(packed).back();
  if (!llvm::is_contained({4, 8, 16}, width))
    return op->emitOpError("needs panels of 4, 8 or 16 columns");
  Shape expected(getShape(plain));
  int64_t panels = std::exchange(expected.back(), width);
  if (!ShapedType::isDynamic(panels))
    panels = groups * llvm::divideCeilSigned(panels / groups, width);
  expected.insert(expected.begin() + axis, panels);
  if (getShape(packed) != ArrayRef(expected))
    return op->emitOpError("needs panels of shape ") << describeShape(expected);
  return verifyElementsKept(op, op->getOperand(0));
}

LogicalResult PackOp::verify() { return verifyPanels(*this, getInput(), getResult()); }

LogicalResult UnpackOp::verify() { return verifyPanels(*this, getResult(), getInput()); }

LogicalResult TransferOp::verify() {
  return success(
      allSucceeded({verifyElementsKept(*this, getInput()), verifyResultShape(*this, getShape(getInput()))}));
}

LogicalResult WatchOp::verify() {
  return getInput().getType() == getType() ? success() : emitOpError("must keep its input's type");
}

LogicalResult RuleOp::verify() {
  bool takesTwo = llvm::is_contained(
      {Rule::CrossEntropy, Rule::DivNoNan, Rule::MulNoNan, Rule::Xdivy, Rule::Xlogy}, getRule());
  if (getInputs().size() != (takesTwo ? 2 : 1) || !llvm::all_of(getInputs(), hasExtents))
    return emitOpError("needs the inputs of its rule, with their sizes");
  return getValue().getType() == getType() ? success() : emitOpError("must keep its value's type");
}

LogicalResult GradientOp::verify() {
  if (!llvm::equal(getYs().getTypes(), getDys().getTypes()) ||
      !llvm::equal(getXs().getTypes(), getResultTypes()))
    return emitOpError("needs gradients of the types of its ys and xs");
  return success();
}

LogicalResult CustomGradientOp::verifyRegions() {
  if (!llvm::equal(getValues().getTypes(), getResultTypes()))
    return emitOpError("must give the types of its values");
  if (getFormula().empty() != getRefusal().has_value())
    return emitOpError("needs either a formula or a refusal");
  if (getFormula().empty())
    return success();
  auto yield = dyn_cast<GradientYieldOp>(getFormula().front().getTerminator());
  if (!yield || !llvm::equal(getFormula().getArgumentTypes(), getResultTypes()) ||
      !llvm::equal(yield.getGradients().getTypes(), getInputs().getTypes()))
    return emitOpError("needs a formula from the types of its values to those of its inputs");
  return success();
}

LogicalResult DimOp::verify() {
  if (hasExtents(getInput()))
    return emitOpError("is only for a tensor that does not list its sizes");
  if (failed(verifyAxis(*this, getAxis(), getInput())))
    return failure();
  return getInput().getType().isDynamicDim(getAxis()) ? success() : emitOpError("needs a dynamic axis");
}

LogicalResult ExtractOp::verify() {
  RankedTensorType type = getInput().getType();
  if (!isa<IntegerType>(type.getElementType()) || !type.hasStaticShape() ||
      getPosition() >= static_cast<uint64_t>(type.getNumElements()))
    return emitOpError("needs a position inside an integer tensor of static shape");
  return isOnGpu(type) ? emitOpError("needs a tensor on the host") : success();
}

LogicalResult CheckOp::verify() {
  if (getMessage().count("{}") != getValues().size())
    return emitOpError("needs one value for each {} in its message");
  return success();
}

LogicalResult CallOp::verify() {
  size_t dynamicSizes = 0;
  for (Value output : getOutputs())
    dynamicSizes += getTensorType(output).getNumDynamicDims();
  if (llvm::any_of(getOwned(), [&](uint64_t input) { return input >= getInputs().size(); }))
    return emitOpError("can own only its inputs");
  if (getSizes().size() != (getAllocates() ? 0 : dynamicSizes) || !llvm::all_of(getInputs(), hasExtents))
    return emitOpError("must know the sizes of its inputs and list those of its results");
  return verifyRuntimeCall(*this, getCallee(), getInputs().getTypes(), getResultTypes());
}

LogicalResult verifyVariableUse(Operation *op, FlatSymbolRefAttr variable, Type type,
                                SymbolTableCollection &symbols) {
  auto declaration = symbols.lookupNearestSymbolFrom<VariableOp>(op, variable);
  if (!declaration || declaration.getRole() == Role::Frozen)
    return op->emitOpError("needs a variable ") << variable;
  if (type && declaration.getType() != type)
    return op->emitOpError("needs a variable ") << variable << " of type " << type;
  return success();
}

LogicalResult HasValueOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  return verifyVariableUse(*this, getVariableAttr(), nullptr, symbolTable);
}

LogicalResult LoadOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  return verifyVariableUse(*this, getVariableAttr(), getType(), symbolTable);
}

LogicalResult StoreOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  if (!hasExtents(getValue()))
    return emitOpError("must know the sizes of its value");
  return verifyVariableUse(*this, getVariableAttr(), getValue().getType(), symbolTable);
}

LogicalResult verifyKernelBody(Operation *op, KernelKind kind, Type resultType) {
  Block &body = op->getRegion(0).front();
  auto yield = dyn_cast<YieldOp>(body.back());
  if (!yield || yield.getValue().getType() != resultType || !yield.getValue().getDefiningOp())
    return op->emitOpError("must compute and yield a ") << resultType;
  bool hasMembers = kind == KernelKind::Concat || kind == KernelKind::Chain;
  for (Operation &inner : body.without_terminator())
    if ((isa<FusionOp>(inner) && !hasMembers) || isa<TransferOp>(inner) ||
        (!inner.hasTrait<SizedResult>() && !isa<arith::ConstantOp>(inner)))
      return inner.emitOpError("cannot be part of a kernel");
  if (llvm::is_contained({KernelKind::Cublas, KernelKind::Cudnn, KernelKind::Attention}, kind) &&
      !isOnGpu(resultType))
    return op->emitOpError("is of a kind that only a GPU has");
  if (kind == KernelKind::Chain && !yield.getValue().getDefiningOp<FusionOp>())
    return op->emitOpError("must yield its last member");
  return success();
}

LogicalResult FusionOp::verifyRegions() { return verifyKernelBody(*this, getKind(), getType()); }

} // namespace sluice::prim
