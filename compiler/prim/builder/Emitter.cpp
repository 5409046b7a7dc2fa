#include "compiler/prim/builder/Emitter.h"

#include "compiler/prim/builder/Complex.h"
#include "compiler/prim/builder/Folding.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Weights.h"
#include "dialects/prim/RuntimeOps.h"
#include "dialects/prim/Sizes.h"
#include "runtime/base/Tensors.h"
#include "sluice_rt.h"

using namespace mlir;

namespace sluice {

Emitter::Emitter(Block *block, Block::iterator point, Location location)
    : builder(block, point), location(location), sizes(builder) {}

Emitter::Scope::Scope(Emitter &emitter, Block *block)
    : emitter(emitter), guard(emitter.builder), facts(emitter.facts.size()),
      assumptions(emitter.sizes.countAssumptions()), hadRaised(emitter.raised) {
  emitter.builder.setInsertionPointToEnd(block);
  ++emitter.scopes;
}

Emitter::Scope::~Scope() {
  --emitter.scopes;
  while (emitter.facts.size() > facts)
    emitter.facts.pop_back();
  emitter.sizes.keepAssumptions(assumptions);
  if (!hadRaised)
    emitter.recover();
}

void Emitter::setSubject(Location newLocation, std::string newSubject) {
  location = newLocation;
  subject = std::move(newSubject);
}

LogicalResult Emitter::report(const std::string &message) {
  if (isTrying)
    suspend();
  else if (!std::exchange(failed, true))
    emitError(location) << subject << ": " << message;
  return failure();
}

/// Text from the model must not be taken for a hole.
static std::string withoutHoles(StringRef words) { return llvm::join(llvm::split(words, "{}"), "{ }"); }

void Emitter::raise(prim::Status status, const Twine &message) {
  if (std::exchange(failed, true))
    return;
  raised = true;
  if (firstRaised.empty() && !isTrying)
    firstRaised = (subject + ": " + message).str();
  Value never = arith::ConstantOp::create(builder, location, builder.getBoolAttr(false));
  prim::CheckOp::create(builder, location, never, status, withoutHoles((subject + ": " + message).str()),
                        ValueRange());
}

bool Emitter::recover() {
  failed &= !raised;
  return std::exchange(raised, false);
}

void Emitter::require(Condition condition, const Twine &message, ArrayRef<Size> values, prim::Status status) {
  if (condition.getKnown() == true || failed)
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
  text += withoutHoles(rest);
  if (failsNow && scopes > 0)
    raise(status, text);
  else if (failsNow)
    (void)report(text);
  else if (establish(condition.getValue().getAsOpaquePointer()))
    prim::CheckOp::create(builder, location, condition.getValue(), status,
                          withoutHoles(subject) + ": " + text, unknown);
}

Size Emitter::requireEqual(Size a, Size b, const Twine &what) {
  if (onMeeting)
    onMeeting(a, b);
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
  auto inlined = dyn_cast<DenseElementsAttr>(value);
  if (!inlined || !inlined.isSplat() || inlined.empty() || type.getRank() == 0)
    return {*this, prim::ConstantOp::create(builder, location, type, value)};
  Tensor element = constant(makeSplatConstant(type.clone(ArrayRef<int64_t>()), getBytes(value).bytes));
  return element.broadcastTo(Shape(type.getShape()));
}

static StringRef getConstantName(Location location) {
  auto name = dyn_cast<NameLoc>(location);
  return name ? name.getName().getValue() : "folded";
}

Tensor Emitter::constant(const HostTensor &value) {
  return constant(value.toConstant(getConstantName(location)));
}

Tensor Emitter::lazyConstant(RankedTensorType type, Recipe recipe) {
  return constant(makeLazyConstant(type, std::move(recipe), getConstantName(location)));
}

Tensor Emitter::scalar(Type element, double value) {
  if (auto complex = dyn_cast<ComplexType>(element))
    return makeComplex(scalar(complex.getElementType(), value), 0.0);
  HostTensor host(element, {});
  if (isString(element) && value != 0)
    (void)fail("it is not defined on strings");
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
  if (isString(element))
    (void)fail("it cannot give strings");
  if (!llvm::all_of(list, [](Size size) { return size.getKnown().has_value(); }))
    return {*this, prim::FromScalarsOp::create(builder, location, RankedTensorType::get(shape, element),
                                               materialize(list))};
  HostTensor host(element, shape);
  for (int64_t index = 0; index < host.getCount(); ++index)
    host.setInteger(index, list[index].getStatic());
  return constant(host);
}

prim::CallOp Emitter::createCall(StringRef callee, ArrayRef<Tensor> inputs, TypeRange results,
                                 ValueRange dynamicSizes, const CallOptions &options) {
  auto isTooDeep = [](Type type) { return cast<RankedTensorType>(type).getRank() > SLUICE_MAX_RANK; };
  if (llvm::any_of(results, isTooDeep) ||
      llvm::any_of(inputs, [&](Tensor input) { return isTooDeep(input.getType()); }))
    (void)fail("it takes at most {0} axes", SLUICE_MAX_RANK);
  return prim::CallOp::create(builder, location, results, callee, getValues(inputs), dynamicSizes, subject,
                              options.owned, /*allocates=*/false,
                              prim::getRuntimeOp(callee).has(prim::RuntimeOp::Pure) || options.cannotFail ||
                                  failed);
}

ValueRange Emitter::callAllocating(StringRef callee, ArrayRef<Tensor> inputs, TypeRange results,
                                   const CallOptions &options) {
  prim::CallOp op = createCall(callee, inputs, results, {}, options);
  op.setAllocates(!results.empty());
  return op.getOutputs();
}

void Emitter::when(Condition condition, llvm::function_ref<void()> body) {
  if (condition.getKnown() == true)
    body();
  if (condition.getKnown())
    return;
  auto branch = scf::IfOp::create(builder, location, TypeRange(), condition.getValue(), /*addThenBlock=*/true,
                                  /*addElseBlock=*/true);
  for (Region &region : branch->getRegions()) {
    Scope scope(*this, &region.front());
    if (&region == &branch.getThenRegion())
      body();
    scf::YieldOp::create(builder, location);
  }
}

void Emitter::repeat(Size count, llvm::function_ref<void(Size)> body) {
  if (count == 1)
    body(0);
  if (count == 1 || count == 0)
    return;
  Type number = builder.getI64Type();
  auto loop = scf::WhileOp::create(builder, location, number, sizes.materialize(0));
  {
    Scope scope(*this, &loop.getBefore().emplaceBlock());
    Value index = loop.getBefore().addArgument(number, location);
    Value limit = sizes.materialize(count);
    scf::ConditionOp::create(
        builder, location, arith::CmpIOp::create(builder, location, arith::CmpIPredicate::slt, index, limit),
        index);
  }
  Scope scope(*this, &loop.getAfter().emplaceBlock());
  Size index = sizes.wrap(loop.getAfter().addArgument(number, location));
  body(index);
  scf::YieldOp::create(builder, location, sizes.materialize(index + 1));
}

void Emitter::loop(llvm::function_ref<Condition()> body) {
  auto op = scf::WhileOp::create(builder, location, TypeRange(), ValueRange());
  {
    Scope scope(*this, &op.getBefore().emplaceBlock());
    Condition repeats = body();
    scf::ConditionOp::create(builder, location, materialize(recover() ? false : repeats), ValueRange());
  }
  Scope scope(*this, &op.getAfter().emplaceBlock());
  scf::YieldOp::create(builder, location);
}

Value Emitter::materialize(Condition condition) {
  std::optional<bool> known = condition.getKnown();
  return known ? arith::ConstantOp::create(builder, location, builder.getBoolAttr(*known))
               : condition.getValue();
}

SmallVector<Tensor> Emitter::call(StringRef callee, ArrayRef<Tensor> inputs,
                                  ArrayRef<std::pair<Type, Shape>> results, const CallOptions &options) {
  SmallVector<Type> types;
  SmallVector<Value> dynamicSizes;
  for (const auto &[element, shape] : results)
    types.push_back(getType(element, shape, dynamicSizes));
  prim::CallOp op = createCall(callee, inputs, types, dynamicSizes, options);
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
