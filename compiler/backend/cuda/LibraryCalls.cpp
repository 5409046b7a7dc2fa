// Products and convolutions that cuBLASLt and cuDNN compute. In a kernel of the kinds `cublas` and `cudnn`,
// the library does the other ops too. In any other they are a launch of their own, which reads scratch
// memory.
#include "compiler/backend/cuda/CudnnGraph.h"
#include "compiler/backend/cuda/Epilogue.h"
#include "compiler/prim/builder/Rewriting.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Algorithms.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cuda {

static_assert(sizeof(sluice_product) == 88, "it is written word by word");

static void multiply(Kernel &kernel, MatMulOp product, const Epilogue &epilogue, Value result) {
  Code &code = kernel.code;
  Ints shape = kernel.sizes.getShape(product);
  Ints words = {getRuntimeDType(getElement(product)),
                kernel.module.allowsTf32 ? 1 : 0,
                epilogue.isRelu() ? 1 : 0,
                codegen::product(ArrayRef(shape).drop_back(2)),
                shape[shape.size() - 2],
                shape.back(),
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
                             : LLVM::ZeroOp::create(code, code.getPointerType()));
  memories.insert(memories.begin(),
                  code.makeArray(llvm::map_to_vector(words, [&](Int word) { return code.toValue(word); })));
  memories.push_back(result);
  kernel.callRuntime("sluice_gpu_multiply", memories);
}

/// The axes of a contraction's result, in the order in which the library writes them.
static Axes getWrittenOrder(Operation *contraction) {
  Axes order = getAxisRange(0, getTensorType(contraction->getResult(0)).getRank());
  if (getAlgorithm(contraction) == Algorithm::LibraryFilterGradient)
    std::swap(order.front(), order.back());
  if (getAlgorithm(contraction) == Algorithm::LibraryPlanarConv)
    std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

/// `first` and `second` are the axes that cuDNN wants in front. The others keep their order.
static Strided bringForward(const Strided &tensor, int64_t first, int64_t second) {
  Axes order = {first, second};
  llvm::copy_if(getAxisRange(0, std::ssize(tensor.sizes)), std::back_inserter(order),
                [&](int64_t axis) { return axis != first && axis != second; });
  return tensor.transpose(order);
}

namespace {
/// A contraction as the first step of a graph.
class ContractionGraph {
public:
  ContractionGraph(Kernel &kernel, Operation *contraction);

  void append(const Epilogue &epilogue);
  Int run(Value memory, bool isOptional) { return graph.run(memory, form.element, isOptional); }

private:
  using Id = CudnnGraph::Id;

  void convolve(ConvOp conv, const Strided &input, const Strided &filter);
  Id appendStep(const Epilogue &epilogue, MapOp map);

  Kernel &kernel;
  CudnnGraph graph;
  /// The result's, with its axes in cuDNN's order.
  Strided form;
  size_t channelAxis = 1;
  Id sums = CudnnGraph::kNone;
  llvm::DenseMap<Value, Id> ids;
};
} // namespace

ContractionGraph::ContractionGraph(Kernel &kernel, Operation *contraction) : kernel(kernel), graph(kernel) {
  Value result = contraction->getResult(0);
  Axes order = getWrittenOrder(contraction);
  form =
      Strided::makePacked({}, getElement(result), applyPermutation<Int>(kernel.sizes.getShape(result), order))
          .transpose(invertPermutationVector(order));
  // Fusion has left only views of arguments.
  Strided left = Strided::find(kernel, contraction->getOperand(0)).value_or(Strided());
  Strided right = Strided::find(kernel, contraction->getOperand(1)).value_or(Strided());
  if (auto conv = dyn_cast<ConvOp>(contraction)) {
    convolve(conv, left, right);
    return;
  }
  size_t rank = std::max<size_t>(form.sizes.size(), 3);
  form = form.withRank(rank);
  form = Strided::makePacked({}, form.element, form.sizes);
  channelAxis = rank - 1;
  Id first = graph.read(left.withRank(rank));
  sums = graph.apply(SLUICE_GRAPH_MATMUL, first, graph.read(right.withRank(rank)), form);
}

/// In the gradient of a filter, the window is cuDNN's output and the result its filter. Batch and channels
/// change places, and so do strides and dilations.
void ContractionGraph::convolve(ConvOp conv, const Strided &input, const Strided &filter) {
  bool givesFilter = conv.getAlgorithm() == Algorithm::LibraryFilterGradient;
  for (auto [axis, stride, dilation] : llvm::enumerate(conv.getStrides(), conv.getDilations())) {
    Int low = conv.getLows().empty() ? 0 : kernel.sizes.getScalar(conv.getLows()[axis]);
    graph.window.push_back({low, givesFilter ? dilation : stride, givesFilter ? stride : dilation});
  }
  int64_t last = conv.getType().getRank() - 1;
  form = givesFilter ? bringForward(form, last, 0) : bringForward(form, 0, last);
  Id images = graph.read(givesFilter ? bringForward(input, last, 0) : bringForward(input, 0, last));
  Id window =
      graph.read(givesFilter ? bringForward(filter, last - 1, last) : bringForward(filter, last, last - 1));
  sums =
      graph.apply(givesFilter ? SLUICE_GRAPH_FILTER_GRADIENT : SLUICE_GRAPH_CONVOLVE, images, window, form);
}

/// Only the second operand of a step may be a scalar.
CudnnGraph::Id ContractionGraph::appendStep(const Epilogue &epilogue, MapOp map) {
  sluice_graph_function function = findGraphFunction(map.getFunction()).value_or(SLUICE_GRAPH_ADD);
  Value left = map.getInputs().front();
  Value right = map.getInputs().back();
  bool startsWithScalar = !epilogue.findSource(left);
  if (startsWithScalar)
    std::swap(left, right);
  Id first = ids.lookup(epilogue.findSource(left));
  if (isMaximumWithZero(map))
    return graph.apply(SLUICE_GRAPH_RELU, first);
  // The digits that this loses far out are beyond those of the tensor cores' results.
  if (map.getFunction() == Function::Erfc) {
    Id negated = graph.apply(SLUICE_GRAPH_NEG, graph.apply(SLUICE_GRAPH_ERF, first));
    return graph.apply(SLUICE_GRAPH_ADD, negated, graph.makeScalar(1));
  }
  if (map.getInputs().size() == 1)
    return graph.apply(function, first);
  if (Value second = epilogue.findSource(right))
    return graph.apply(function, first, ids.lookup(second));
  if (startsWithScalar && function == SLUICE_GRAPH_SUB) {
    first = graph.apply(SLUICE_GRAPH_NEG, first);
    function = SLUICE_GRAPH_ADD;
  } else if (startsWithScalar && function == SLUICE_GRAPH_DIV) {
    first = graph.apply(SLUICE_GRAPH_RECIPROCAL, first);
    function = SLUICE_GRAPH_MUL;
  }
  return graph.apply(function, first, graph.makeScalar(getSplatReal(right).value_or(NAN)));
}

/// cuDNN's precompiled engines take the addend before the bias.
void ContractionGraph::append(const Epilogue &epilogue) {
  if (epilogue.addend) {
    Strided addend = form;
    addend.memory = kernel.sizes.getPointer(epilogue.addend);
    sums = graph.apply(SLUICE_GRAPH_ADD, sums, graph.read(addend));
  }
  if (epilogue.bias) {
    Strided bias{kernel.sizes.getPointer(epilogue.bias), form.element, form.sizes,
                 Ints(form.sizes.size(), 0)};
    bias.strides[channelAxis] = 1;
    sums = graph.apply(SLUICE_GRAPH_ADD, sums, graph.read(bias));
  }
  ids[epilogue.sums] = sums;
  for (MapOp map : epilogue.activation) {
    Id result = appendStep(epilogue, map);
    ids[map] = result;
  }
}

static void contract(Kernel &kernel, Operation *contraction, Value memory) {
  if (auto product = dyn_cast<MatMulOp>(contraction))
    multiply(kernel, product, {}, memory);
  else
    ContractionGraph(kernel, contraction).run(memory, /*isOptional=*/false);
}

/// Whether the kernel's result is just what the library writes.
static bool isWrittenAsItIs(Value root, Operation *contraction, ArrayRef<int64_t> order) {
  root = skipReshapes(root);
  if (auto transpose = root.getDefiningOp<TransposeOp>())
    return transpose.getInput() == contraction->getResult(0) && transpose.getPermutation() == order;
  return root == contraction->getResult(0) && isIdentityPermutation(order);
}

void emitLibraryKernel(Kernel &kernel, Operation *contraction) {
  Value tensor = contraction->getResult(0);
  // A transpose that has other users in the kernel may have been left outside it.
  if (auto conv = dyn_cast<ConvOp>(contraction); conv && (!conv.getFilter().getDefiningOp<TransposeOp>() ||
                                                          (conv.getAlgorithm() != Algorithm::LibraryConv &&
                                                           !conv.getInput().getDefiningOp<TransposeOp>())))
    return emitLoopKernel(kernel);
  Axes order = getWrittenOrder(contraction);
  if (isWrittenAsItIs(kernel.root, contraction, order))
    return contract(kernel, contraction, kernel.output);

  Value scratch = kernel.getScratch(codegen::product(kernel.sizes.getShape(tensor)) *
                                    getElementBytes(getElement(tensor)));
  contract(kernel, contraction, scratch);
  kernel.prepare = [=](Frame &frame) {
    frame.evaluator.define(tensor, [=, &frame](const Point &point) {
      Evaluator &evaluator = frame.evaluator;
      Lanes position =
          isIdentityPermutation(order)
              ? evaluator.getPosition(tensor, point)
              : LaneMath(frame.code, point.vector)
                    .linearize(applyPermutation<Lanes>(evaluator.getCoordinates(tensor, point), order),
                               applyPermutation<Int>(evaluator.getShape(tensor), order));
      return loadElements(frame, frame.receive(scratch), tensor, position, point.vector);
    });
  };
  emitLoopKernel(kernel);
}

void emitCublasKernel(Kernel &kernel) {
  auto product = kernel.getAnchor<MatMulOp>();
  multiply(kernel, product, Epilogue::findAll(product).back(), kernel.output);
}

/// Whether cuDNN has an engine for the graph depends on the GPU and on the sizes.
void emitCudnnKernel(Kernel &kernel) {
  Operation *contraction = kernel.getAnchor<Contraction>();
  ContractionGraph graph(kernel, contraction);
  graph.append(Epilogue::findAll(contraction).back());
  kernel.code.ifThen(1 - graph.run(kernel.output, /*isOptional=*/true),
                     [&] { emitLibraryKernel(kernel, contraction); });
}

} // namespace sluice::cuda
