#include "compiler/lower/ops/xla/Computation.h"

#include "compiler/graph/Pipelines.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::lower {

using prim::MapOp;

Tensor widenHalf(Tensor x) { return isHalf(x.element()) ? x.to(x.getEmitter().builder.getF32Type()) : x; }

Tensor toTotalOrder(Tensor x) {
  if (!x.isReal())
    return x;
  Emitter &emit = x.getEmitter();
  Type integer = emit.builder.getIntegerType(x.element().getIntOrFloatBitWidth());
  Tensor bits = map(Function::Bitcast, {stopGradient(x)}, integer);
  return where(bits < 0, map(Function::Xor, {bits, emit.scalar(prim::getIdentity(Function::Min, integer))}),
               bits);
}

bool areDistinctAxes(Node &node, ArrayRef<int64_t> axes, int64_t rank) {
  llvm::SmallDenseSet<int64_t> seen;
  return llvm::all_of(axes,
                      [&](int64_t axis) { return 0 <= axis && axis < rank && seen.insert(axis).second; }) ||
         succeeded(
             node.fail("its attributes name an axis twice, or one that a tensor of rank {0} lacks", rank));
}

Axes getOtherAxes(int64_t rank, ArrayRef<int64_t> first, ArrayRef<int64_t> second) {
  return llvm::filter_to_vector<6>(getAxisRange(0, rank), [&](int64_t axis) {
    return !llvm::is_contained(first, axis) && !llvm::is_contained(second, axis);
  });
}

static bool worksOnEachElement(Operation *op) {
  auto node = dyn_cast<graph::NodeOp>(op);
  if (node && node.getOp() == "Bitcast" && node.getInputs().size() == 1 && node.getOutputs().size() == 1) {
    Type from = graph::getElement(node.getInputs()[0]);
    Type to = graph::getElement(node.getOutputs()[0]);
    return from.isIntOrFloat() && to.isIntOrFloat() && getElementBytes(from) == getElementBytes(to);
  }
  return node && (has(node, graph::Trait::Elementwise) || isIdentity(node) || node.getOp() == "Select");
}

Computation::Computation(Node &node, StringRef setting)
    : node(node), emit(node.emit),
      function(node.program.findFunction(graph::getDatasetFunction(node.op, setting))) {
  if (!function) {
    (void)node.fail("it needs a function in '{0}'", setting);
    return;
  }
  llvm::SetVector<Value> varying;
  varying.insert_range(function.getBody()->getArguments());
  for (size_t next = 0; next < varying.size(); ++next) {
    for (Operation *user : Value(varying[next]).getUsers()) {
      if (!isa<graph::ReturnOp>(user) && !worksOnEachElement(user))
        (void)node.fail("its function '{0}' may only hold element-wise ops", setting);
      if (auto inner = dyn_cast<graph::NodeOp>(user))
        varying.insert_range(inner.getOutputs());
    }
  }
}

Tensors Computation::apply(ArrayRef<Tensor> arguments, ArrayRef<Tensor> models) const {
  auto hasType = [](Value parameter, Tensor argument) {
    return getLoweredElement(graph::getElement(parameter)) == argument.element();
  };
  if (!emit.hasFailed() &&
      !llvm::equal(graph::FuncOp(function).getBody()->getArguments(), arguments, hasType))
    (void)node.fail("its function takes other arguments than it has");
  if (emit.hasFailed())
    return Tensors(models);
  LoweredValues results = node.state.walk.call(function, llvm::to_vector_of<LoweredValue>(arguments));
  auto fits = [](const LoweredValue &result, Tensor model) {
    return result.tensor && result.tensor.element() == model.element() &&
           result.tensor.rank() <= model.rank();
  };
  if (!llvm::equal(results, models, fits))
    (void)node.fail("its function gives other results than it needs");
  Tensors tensors(models);
  for (size_t index = 0; index < tensors.size() && !emit.hasFailed(); ++index)
    tensors[index] = results[index].tensor.broadcastTo(models[index].shape());
  return tensors;
}

Tensors Computation::combine(ArrayRef<Tensor> a, ArrayRef<Tensor> b) const {
  return apply(llvm::to_vector_of<Tensor>(llvm::concat<const Tensor>(a, b)), b);
}

Tensor Computation::compare(ArrayRef<Tensor> a, ArrayRef<Tensor> b) const {
  Tensors pairs;
  for (auto [first, second] : llvm::zip_equal(a, b))
    pairs.append({first, second});
  return apply(pairs, emit.scalar(emit.builder.getI1Type(), 0).broadcastTo(a.front().shape())).front();
}

Tensor Computation::makeProbe(Type element) const {
  return emit.create<prim::WatchOp>(element, {}, emit.scalar(element, 0).getValue(), /*stops=*/true);
}

/// Looks through the widening of 16-bit floats.
static Value skipWidening(Value value) {
  auto op = value.getDefiningOp<MapOp>();
  bool widens = op && op.getFunction() == Function::Convert && op.getType().getElementType().isF32() &&
                isHalf(getElementTypeOrSelf(op.getInputs()[0]));
  return widens ? op.getInputs()[0] : value;
}

static MapOp findMap(Value value, Function function) {
  auto op = value ? value.getDefiningOp<MapOp>() : nullptr;
  return op && op.getFunction() == function ? op : nullptr;
}

namespace {
/// Whether two expressions are the same, once each probe of the first is replaced by its partner.
struct Equivalence {
  bool holds(Value a, Value b) {
    a = skipWidening(a);
    b = skipWidening(b);
    if (a.getDefiningOp<prim::WatchOp>())
      return partners.lookup_or(a, a) == b;
    if (auto constant = a.getDefiningOp<prim::ConstantOp>()) {
      auto other = b.getDefiningOp<prim::ConstantOp>();
      return other && constant.getValue() == other.getValue();
    }
    auto first = a.getDefiningOp<MapOp>();
    MapOp second = first && a.getType() == b.getType() ? findMap(b, first.getFunction()) : nullptr;
    if (!second)
      return false;
    // Any difference ends the whole comparison, so a pair that has been seen was equal.
    return !seen.insert({a, b}).second ||
           llvm::equal(first.getInputs(), second.getInputs(), [&](Value x, Value y) { return holds(x, y); });
  }

  DenseMap<Value, Value> partners;
  DenseSet<std::pair<Value, Value>> seen;
};
} // namespace

static bool areAlike(Tensor a, Tensor b) { return Equivalence().holds(a.getValue(), b.getValue()); }

std::optional<Function> Computation::findCombiner(Type element) const {
  Tensor a = makeProbe(element);
  Tensor b = makeProbe(element);
  Tensor result = combine(a, b).front();
  for (Function combiner :
       {Function::Add, Function::Mul, Function::Max, Function::Min, Function::Or, Function::And}) {
    bool isLogical = combiner == Function::Or || combiner == Function::And;
    bool isDefined = isLogical ? element.isInteger(1)
                               : prim::accepts(combiner, element) ||
                                     (isa<ComplexType>(element) && combiner == Function::Add);
    if (!isDefined)
      continue;
    auto matches = [&](Tensor x, Tensor y) {
      return areAlike(result, map(combiner, {widenHalf(x), widenHalf(y)}).to(element));
    };
    if (!matches(a, b) && !matches(b, a))
      continue;
    if (!isLogical)
      return combiner;
    return combiner == Function::Or ? Function::Max : Function::Min;
  }
  return std::nullopt;
}

bool Computation::givesSecond(Type element) const {
  Tensor second = makeProbe(element);
  return areAlike(combine(makeProbe(element), second).front(), second) && !emit.hasFailed();
}

bool Computation::isGreaterOrEqual(Type element) const {
  Tensor a = makeProbe(element);
  Tensor b = makeProbe(element);
  return isa<FloatType>(element) && areAlike(compare(a, b), a >= b);
}

std::optional<Function> Computation::findArgExtreme(Type value, Type index) const {
  if (!prim::accepts(Function::Lt, value) || !index.isSignlessInteger())
    return std::nullopt;
  std::array a = {makeProbe(value), makeProbe(index)};
  std::array b = {makeProbe(value), makeProbe(index)};
  Tensors results = combine(a, b);
  for (Function extreme : {Function::Max, Function::Min}) {
    Tensor takesValue = (extreme == Function::Max ? a[0] > b[0] : a[0] < b[0]) | (a[0] != a[0]);
    Tensor takesIndex = takesValue | ((a[0] == b[0]) & (a[1] < b[1]));
    if (areAlike(results[0], where(takesValue, a[0], b[0])) &&
        areAlike(results[1], where(takesIndex, a[1], b[1])))
      return extreme;
  }
  return std::nullopt;
}

/// Builds an expression of probes again, on the tensors that `known` has for them. Null if it has another
/// probe.
static Tensor rebuild(Value value, Emitter &emit, DenseMap<Value, Tensor> &known) {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  auto op = value.getDefiningOp<MapOp>();
  if (!op)
    return value.getDefiningOp<prim::ConstantOp>() ? emit.wrap(value) : Tensor();
  SmallVector<Operand> inputs;
  for (Value input : op.getInputs())
    if (!inputs.emplace_back(rebuild(input, emit, known)).tensor)
      return known[value] = {};
  bool changesType = llvm::is_contained(
      {Function::Convert, Function::Bitcast, Function::Real, Function::Imag, Function::Complex},
      op.getFunction());
  return known[value] = map(op.getFunction(), inputs, changesType ? op.getType().getElementType() : Type());
}

/// Several keys have the form `a1 < b1 || (a1 == b1 && a2 < b2)`.
SmallVector<Computation::SortKey> Computation::findSortKeys(ArrayRef<Tensor> operands) const {
  Tensors left;
  Tensors right;
  DenseMap<Value, Value> partners;
  DenseMap<Value, Tensor> wholes;
  for (Tensor operand : operands) {
    left.push_back(makeProbe(operand.element()));
    right.push_back(makeProbe(operand.element()));
    partners[left.back().getValue()] = right.back().getValue();
    wholes[left.back().getValue()] = stopGradient(operand);
  }
  SmallVector<SortKey> keys;
  for (Value rest = compare(left, right).getValue(); rest;) {
    MapOp either = findMap(rest, Function::Or);
    MapOp less = findMap(either ? either.getInputs()[0] : rest, Function::Lt);
    MapOp both = either ? findMap(either.getInputs()[1], Function::And) : nullptr;
    MapOp equal = both ? findMap(both.getInputs()[0], Function::Eq) : nullptr;
    if (!less || (either && !equal))
      return {};
    bool descends = !rebuild(less.getInputs()[0], emit, wholes);
    Value own = less.getInputs()[descends ? 1 : 0];
    Value other = less.getInputs()[descends ? 0 : 1];
    Tensor key = rebuild(own, emit, wholes);
    if (!key || !Equivalence{partners}.holds(own, other) ||
        (equal && !(Equivalence().holds(own, equal.getInputs()[0]) &&
                    Equivalence().holds(other, equal.getInputs()[1]))))
      return {};
    keys.push_back({key.broadcastTo(operands.front().shape()), descends});
    rest = both ? both.getInputs()[1] : nullptr;
  }
  return keys;
}

} // namespace sluice::lower
