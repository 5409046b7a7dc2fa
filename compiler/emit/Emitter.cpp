#include "compiler/emit/Emitter.h"

#include "compiler/emit/Folding.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Weights.h"
#include "dialects/prim/Sizes.h"
#include "runtime/core/Tensors.h"
#include "sluice_rt.h"

using namespace mlir;

namespace sluice {

Emitter::Emitter(Block *block, Block::iterator point, Location location)
    : builder(block, point), location(location), sizes(builder) {}

void Emitter::setSubject(Location newLocation, std::string newSubject) {
  location = newLocation;
  subject = std::move(newSubject);
}

LogicalResult Emitter::report(const std::string &message) {
  if (!std::exchange(failed, true))
    emitError(location) << subject << ": " << message;
  return failure();
}

void Emitter::require(Condition condition, const Twine &message, ArrayRef<Size> values) {
  if (condition.getKnown() == true)
    return;
  // Known values go into the text at once.
  std::string text;
  SmallVector<Value> unknown;
  std::string whole = message.str();
  StringRef rest = whole;
  bool failsNow = condition.getKnown() == false;
  const char *hole = failsNow ? "?" : "{}";
  for (Size value : values) {
    auto [before, after] = rest.split("{}");
    std::optional<int64_t> known = value.getKnown();
    text += before.str() + (known ? std::to_string(*known) : hole);
    if (!known)
      unknown.push_back(sizes.materialize(value));
    rest = after;
  }
  // Text from the model must not be taken for a hole.
  auto plain = [](StringRef words) { return llvm::join(llvm::split(words, "{}"), "{ }"); };
  text += plain(rest);
  if (failsNow)
    (void)report(text);
  else if (checked.insert(condition.getValue()).second)
    prim::CheckOp::create(builder, location, condition.getValue(), prim::Status::InvalidArgument,
                          plain(subject) + ": " + text, unknown);
}

Size Emitter::requireEqual(Size a, Size b, const Twine &what) {
  require(isEqual(a, b), what + " must be equal, but are {} and {}", {a, b});
  return b.getKnown() && !a.getKnown() ? b : a;
}

Size Emitter::requireNonNegative(Size size, const Twine &what) {
  require(size >= 0, what + " must not be negative, but is {}", size);
  SizeAlgebra::assumeNonNegative(size);
  return size.isNonNegative() ? size : 0;
}

void Emitter::requireAll(Tensor conditions, const Twine &message) {
  Size holds = conditions.reduceAll(prim::Function::Min).toSizes().front();
  require(isUnequal(holds, 0), message);
}

Tensor Emitter::wrap(Value value) {
  if (prim::hasExtents(value))
    return {*this, value};
  RankedTensorType type = prim::getTensorType(value);
  Shape shape;
  for (auto [axis, size] : llvm::enumerate(type.getShape())) {
    shape.push_back(
        ShapedType::isDynamic(size) ? sizes.wrap(prim::DimOp::create(builder, location, value, axis)) : size);
    SizeAlgebra::assumeNonNegative(shape.back());
  }
  return create<prim::ReshapeOp>(type.getElementType(), shape, value);
}

/// A tensor of equal elements is a broadcast scalar, which a kernel holds in a register.
Tensor Emitter::constant(ElementsAttr value) {
  auto type = cast<RankedTensorType>(value.getType());
  ConstantBytes content = getBytes(value);
  if (!content.splat || type.getRank() == 0)
    return {*this, prim::ConstantOp::create(builder, location, type, value)};
  Tensor element = constant(makeSplatConstant(type.clone(ArrayRef<int64_t>()), content.bytes));
  return element.broadcastTo(Shape(type.getShape()));
}

Tensor Emitter::constant(const HostTensor &value) {
  auto name = dyn_cast<NameLoc>(location);
  return constant(value.toConstant(name ? name.getName().getValue() : "folded"));
}

Tensor Emitter::scalar(Type element, double value) {
  HostTensor host(element, {});
  if (isa<FloatType>(element))
    host.setReal(0, value);
  else
    host.setInteger(0, static_cast<int64_t>(value));
  return constant(host);
}

Tensor Emitter::scalar(TypedAttr value) {
  return constant(
      DenseElementsAttr::get(RankedTensorType::get({}, value.getType()), ArrayRef<Attribute>(value)));
}

Tensor Emitter::iota(Size length) { return create<prim::IotaOp>(builder.getI64Type(), length); }

Tensor Emitter::fromSizes(ArrayRef<Size> list, Type element, ArrayRef<int64_t> shape) {
  if (!llvm::all_of(list, [](Size size) { return size.getKnown().has_value(); }))
    return {*this, prim::FromScalarsOp::create(builder, location, RankedTensorType::get(shape, element),
                                               materialize(list))};
  HostTensor host(element, shape);
  for (int64_t index = 0; index < host.getCount(); ++index)
    host.setInteger(index, list[index].getStatic());
  return constant(host);
}

SmallVector<Tensor> Emitter::call(StringRef callee, ArrayRef<Tensor> inputs,
                                  ArrayRef<std::pair<Type, Shape>> results) {
  SmallVector<Type> types;
  SmallVector<Value> dynamicSizes;
  for (const auto &[element, shape] : results)
    types.push_back(getType(element, shape, dynamicSizes));
  auto op = prim::CallOp::create(builder, location, types, callee, getValues(inputs), dynamicSizes);
  SmallVector<Tensor> outputs;
  for (auto [output, result] : llvm::zip_equal(op.getOutputs(), results))
    outputs.push_back(prim::hasExtents(output)
                          ? wrap(output)
                          : create<prim::ReshapeOp>(result.first, result.second, output));
  return outputs;
}

SmallVector<Value> Emitter::materialize(ArrayRef<Size> list) {
  return llvm::to_vector_of<Value>(llvm::map_range(list, [&](Size size) { return sizes.materialize(size); }));
}

RankedTensorType Emitter::getType(Type element, ArrayRef<Size> shape, SmallVector<Value> &dynamicSizes) {
  SmallVector<int64_t> staticShape;
  SmallVector<int64_t> factors;
  for (Size size : shape) {
    std::optional<int64_t> known = size.getKnown();
    if (!known) {
      SizeAlgebra::assumeNonNegative(size);
      dynamicSizes.push_back(sizes.materialize(size));
    }
    staticShape.push_back(known ? requireNonNegative(size, "a size").getStatic() : ShapedType::kDynamic);
    factors.push_back(std::max<int64_t>(known.value_or(1), 1));
  }
  if (runtime::countBytes(SLUICE_UINT8, factors.data(), static_cast<int32_t>(factors.size())) ==
      SLUICE_TOO_MANY_BYTES)
    (void)fail("a tensor of shape {0} is too large for any memory", describeShape(staticShape));
  return RankedTensorType::get(staticShape, element);
}

Tensor Emitter::fold(Operation *op) {
  std::optional<Tensor> folded = failed ? std::nullopt : tryToFold(op, *this);
  if (!folded)
    return {*this, op->getResult(0)};
  op->erase();
  return *folded;
}

} // namespace sluice
