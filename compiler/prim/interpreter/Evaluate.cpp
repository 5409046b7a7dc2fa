#include "compiler/prim/interpreter/Evaluate.h"

#include "compiler/prim/interpreter/Elements.h"
#include "dialects/prim/Functions.h"
#include "dialects/prim/Sizes.h"

#include "dialects/prim/Visit.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

using Index = SmallVector<int64_t>;

/// Visits each index of `shape` in row-major order, with its position.
template <typename Visitor>
static void forEachIndex(ArrayRef<int64_t> shape, Visitor visit) {
  Index index(shape.size());
  for (int64_t position = 0, count = llvm::product_of(shape); position < count; ++position) {
    visit(ArrayRef(index), position);
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (++index[axis] < shape[axis])
        break;
      index[axis] = 0;
    }
  }
}

static Index getStrides(ArrayRef<int64_t> shape) {
  Index strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

static int64_t dot(ArrayRef<int64_t> index, ArrayRef<int64_t> strides) {
  return std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0});
}

/// The position of the index whose coordinates `getCoordinate` gives, if it lies inside `shape`.
template <typename Coordinates>
static std::optional<int64_t> findPosition(ArrayRef<int64_t> shape, Coordinates getCoordinate) {
  int64_t position = 0;
  for (auto [axis, size] : llvm::enumerate(shape)) {
    int64_t coordinate = getCoordinate(axis);
    if (coordinate < 0 || coordinate >= size)
      return std::nullopt;
    position = position * size + coordinate;
  }
  return position;
}

static double multiplyPairs(uint32_t a, uint32_t b) {
  auto low = [](uint32_t pair) -> double { return std::bit_cast<float>(pair << 16); };
  return low(a) * low(b) + low(a >> 16) * low(b >> 16);
}

namespace {

/// A running result for each element of a tensor. Floats are kept in double.
class Totals {
public:
  Totals(Function function, HostTensor &result)
      : function(function), result(result), isReal(isa<FloatType>(result.getElement())) {
    TypedAttr identity = getIdentity(function, result.getElement());
    if (isReal)
      reals.assign(result.getCount(), cast<FloatAttr>(identity).getValueAsDouble());
    else
      for (int64_t index = 0; index < result.getCount(); ++index)
        result.setInteger(index, cast<IntegerAttr>(identity).getValue().getSExtValue());
  }

  void combine(int64_t index, const HostTensor &input, int64_t position) {
    if (isReal)
      reals[index] = applyToReals(function, reals[index], input.getReal(position));
    else
      combineInteger(index, input.getInteger(position));
  }

  void addProduct(int64_t index, const HostTensor &a, int64_t inA, const HostTensor &b, int64_t inB) {
    if (!isReal)
      combineInteger(
          index, applyToIntegers(Function::Mul, result.getElement(), a.getInteger(inA), b.getInteger(inB)));
    else if (a.getElement() != result.getElement())
      reals[index] += multiplyPairs(a.getInteger(inA), b.getInteger(inB));
    else
      reals[index] += a.getReal(inA) *
                      (b.getDType() == SLUICE_INT8 ? static_cast<double>(b.getInteger(inB)) : b.getReal(inB));
  }

  void finish() {
    for (auto [index, real] : llvm::enumerate(reals))
      result.setReal(static_cast<int64_t>(index), real);
  }

private:
  void combineInteger(int64_t index, int64_t value) {
    result.setInteger(index, applyToIntegers(function, result.getElement(), result.getInteger(index), value));
  }

  Function function;
  HostTensor &result;
  bool isReal;
  std::vector<double> reals;
};

/// Fills `result`, which starts as zeros.
struct Evaluator {
  ArrayRef<HostTensor> inputs;
  ScalarLookup lookup;
  HostTensor result;

  Index getScalars(ValueRange values) const {
    return llvm::to_vector_of<int64_t>(llvm::map_range(values, lookup));
  }

  void copyStrided(int64_t offset, ArrayRef<int64_t> strides) {
    forEachIndex(result.getShape(), [&](ArrayRef<int64_t> index, int64_t position) {
      result.copy(position, inputs[0], offset + dot(index, strides));
    });
  }

  /// Combines an element into one of the result, rounding at each step.
  void combine(Function function, int64_t position, const HostTensor &other, int64_t otherPosition) {
    if (isa<FloatType>(result.getElement()))
      result.setReal(position,
                     applyToReals(function, result.getReal(position), other.getReal(otherPosition)));
    else
      result.setInteger(position, applyToIntegers(function, result.getElement(), result.getInteger(position),
                                                  other.getInteger(otherPosition)));
  }

  void run(IotaOp) {
    for (int64_t index = 0; index < result.getCount(); ++index)
      result.setInteger(index, index);
  }

  void run(FromScalarsOp op) {
    for (int64_t index = 0; index < result.getCount(); ++index)
      result.setInteger(index, lookup(op.getScalars()[index]));
  }

  void run(MapOp op) { mapElements(op.getFunction(), inputs, result); }

  void run(ReduceOp op) {
    Index strides = getStrides(result.getShape());
    for (int64_t axis : op.getAxes())
      strides.insert(strides.begin() + axis, 0);
    Totals totals(op.getFunction(), result);
    forEachIndex(inputs[0].getShape(), [&](ArrayRef<int64_t> index, int64_t position) {
      totals.combine(dot(index, strides), inputs[0], position);
    });
    totals.finish();
  }

  void run(ScanOp op) {
    int64_t stride = getStrides(result.getShape())[op.getAxis()];
    result.copy(0, inputs[0], 0, result.getCount());
    forEachIndex(result.getShape(), [&](ArrayRef<int64_t> index, int64_t position) {
      if (index[op.getAxis()] > 0)
        combine(op.getFunction(), position, result, position - stride);
    });
  }

  void run(PoolOp op) {
    Index lows = getScalars(op.getLows());
    ArrayRef<int64_t> strides = op.getStrides();
    ArrayRef<int64_t> dilations = op.getDilations();
    bool skipsNans = op.getFunction() == Function::Max && isa<FloatType>(result.getElement());
    Totals totals(op.getFunction(), result);
    forEachIndex(result.getShape(), [&](ArrayRef<int64_t> index, int64_t position) {
      forEachIndex(op.getWindow(), [&](ArrayRef<int64_t> tap, int64_t) {
        auto read = [&](size_t axis) {
          return index[axis] * strides[axis] + tap[axis] * dilations[axis] - lows[axis];
        };
        std::optional<int64_t> source = findPosition(inputs[0].getShape(), read);
        if (source && !(skipsNans && std::isnan(inputs[0].getReal(*source))))
          totals.combine(position, inputs[0], *source);
      });
    });
    totals.finish();
  }

  void run(MatMulOp) {
    int64_t rows = result.getShape().drop_back().back();
    int64_t columns = result.getShape().back();
    int64_t depth = inputs[0].getShape().back();
    Totals totals(Function::Add, result);
    forEachIndex(inputs[0].getShape().drop_back(), [&](ArrayRef<int64_t>, int64_t row) {
      for (int64_t k = 0; k < depth; ++k)
        for (int64_t column = 0; column < columns; ++column)
          totals.addProduct(row * columns + column, inputs[0], row * depth + k, inputs[1],
                            (row / rows * depth + k) * columns + column);
    });
    totals.finish();
  }

  void convolve(const HostTensor &filter, ValueRange padding, ArrayRef<int64_t> strides,
                ArrayRef<int64_t> dilations, int64_t groups) {
    const HostTensor &input = inputs[0];
    Index lows = getScalars(padding);
    lows.resize(strides.size());
    int64_t depth = filter.getShape().drop_back().back();
    int64_t channels = filter.getShape().back();
    int64_t groupChannels = channels / groups;
    Totals totals(Function::Add, result);
    forEachIndex(result.getShape().drop_back(), [&](ArrayRef<int64_t> index, int64_t pixel) {
      forEachIndex(filter.getShape().drop_back(2), [&](ArrayRef<int64_t> tap, int64_t tapNumber) {
        std::optional<int64_t> source = findPosition(input.getShape().drop_back(), [&](size_t axis) {
          return axis == 0
                     ? index[0]
                     : index[axis] * strides[axis - 1] + tap[axis - 1] * dilations[axis - 1] - lows[axis - 1];
        });
        for (int64_t k = 0; source && k < depth; ++k)
          for (int64_t channel = 0; channel < channels; ++channel)
            totals.addProduct(pixel * channels + channel, input,
                              *source * input.getShape().back() + channel / groupChannels * depth + k, filter,
                              (tapNumber * depth + k) * channels + channel);
      });
    });
    totals.finish();
  }

  void run(ConvOp op) {
    convolve(inputs[1], op.getLows(), op.getStrides(), op.getDilations(), op.getGroupsAttr().getInt());
  }

  void run(WinogradOp op) { convolve(inputs[1], op.getLows(), {1, 1}, {1, 1}, 1); }

  void run(BroadcastOp op) {
    Index strides(result.getShape().size());
    ArrayRef<int64_t> shape = inputs[0].getShape();
    for (auto [axis, size, stride] : llvm::zip_equal(op.getAxes(), shape, getStrides(shape)))
      strides[axis] = size == 1 ? 0 : stride;
    copyStrided(0, strides);
  }

  void run(TransposeOp op) {
    Index strides = getStrides(inputs[0].getShape());
    copyStrided(0, llvm::map_to_vector(op.getPermutation(), [&](int64_t axis) { return strides[axis]; }));
  }

  void run(SliceOp op) {
    Index strides = getStrides(inputs[0].getShape());
    int64_t offset = dot(getScalars(op.getStarts()), strides);
    for (auto [stride, step] : llvm::zip_equal(strides, op.getStrides()))
      stride *= step;
    copyStrided(offset, strides);
  }

  void run(PadOp op) {
    Index lows = getScalars(op.getLows());
    ArrayRef<int64_t> strides = op.getStrides();
    for (int64_t position = 0; position < result.getCount(); ++position)
      result.copy(position, inputs[1], 0);
    forEachIndex(inputs[0].getShape(), [&](ArrayRef<int64_t> index, int64_t position) {
      auto place = [&](size_t axis) { return lows[axis] + index[axis] * strides[axis]; };
      if (std::optional<int64_t> target = findPosition(result.getShape(), place))
        result.copy(*target, inputs[0], position);
    });
  }

  void run(ConcatOp op) {
    int64_t position = 0;
    for (int64_t row = 0; row < llvm::product_of(result.getShape().take_front(op.getAxis())); ++row) {
      for (const HostTensor &input : inputs) {
        int64_t length = llvm::product_of(input.getShape().drop_front(op.getAxis()));
        result.copy(position, input, row * length, length);
        position += length;
      }
    }
  }

  void run(GatherOp op) {
    ArrayRef<int64_t> shape = inputs[0].getShape();
    int64_t size = shape[op.getAxis()];
    int64_t length = llvm::product_of(shape.drop_front(op.getAxis() + 1));
    int64_t count = inputs[1].getCount();
    for (int64_t row = 0; row < llvm::product_of(shape.take_front(op.getAxis())); ++row)
      for (int64_t item = 0; item < count; ++item)
        if (int64_t chosen = inputs[1].getInteger(item); 0 <= chosen && chosen < size)
          result.copy((row * count + item) * length, inputs[0], (row * size + chosen) * length, length);
  }

  void run(ScatterOp op) {
    result.copy(0, inputs[0], 0, result.getCount());
    forEachIndex(inputs[2].getShape(), [&](ArrayRef<int64_t> index, int64_t position) {
      auto place = [&](size_t axis) { return axis == 0 ? inputs[1].getInteger(index[0]) : index[1]; };
      std::optional<int64_t> target = findPosition(result.getShape(), place);
      if (std::optional<Function> function = op.getFunction(); target && function)
        combine(*function, *target, inputs[2], position);
      else if (target)
        result.copy(*target, inputs[2], position);
    });
  }

  /// Visits each run of elements that are neighbours in both layouts, with its two positions and its length.
  template <typename Op, typename Visitor>
  static void forEachPanelRun(Op op, ArrayRef<int64_t> plain, ArrayRef<int64_t> packed, Visitor visit) {
    size_t axis = op.getAxis();
    auto groups = static_cast<int64_t>(op.getGroups());
    auto interleaved = static_cast<int64_t>(op.getInterleaved());
    int64_t width = packed.back();
    int64_t rows = llvm::product_of(plain.drop_front(axis).drop_back());
    int64_t groupColumns = plain.back() / groups;
    int64_t shape[] = {llvm::product_of(plain.take_front(axis)), groups, packed[axis] / groups, rows};
    forEachIndex(shape, [&](ArrayRef<int64_t> index, int64_t row) {
      int64_t column = index[2] * width;
      int64_t start = (index[0] * rows + index[3]) * plain.back() + index[1] * groupColumns + column;
      int64_t length = std::min(width, groupColumns - column);
      if (interleaved == 1)
        return visit(start, row * width, length);
      int64_t within = row % interleaved;
      for (int64_t lane = 0; lane < length; ++lane)
        visit(start + lane, (row - within) * width + lane * interleaved + within, 1);
    });
  }

  void run(PackOp op) {
    forEachPanelRun(op, inputs[0].getShape(), result.getShape(),
                    [&](int64_t plain, int64_t packed, int64_t length) {
                      result.copy(packed, inputs[0], plain, length);
                    });
  }

  void run(UnpackOp op) {
    forEachPanelRun(op, result.getShape(), inputs[0].getShape(),
                    [&](int64_t plain, int64_t packed, int64_t length) {
                      result.copy(plain, inputs[0], packed, length);
                    });
  }
};

} // namespace

SmallVector<int64_t> resolveShape(RankedTensorType type, ValueRange sizes, ScalarLookup lookup) {
  SmallVector<int64_t> shape(type.getShape());
  auto next = sizes.begin();
  for (int64_t &size : shape)
    if (ShapedType::isDynamic(size))
      size = lookup(*next++);
  return shape;
}

HostTensor evaluate(Operation *op, ArrayRef<HostTensor> inputs, ScalarLookup lookup) {
  if (auto constant = dyn_cast<ConstantOp>(op))
    return HostTensor::fromConstant(constant.getValue());
  RankedTensorType type = getTensorType(op->getResult(0));
  SmallVector<int64_t> shape = resolveShape(type, getDynamicSizes(op->getResult(0)), lookup);
  if (isa<ReshapeOp>(op))
    return inputs[0].reshaped(shape);
  Evaluator evaluator{inputs, lookup, HostTensor(type.getElementType(), shape)};
  visitPrimitive(op, [&]<typename Op>(Op typed) {
    if constexpr (!llvm::is_one_of<Op, ConstantOp, ReshapeOp>::value)
      evaluator.run(typed);
  });
  return evaluator.result;
}

} // namespace sluice
