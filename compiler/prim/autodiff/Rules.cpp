#include "compiler/prim/autodiff/Rules.h"

#include "compiler/prim/builder/Complex.h"
#include "compiler/prim/builder/Windows.h"
#include "dialects/prim/Sizes.h"
#include "dialects/prim/Visit.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <numbers>

using namespace mlir;
using namespace sluice::prim;

namespace sluice::autodiff {

/// `a` and `b` are the first and the last operand, and `y` is the result.
static Tensor pullBackFunction(Function function, unsigned operand, Tensor a, Tensor b, Tensor y, Tensor dy) {
  bool isFirst = operand == 0;
  switch (function) {
  case Function::Convert:
    return dy.to(a.element());
  case Function::Dequantize:
    (void)dy.getEmitter().fail("its weight is quantised, so it cannot be trained or differentiated by");
    return {};
  case Function::Neg:
    return -dy;
  case Function::Abs:
    return dy * sign(a);
  case Function::Real:
    return makeComplex(dy, 0.0);
  case Function::Imag:
    return makeComplex(0.0, dy);
  case Function::Sqrt:
    return where(dy == 0, 0, 0.5 * dy / y);
  case Function::Exp:
    return dy * y;
  case Function::Expm1:
    return dy * exp(a);
  case Function::Log:
    return dy / a;
  case Function::Log1p:
    return dy / (1 + a);
  case Function::Erf:
    return dy * (2 * std::numbers::inv_sqrtpi) * exp(-a * a);
  case Function::Erfc:
    return dy * (-2 * std::numbers::inv_sqrtpi) * exp(-a * a);
  case Function::Sin:
    return dy * map(Function::Cos, {a});
  case Function::Cos:
    return -dy * map(Function::Sin, {a});
  case Function::Tan:
    return dy * (1 + y * y);
  case Function::Asin:
    return dy / sqrt(1 - a * a);
  case Function::Acos:
    return -dy / sqrt(1 - a * a);
  case Function::Atan:
    return dy / (1 + a * a);
  case Function::Sinh:
    return dy * map(Function::Cosh, {a});
  case Function::Cosh:
    return dy * map(Function::Sinh, {a});
  case Function::Tanh:
    return dy * (1 - y * y);
  case Function::Asinh:
    return dy / map(Function::Cosh, {y});
  case Function::Acosh:
    return dy / map(Function::Sinh, {y});
  case Function::Atanh:
    return dy / (1 - a * a);
  case Function::Add:
    return dy;
  case Function::Sub:
    return isFirst ? dy : -dy;
  case Function::Mul:
    return dy * (isFirst ? b : a);
  case Function::Div:
    return isFirst ? dy / b : -dy * y / b;
  case Function::Rem:
    return isFirst ? dy : dy * map(Function::Round, {(y - a) / b});
  case Function::Complex:
    return isFirst ? realPart(dy) : imaginaryPart(dy);
  case Function::Pow:
    return isFirst ? dy * b * map(Function::Pow, {a, b - 1}) : dy * y * log(where(a > 0, a, 1));
  case Function::Atan2:
    return dy * (isFirst ? b : -a) / (a * a + b * b);
  case Function::Max:
  case Function::Min: {
    // A tie goes to the first operand.
    Tensor firstWins = function == Function::Max ? a >= b : a <= b;
    return isFirst ? where(firstWins, dy, 0) : where(firstWins, 0, dy);
  }
  case Function::Select:
    return operand == 1 ? where(a, dy, 0) : where(a, 0, dy);
  case Function::Floor:
  case Function::Ceil:
  case Function::Round:
  case Function::And:
  case Function::Or:
  case Function::Xor:
  case Function::Shl:
  case Function::Shr:
  case Function::Eq:
  case Function::Ne:
  case Function::Lt:
  case Function::Le:
  case Function::Bitcast:
  case Function::Saturate:
  case Function::Nibble:
    return {};
  }
}

/// For each factor, the product of the others in its group, also where some are zero. `combine` gives each
/// element the sum or the product of its group.
static Tensor multiplyOthers(Tensor x, llvm::function_ref<Tensor(Function, Tensor)> combine) {
  Tensor isZero = (x == 0).to(x.element());
  Tensor factors = where(x == 0, 1, x);
  return where(combine(Function::Add, isZero) > isZero, 0, combine(Function::Mul, factors) / factors);
}

static Tensor sumFromEnd(Tensor x, int64_t axis) {
  return x.reverse(axis).scan(Function::Add, axis).reverse(axis);
}

namespace {
struct Rules {
  Emitter &emit;
  unsigned operand;
  /// The operand, the result and its cotangent.
  Tensor x;
  Tensor y;
  Tensor dy;

  Shape wrapAll(ValueRange sizes) const {
    return llvm::map_to_vector<4>(sizes, [&](Value size) { return emit.sizes.wrap(size); });
  }

  Tensor apply(MapOp op) const {
    return pullBackFunction(op.getFunction(), operand, emit.wrap(op.getInputs().front()),
                            emit.wrap(op.getInputs().back()), y, dy);
  }

  Tensor apply(ReduceOp op) const {
    Shape kept = x.shape();
    for (int64_t axis : op.getAxes())
      kept[axis] = 1;
    if (op.getFunction() == Function::Add)
      return dy.reshape(kept).broadcastTo(x.shape());
    if (op.getFunction() == Function::Mul)
      return dy.reshape(kept) * multiplyOthers(x, [&](Function function, Tensor terms) {
               return terms.reduce(function, op.getAxes(), /*keep=*/true);
             });
    Tensor winners = (x == y.reshape(kept)).to(x.element());
    return winners / winners.reduce(Function::Add, op.getAxes(), /*keep=*/true) * dy.reshape(kept);
  }

  Tensor apply(MatMulOp op) const {
    Tensor other = emit.wrap(op.getOperand(1 - operand)).moveAxis(y.rank() - 1, y.rank() - 2);
    return operand == 0 ? matmul(dy, other) : matmul(other, dy);
  }

  Tensor apply(ScanOp op) const {
    int64_t axis = op.getAxisAttr().getInt();
    if (op.getFunction() == Function::Add)
      return sumFromEnd(dy, axis);
    return op.getFunction() == Function::Mul ? where(x == 0, 0, sumFromEnd(y * dy, axis) / x) : Tensor();
  }

  /// With `hasEnds`, the op's lists also cover the batch and the channels.
  Window getWindow(auto op, ArrayRef<int64_t> taps, bool hasEnds) const {
    Window window{.taps = Axes(taps),
                  .strides = Axes(op.getStrides()),
                  .dilations = Axes(op.getDilations()),
                  .lows = wrapAll(op.getLows()),
                  .outputs = y.shape(),
                  .isPadded = !op.getLows().empty()};
    window.lows.resize(taps.size(), 0);
    if (hasEnds)
      return window;
    auto surround = [](auto &list, int64_t item) {
      list.insert(list.begin(), item);
      list.push_back(item);
    };
    for (Axes *list : {&window.taps, &window.strides, &window.dilations})
      surround(*list, 1);
    surround(window.lows, 0);
    return window;
  }

  /// The gradient of a filter is a convolution whose channels are the batch. They may be dynamic, which a
  /// result's may not, so here the filter and the cotangent change places.
  Tensor getInputGradientBySwapping(Tensor filter, Window window) const {
    if (y.getType().isDynamicDim(0))
      return {};
    int64_t last = x.rank() - 1;
    std::swap(window.strides, window.dilations);
    Shape shape = x.shape();
    std::swap(shape.front(), shape.back());
    return getInputGradient(shape, dy.moveAxis(0, last - 1), filter.moveAxis(last - 1, 0), window, 1)
        .swapAxes(0, last);
  }

  Tensor apply(ConvOp op) const {
    ArrayRef<int64_t> taps = op.getFilter().getType().getShape().drop_back(2);
    Window window = getWindow(op, taps, /*hasEnds=*/false);
    auto groups = static_cast<int64_t>(op.getGroups());
    Tensor input = emit.wrap(op.getInput());
    if (operand == 0 && op.getFilter().getType().isDynamicDim(taps.size()))
      return groups == 1 ? getInputGradientBySwapping(emit.wrap(op.getFilter()), window) : Tensor();
    if (operand == 0)
      return getInputGradient(x.shape(), emit.wrap(op.getFilter()), dy, window, groups);
    if (op.isDepthwise() && !ShapedType::isDynamicShape(taps))
      return getDepthwiseFilterGradient(input, dy, window);
    return getFilterGradient(ArrayRef(x.shape()).drop_back(2), input, dy, window, groups);
  }

  /// A window that spans the first or the last axis gets a batch and channels of size 1.
  Tensor apply(PoolOp op) const {
    auto isPlain = [&](int64_t axis) { return op.getWindow()[axis] == 1 && op.getStrides()[axis] == 1; };
    bool hasEnds = x.rank() > 2 && isPlain(0) && isPlain(x.rank() - 1);
    auto surround = [&](Tensor tensor) {
      return hasEnds ? tensor : tensor.insertAxis(tensor.rank()).insertAxis(0);
    };
    Window window = getWindow(op, op.getWindow(), hasEnds);
    window.outputs = surround(y).shape();
    if (llvm::count(window.dilations, 1) != std::ssize(window.dilations))
      return {};
    if (op.getFunction() == Function::Add)
      return getSumPoolGradient(surround(x).shape(), surround(dy), window);
    return op.getFunction() == Function::Max ? getMaxPoolGradient(surround(x), surround(dy), window)
                                             : Tensor();
  }

  Tensor apply(BroadcastOp op) const {
    Shape source(y.rank(), 1);
    for (auto [axis, size] : llvm::zip_equal(op.getAxes(), x.shape()))
      source[axis] = size;
    return dy.sumTo(source).reshape(x.shape());
  }

  Tensor apply(TransposeOp op) const { return dy.transpose(invertPermutationVector(op.getPermutation())); }

  Tensor apply(SliceOp op) const {
    Tensor part = dy;
    Shape lows = wrapAll(op.getStarts());
    Axes strides(op.getStrides());
    for (int64_t axis = 0; axis < y.rank(); ++axis) {
      if (strides[axis] > 0)
        continue;
      part = part.reverse(axis);
      lows[axis] = lows[axis] + (y.size(axis) - 1) * strides[axis];
      strides[axis] = std::max<int64_t>(-strides[axis], 1);
    }
    return part.pad(dy.scalar(0.0), lows, x.shape(), strides);
  }

  /// Padding the cotangent undoes both the shift and any cropping.
  Tensor apply(PadOp op) const {
    Shape lows = wrapAll(op.getLows());
    if (operand != 0) {
      Tensor isPadding =
          emit.wrap(op.getInput()).zeros().pad(x.scalar(1.0), lows, y.shape(), op.getStrides());
      return where(isPadding == 0, 0, dy).reduceAll(Function::Add);
    }
    Shape spread = x.shape();
    for (auto [low, size, stride] : llvm::zip_equal(lows, spread, op.getStrides())) {
      low = -low;
      size = size * stride;
    }
    return dy.pad(dy.scalar(0.0), lows, spread).slice(Shape(x.rank(), 0), x.shape(), op.getStrides());
  }

  Tensor apply(ConcatOp op) const {
    int64_t axis = op.getAxisAttr().getInt();
    Size start = 0;
    for (Value earlier : op.getInputs().take_front(operand))
      start = start + emit.wrap(earlier).size(axis);
    return dy.slice(axis, start, x.size(axis));
  }

  Tensor apply(GatherOp op) const {
    int64_t axis = op.getAxisAttr().getInt();
    Tensor indices = emit.wrap(op.getIndices());
    Shape shape = x.shape();
    Tensor rows = dy.reshape({product(ArrayRef(shape).take_front(axis)), indices.count(),
                              product(ArrayRef(shape).drop_front(axis + 1))})
                      .swapAxes(0, 1);
    Tensor zeros = x.scalar(0.0).broadcastTo({shape[axis], rows.size(1), rows.size(2)});
    return zeros.scatter(Function::Add, indices, rows).swapAxes(0, 1);
  }

  /// Equal extremes share their gradient. A row that is replaced twice gives it to both updates, as in
  /// TensorFlow.
  Tensor apply(ScatterOp op) const {
    Tensor input = emit.wrap(op.getInput()).reshape(y.shape());
    Tensor indices = emit.wrap(op.getIndices());
    Tensor updates = emit.wrap(op.getUpdates()).reshape({indices.count(), y.size(1)});
    auto toOperand = [&](Tensor whole) { return operand == 0 ? whole : whole.gather(indices, 0); };
    std::optional<Function> function = op.getFunction();
    if (!function)
      return operand == 0 ? dy.scatter(std::nullopt, indices, updates.zeros()) : toOperand(dy);
    if (function == Function::Add || function == Function::Sub)
      return toOperand(function == Function::Sub && operand != 0 ? -dy : dy);
    Tensor own = operand == 0 ? input : updates;
    if (function == Function::Mul) {
      auto toFactors = [](Tensor tensor) { return where(tensor == 0, 1, tensor); };
      auto countZeros = [](Tensor tensor) { return (tensor == 0).to(tensor.element()); };
      Tensor zeros = toOperand(countZeros(input).scatter(Function::Add, indices, countZeros(updates)));
      Tensor products = toOperand(dy * toFactors(input).scatter(Function::Mul, indices, toFactors(updates)));
      return where(zeros > countZeros(own), 0, products / toFactors(own));
    }
    if (function != Function::Max && function != Function::Min)
      return {};
    Tensor winners = (input == y)
                         .to(y.element())
                         .scatter(Function::Add, indices, (updates == y.gather(indices, 0)).to(y.element()));
    return where(own == toOperand(y), toOperand(dy / winners), 0);
  }
};
} // namespace

Tensor pullBackPrimitive(Operation *op, unsigned operand, Tensor dy) {
  Emitter &emit = dy.getEmitter();
  Rules rules{emit, operand, emit.wrap(op->getOperand(operand)), emit.wrap(op->getResult(0)), dy};
  if (!isa<Primitive>(op))
    return {};
  return visitPrimitive<Tensor>(op, [&]<typename Op>(Op typed) {
    // The reverse pass undoes reshapes itself. The others have no operand, or appear only after it.
    if constexpr (llvm::is_one_of<Op, ReshapeOp, ConstantOp, IotaOp, FromScalarsOp, PackOp, UnpackOp,
                                  WinogradOp>::value)
      return Tensor();
    else
      return rules.apply(typed);
  });
}

} // namespace sluice::autodiff
