// Products and convolutions that cuBLASLt and cuDNN compute. The ops after one are a kernel of their own,
// which reads its result from scratch memory, unless the library can do them too.
#include "compiler/backend/cuda/Kernel.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Algorithms.h"
#include "sluice_gpu.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cuda {

static constexpr size_t kConvolutionWords = sizeof(sluice_convolution) / sizeof(int64_t);
static_assert(sizeof(sluice_product) == 80 && kConvolutionWords == 8 + 6 * SLUICE_MOST_SPATIAL_AXES);

namespace {
/// The tensors that cuBLASLt adds to a product.
struct Epilogue {
  Value bias;
  Value addend;
};
} // namespace

static Value makeWords(Kernel &kernel, Value result, ArrayRef<Int> rest) {
  Code &code = kernel.code;
  Values words = {code.toValue(getRuntimeDType(getElement(result))),
                  code.toValue(kernel.module.allowsTf32 ? 1 : 0)};
  for (Int word : rest)
    words.push_back(code.toValue(word));
  return code.makeArray(words);
}

/// A vector in memory that is repeated for each row of `product`.
static Value findBias(Value tensor, MatMulOp product) {
  auto broadcast = skipReshapes(tensor).getDefiningOp<BroadcastOp>();
  int64_t columns = product.getType().getShape().back();
  bool fits = broadcast && broadcast.getAxes() == ArrayRef(broadcast.getType().getRank() - 1) &&
              ShapedType::isStatic(columns) && broadcast.getInput().getType().getDimSize(0) == columns &&
              isInMemory(skipReshapes(broadcast.getInput()));
  return fits ? broadcast.getInput() : Value();
}

/// Nothing unless that is all which stands between `product` and `tensor`. The library's ReLU is not used,
/// since it is not documented to pass a NaN on.
static std::optional<Epilogue> findEpilogue(Value tensor, MatMulOp product) {
  tensor = skipReshapes(tensor);
  if (tensor == product)
    return Epilogue();
  auto sum = tensor.getDefiningOp<MapOp>();
  if (!sum || sum.getFunction() != Function::Add || !getElement(sum).isF32() ||
      product.getLhs().getType().getShape().back() <= 0)
    return std::nullopt;
  for (size_t inner : {0, 1}) {
    Value other = sum.getInputs()[1 - inner];
    Value bias = findBias(other, product);
    if (!bias && !isInMemory(skipReshapes(other)))
      continue;
    std::optional<Epilogue> epilogue = findEpilogue(sum.getInputs()[inner], product);
    if (epilogue && !std::exchange(bias ? epilogue->bias : epilogue->addend, bias ? bias : other))
      return epilogue;
  }
  return std::nullopt;
}

static void multiply(Kernel &kernel, MatMulOp product, const Epilogue &epilogue, Value result) {
  Ints shape = kernel.sizes.getShape(product);
  Ints words = {codegen::product(ArrayRef(shape).drop_back(2)), shape[shape.size() - 2], shape.back(),
                kernel.sizes.getShape(product.getLhs()).back()};
  Values memories;
  for (Value operand : {product.getLhs(), product.getRhs()}) {
    Int stride = codegen::product(ArrayRef(kernel.sizes.getShape(operand)).take_back(2));
    bool isTransposed = false;
    for (; isMatrixView(operand.getDefiningOp()); operand = operand.getDefiningOp()->getOperand(0)) {
      if (operand.getDefiningOp<TransposeOp>())
        isTransposed = !isTransposed;
      else
        stride = 0;
    }
    words.append({isTransposed ? 1 : 0, stride});
    memories.push_back(kernel.sizes.getPointer(operand));
  }
  for (Value added : {epilogue.bias, epilogue.addend})
    memories.push_back(added ? kernel.sizes.getPointer(added)
                             : LLVM::ZeroOp::create(kernel.code, kernel.code.getPointerType()));
  memories.insert(memories.begin(), makeWords(kernel, product, words));
  memories.push_back(result);
  kernel.callRuntime("sluice_gpu_multiply", memories);
}

/// In the gradient of a filter, the window is cuDNN's output and the result its filter. Batch and channels
/// change places, and so do strides and dilations.
static void convolve(Kernel &kernel, ConvOp conv, bool givesFilter, Value result) {
  auto getMemory = [&](Value view) {
    return kernel.sizes.getPointer(view.getDefiningOp<TransposeOp>().getInput());
  };
  Ints input = kernel.sizes.getShape(conv.getInput());
  Ints filter = kernel.sizes.getShape(conv.getFilter());
  Ints output = kernel.sizes.getShape(conv);
  if (givesFilter)
    std::swap(input.front(), input.back());
  Ints words = {givesFilter ? 1 : 0,           input.front(),        input.back(), output.back(),
                conv.getGroupsAttr().getInt(), std::ssize(input) - 2};
  for (auto [axis, stride, dilation] : llvm::enumerate(conv.getStrides(), conv.getDilations())) {
    Int low = conv.getLows().empty() ? 0 : kernel.sizes.getScalar(conv.getLows()[axis]);
    if (givesFilter)
      words.append({input[axis + 1], output[axis + 1], filter[axis], low, dilation, stride});
    else
      words.append({input[axis + 1], filter[axis], output[axis + 1], low, stride, dilation});
  }
  words.resize(kConvolutionWords - 2);
  Value description = makeWords(kernel, conv, words);
  Value window = getMemory(conv.getFilter());
  kernel.callRuntime("sluice_gpu_convolve",
                     givesFilter
                         ? Values{description, getMemory(conv.getInput()), result, window}
                         : Values{description, kernel.sizes.getPointer(conv.getInput()), window, result});
}

void emitLibraryKernel(Kernel &kernel, Operation *contraction) {
  Value tensor = contraction->getResult(0);
  auto product = dyn_cast<MatMulOp>(contraction);
  auto conv = dyn_cast<ConvOp>(contraction);
  bool givesFilter = getAlgorithm(contraction) == Algorithm::LibraryFilterGradient;
  // A transpose that has other users in the kernel may have been left outside it.
  if (conv && (!conv.getFilter().getDefiningOp<TransposeOp>() ||
               (givesFilter && !conv.getInput().getDefiningOp<TransposeOp>())))
    return emitLoopKernel(kernel);
  if (std::optional<Epilogue> epilogue = product ? findEpilogue(kernel.root, product) : std::nullopt)
    return multiply(kernel, product, *epilogue, kernel.output);
  if (conv && !givesFilter && skipReshapes(kernel.root) == tensor)
    return convolve(kernel, conv, givesFilter, kernel.output);

  Value scratch = kernel.getScratch(codegen::product(kernel.sizes.getShape(tensor)) *
                                    getElementBytes(getElement(tensor)));
  if (product)
    multiply(kernel, product, {}, scratch);
  else
    convolve(kernel, conv, givesFilter, scratch);
  kernel.prepare = [=](Frame &frame) {
    frame.evaluator.define(tensor, [=, &frame](const Point &point) {
      if (!givesFilter)
        return loadElements(frame, frame.receive(scratch), tensor, frame.evaluator.getPosition(tensor, point),
                            point.vector);
      Coordinates coordinates = frame.evaluator.getCoordinates(tensor, point);
      Ints shape = frame.evaluator.getShape(tensor);
      std::swap(coordinates.front(), coordinates.back());
      std::swap(shape.front(), shape.back());
      return loadElements(frame, frame.receive(scratch), tensor,
                          LaneMath(frame.code, point.vector).linearize(coordinates, shape), point.vector);
    });
  };
  emitLoopKernel(kernel);
}

} // namespace sluice::cuda
