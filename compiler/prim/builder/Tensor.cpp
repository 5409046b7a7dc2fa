#include "compiler/prim/builder/Tensor.h"

#include "compiler/prim/builder/Complex.h"
#include "compiler/prim/builder/Emitter.h"
#include "compiler/prim/builder/Folding.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Functions.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using sluice::prim::Function;

namespace sluice {

Axes getAxisRange(int64_t begin, int64_t end) {
  return llvm::to_vector(llvm::seq(begin, std::max(begin, end)));
}

SmallVector<Value> getValues(ArrayRef<Tensor> tensors) {
  return llvm::to_vector_of<Value>(llvm::map_range(tensors, [](Tensor tensor) { return tensor.getValue(); }));
}

Shape Tensor::shape() const {
  Shape sizes;
  for (const prim::Extent &extent : prim::getExtents(value)) {
    sizes.push_back(extent.value ? Size(emitter->sizes, extent.value) : extent.fixed);
    SizeAlgebra::assumeAxis(sizes.back());
  }
  return sizes;
}

Shape Tensor::toSizes() const {
  if (std::optional<Shape> known =
          emitter->hasFailed() ? std::nullopt : getKnownSizes(value, emitter->sizes)) {
    for (Size &size : *known)
      if (element().isSignlessInteger(32) && !countsElements(size))
        size = SizeAlgebra::wrapToInt32(size);
    return *known;
  }
  Shape sizes;
  for (int64_t position = 0; position < getType().getNumElements(); ++position)
    sizes.push_back(
        emitter->sizes.wrap(prim::ExtractOp::create(emitter->builder, emitter->location, value, position)));
  return sizes;
}

Tensor Tensor::scalar(double number) const { return emitter->scalar(element(), number); }

Tensor Tensor::scalar(Size number) const {
  return emitter->fromSizes(number, emitter->builder.getI64Type(), {}).to(element());
}

Tensor Tensor::to(Type type) const {
  return type == element() ? *this : map(Function::Convert, {*this}, type);
}

Tensor Tensor::reshape(ArrayRef<Size> newShape) const {
  if (ArrayRef(shape()) == newShape)
    return *this;
  if (prim::ConstantOp splat = prim::getSplatSource(value); splat && splat.getResult() != value)
    return Tensor(*emitter, splat).broadcastTo(newShape);
  Value source = prim::skipReshapes(value);
  if (prim::hasExtents(source) && ArrayRef(Tensor(*emitter, source).shape()) == newShape)
    return {*emitter, source};
  return emitter->create<prim::ReshapeOp>(element(), newShape, source);
}

Tensor Tensor::withShape(ArrayRef<Size> expected, const Twine &what) const {
  for (auto [size, wanted] : llvm::zip_equal(shape(), expected))
    emitter->requireEqual(size, wanted, what);
  return reshape(expected);
}

Tensor Tensor::withSize(int64_t axis, Size expected, const Twine &what) const {
  Shape sizes = shape();
  sizes[axis < 0 ? axis + rank() : axis] = expected;
  return withShape(sizes, what);
}

Value Tensor::castTo(RankedTensorType type) const {
  if (type == getType())
    return value;
  SmallVector<Value> dynamicSizes;
  for (auto [wanted, size] : llvm::zip_equal(type.getShape(), shape()))
    if (ShapedType::isDynamic(wanted))
      dynamicSizes.push_back(emitter->sizes.materialize(size));
  return prim::ReshapeOp::create(emitter->builder, emitter->location, type, value, dynamicSizes);
}

Tensor Tensor::insertAxis(int64_t axis) const {
  Shape sizes = shape();
  sizes.insert(sizes.begin() + axis, 1);
  return reshape(sizes);
}

Tensor Tensor::alongAxis(int64_t axis, int64_t fullRank) const {
  Shape sizes(fullRank - axis, 1);
  sizes.front() = count();
  return reshape(sizes);
}

Tensor Tensor::broadcastTo(ArrayRef<Size> target) const {
  Shape result(target);
  Shape kept;
  Axes axes;
  Axes stretch;
  int64_t axis = std::ssize(target) - rank();
  for (Size size : shape()) {
    Size &wanted = result[axis++];
    if (size == 1)
      continue;
    emitter->require(isEqual(size, wanted) || isEqual(size, 1), "a size of {} cannot be broadcast to {}",
                     {size, wanted});
    if (size.getKnown())
      wanted = size;
    else if (size != wanted)
      stretch.push_back(std::ssize(kept));
    kept.push_back(size);
    axes.push_back(axis - 1);
  }
  if (prim::ConstantOp splat = prim::getSplatSource(value); splat && !result.empty())
    return emitter->create<prim::BroadcastOp>(element(), result, splat, Axes(), Axes());
  if (stretch.empty() && llvm::count(result, 1) + kept.size() == result.size())
    return reshape(result);
  return emitter->create<prim::BroadcastOp>(element(), result, reshape(kept).value, axes, stretch);
}

Tensor Tensor::transpose(ArrayRef<int64_t> permutation) const {
  Shape sizes = shape();
  Shape result;
  Axes moved;
  for (int64_t axis : permutation) {
    result.push_back(sizes[axis]);
    if (sizes[axis] != 1)
      moved.push_back(axis);
  }
  if (llvm::is_sorted(moved) || prim::getSplatSource(value))
    return reshape(result);
  return emitter->create<prim::TransposeOp>(element(), result, value, permutation);
}

Tensor Tensor::swapAxes(int64_t first, int64_t second) const {
  Axes permutation = getAxisRange(0, rank());
  std::swap(permutation[first], permutation[second]);
  return transpose(permutation);
}

Tensor Tensor::moveAxis(int64_t from, int64_t to) const {
  Axes permutation = getAxisRange(0, rank());
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + to, from);
  return transpose(permutation);
}

Tensor Tensor::slice(ArrayRef<Size> starts, ArrayRef<Size> newShape, ArrayRef<int64_t> strides) const {
  if (ArrayRef(shape()) == newShape && llvm::count(strides, 1) == rank())
    return *this;
  return emitter->create<prim::SliceOp>(element(), newShape, value, emitter->materialize(starts), strides);
}

Tensor Tensor::slice(int64_t axis, Size start, Size length, int64_t stride) const {
  Shape starts(rank(), 0);
  Shape sizes = shape();
  Axes strides(rank(), 1);
  starts[axis] = start;
  sizes[axis] = length;
  strides[axis] = stride;
  return slice(starts, sizes, strides);
}

Tensor Tensor::pad(Tensor padding, ArrayRef<Size> lows, ArrayRef<Size> newShape,
                   ArrayRef<int64_t> strides) const {
  Axes steps = strides.empty() ? Axes(rank(), 1) : Axes(strides);
  if (ArrayRef(shape()) == newShape && llvm::count(lows, 0) == rank() && llvm::count(steps, 1) == rank())
    return *this;
  return emitter->create<prim::PadOp>(element(), newShape, value, padding.value, emitter->materialize(lows),
                                      steps);
}

Tensor Tensor::gather(Tensor indices, int64_t axis) const {
  Shape sizes = shape();
  Shape chosen = indices.shape();
  sizes.insert(sizes.erase(sizes.begin() + axis), chosen.begin(), chosen.end());
  return emitter->create<prim::GatherOp>(element(), sizes, value, indices.value, axis);
}

static void checkAccepts(Emitter &emitter, Function function, Type element) {
  if (!prim::accepts(function, element))
    (void)emitter.fail("it is not defined on {0}", describeElement(element));
}

Tensor Tensor::scatter(std::optional<Function> function, Tensor indices, Tensor updates) const {
  if (isComplex(*this) && (function == Function::Add || function == Function::Sub))
    return makeComplex(realPart(*this).scatter(function, indices, realPart(updates)),
                       imaginaryPart(*this).scatter(function, indices, imaginaryPart(updates)));
  if (isComplex(*this) && (function == Function::Mul || function == Function::Div)) {
    // Each update gets the product of all that go to its row, so it does not matter which is stored last.
    Tensor products = combineComplex(Function::Mul, updates, [&](Function own, Tensor part) {
      Tensor neutral = emitter->scalar(prim::getIdentity(own, part.element())).broadcastTo(shape());
      return neutral.scatter(own, indices, part).gather(indices, 0);
    });
    return scatter(std::nullopt, indices, map(*function, {gather(indices, 0), products}));
  }
  if (function)
    checkAccepts(*emitter, *function, element());
  Shape sizes = shape();
  Size length = product(ArrayRef(sizes).drop_front());
  Shape rows = {sizes.front(), length};
  auto attribute = function ? prim::FunctionAttr::get(value.getContext(), *function) : nullptr;
  return emitter
      ->create<prim::ScatterOp>(element(), rows, attribute, reshape(rows).value,
                                indices.reshape(indices.count()).value,
                                updates.reshape({indices.count(), length}).value)
      .reshape(sizes);
}

Tensor Tensor::reduce(Function function, ArrayRef<int64_t> axes, bool keep) const {
  if (isComplex(*this) && (function == Function::Add || function == Function::Mul))
    return combineComplex(function, *this,
                          [&](Function own, Tensor part) { return part.reduce(own, axes, keep); });
  checkAccepts(*emitter, function, element());
  Shape result;
  Shape withOnes = shape();
  bool hasWork = false;
  for (auto [axis, size] : llvm::enumerate(withOnes)) {
    if (llvm::is_contained(axes, axis))
      hasWork |= std::exchange(size, 1) != 1;
    else
      result.push_back(size);
  }
  Tensor reduced =
      hasWork ? emitter->create<prim::ReduceOp>(element(), result, function, value, axes) : *this;
  return reduced.reshape(keep ? withOnes : result);
}

/// An axis that may or may not be summed is split in two, of which one has size 1.
Tensor Tensor::sumTo(ArrayRef<Size> source) const {
  Shape split;
  Shape result;
  Axes summed;
  for (auto [size, wanted] : llvm::zip_equal(shape(), source)) {
    Condition sums = size == wanted ? false : isEqual(wanted, 1);
    if (sums.getKnown() != false) {
      summed.push_back(std::ssize(split));
      split.push_back(select(sums, size, 1));
    }
    result.push_back(select(sums, 1, size));
    split.push_back(result.back());
  }
  return reshape(split).reduce(Function::Add, summed).reshape(result);
}

Tensor Tensor::scan(Function function, int64_t axis) const {
  if (isComplex(*this) && (function == Function::Add || function == Function::Mul))
    return combineComplex(function, *this, [&](Function own, Tensor part) { return part.scan(own, axis); });
  checkAccepts(*emitter, function, element());
  return emitter->create<prim::ScanOp>(element(), shape(), function, value, axis);
}

Shape broadcastShapes(Emitter &emitter, ArrayRef<Size> a, ArrayRef<Size> b) {
  Shape result(a.size() >= b.size() ? a : b);
  for (auto [size, first, second] : llvm::zip(llvm::reverse(result), llvm::reverse(a), llvm::reverse(b))) {
    if (emitter.onMeeting)
      emitter.onMeeting(first, second);
    size = SizeAlgebra::broadcast(first, second);
    for (Size given : {first, second})
      emitter.require(isEqual(given, size) || isEqual(given, 1), "the sizes {} and {} do not broadcast",
                      {first, second});
  }
  return result;
}

Tensor concat(ArrayRef<Tensor> inputs, int64_t axis) {
  Emitter &emitter = inputs.front().getEmitter();
  // A kernel has a loop for each of its inputs, so very many are joined in a tree.
  constexpr size_t kMostInputs = 16;
  if (inputs.size() > kMostInputs) {
    SmallVector<Tensor> joined;
    for (size_t first = 0; first < inputs.size(); first += kMostInputs)
      joined.push_back(concat(inputs.drop_front(first).take_front(kMostInputs), axis));
    return concat(joined, axis);
  }
  Shape shape = inputs.front().shape();
  for (Tensor input : inputs.drop_front())
    for (auto [index, size, other] : llvm::enumerate(shape, input.shape()))
      size = std::cmp_equal(index, axis) ? size + other
                                         : emitter.requireEqual(size, other, "the sizes beside the axis");
  SmallVector<Tensor> parts;
  for (Tensor input : inputs) {
    Shape partShape = shape;
    partShape[axis] = input.size(axis);
    if (partShape[axis] != 0)
      parts.push_back(input.reshape(partShape));
  }
  if (parts.size() <= 1)
    return parts.empty() ? inputs.front().reshape(shape) : parts.front();
  return emitter.create<prim::ConcatOp>(inputs.front().element(), shape, getValues(parts), axis);
}

Tensor matmul(Tensor lhs, Tensor rhs) {
  if (isComplex(lhs))
    return makeComplex(matmul(realPart(lhs), realPart(rhs)) - matmul(imaginaryPart(lhs), imaginaryPart(rhs)),
                       matmul(realPart(lhs), imaginaryPart(rhs)) + matmul(imaginaryPart(lhs), realPart(rhs)));
  Emitter &emitter = lhs.getEmitter();
  checkAccepts(emitter, Function::Mul, lhs.element());
  Size rows = lhs.size(-2);
  Size depth = emitter.requireEqual(lhs.size(-1), rhs.size(-2), "the inner sizes of the matrices");
  Size columns = rhs.size(-1);
  Shape lhsShape = lhs.shape();
  Shape rhsShape = rhs.shape();
  ArrayRef<Size> rhsBatch = ArrayRef(rhsShape).drop_back(2);
  Shape batch = broadcastShapes(emitter, ArrayRef(lhsShape).drop_back(2), rhsBatch);
  auto inBatch = [&](Size first, Size second) {
    Shape shape = batch;
    shape.append({first, second});
    return shape;
  };
  // With one matrix on the right, the batch is just more rows.
  if (product(rhsBatch) == 1) {
    Size allRows = product(batch) * rows;
    return emitter
        .create<prim::MatMulOp>(lhs.element(), {allRows, columns}, lhs.reshape({allRows, depth}).getValue(),
                                rhs.reshape({depth, columns}).getValue())
        .reshape(inBatch(rows, columns));
  }
  lhs = lhs.withSize(-1, depth, "").broadcastTo(inBatch(rows, depth));
  rhs = rhs.withSize(-2, depth, "").broadcastTo(inBatch(depth, columns));
  return emitter.create<prim::MatMulOp>(lhs.element(), inBatch(rows, columns), lhs.getValue(),
                                        rhs.getValue());
}

Tensor map(Function function, ArrayRef<Operand> operands, Type resultElement) {
  // The last tensor gives numbers their type, because that of `select`'s condition must not.
  Tensor model = llvm::find_if(llvm::reverse(operands), [](const Operand &operand) {
                   return static_cast<bool>(operand.tensor);
                 })->tensor;
  Emitter &emitter = model.getEmitter();
  bool makesComplex = function == Function::Convert && isa<ComplexType>(resultElement);
  if (makesComplex || (isComplex(model) && !prim::accepts(function, model.element()))) {
    auto get = [&](const Operand &operand) {
      return operand.tensor ? operand.tensor : model.scalar(operand.number);
    };
    if (Tensor result = mapComplex(function, get(operands.front()), get(operands.back()), resultElement))
      return result;
  }
  checkAccepts(emitter, function, model.element());
  SmallVector<Tensor> inputs;
  Shape shape;
  for (const Operand &operand : operands) {
    inputs.push_back(operand.tensor ? operand.tensor : model.scalar(operand.number));
    shape = broadcastShapes(emitter, shape, inputs.back().shape());
  }
  if (resultElement && function != Function::Complex)
    checkAccepts(emitter, Function::Convert, resultElement);
  else if (!resultElement)
    resultElement = prim::isComparison(function) ? emitter.builder.getI1Type() : model.element();

  bool allSplats = llvm::all_of(inputs, [](Tensor input) { return prim::getSplatSource(input.getValue()); });
  for (Tensor &input : inputs)
    input = allSplats ? Tensor(emitter, prim::getSplatSource(input.getValue())) : input.broadcastTo(shape);
  return emitter.create<prim::MapOp>(resultElement, allSplats ? Shape() : shape, function, getValues(inputs))
      .broadcastTo(shape);
}

static bool mayHaveGradient(Tensor x) {
  return x.getEmitter().keepsRules && !x.getEmitter().hasFailed() && (x.isReal() || isComplex(x)) &&
         !x.getValue().getDefiningOp<prim::ConstantOp>() && !prim::getSplatSource(x.getValue());
}

/// The formulas of the rules are for real numbers.
Tensor withRule(prim::Rule rule, Tensor y, ArrayRef<Tensor> inputs) {
  if (!mayHaveGradient(y) || (isComplex(y) && rule != prim::Rule::Through && rule != prim::Rule::Refused))
    return y;
  return y.getEmitter().create<prim::RuleOp>(y.element(), y.shape(), rule, y.getValue(), getValues(inputs));
}

Tensor stopGradient(Tensor x) {
  return mayHaveGradient(x)
             ? x.getEmitter().create<prim::WatchOp>(x.element(), x.shape(), x.getValue(), /*stops=*/true)
             : x;
}

Tensor shiftRows(Tensor logits) {
  return logits - stopGradient(logits.reduce(Function::Max, logits.rank() - 1, /*keep=*/true));
}

Tensor sumRows(Tensor x) { return x.reduce(Function::Add, x.rank() - 1, /*keep=*/true); }

} // namespace sluice
