#include "compiler/backend/cuda/CudnnGraph.h"

#include "compiler/backend/kernel/Functions.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Algorithms.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cuda {

// They are written word by word.
static_assert(sizeof(sluice_graph) == 8 * (5 + 3 * size_t{SLUICE_MOST_SPATIAL_AXES}) &&
              sizeof(sluice_graph_tensor) == 8 * (3 + 2 * size_t{SLUICE_MOST_GRAPH_AXES}) &&
              sizeof(sluice_graph_step) == 32);

std::optional<sluice_graph_function> findGraphFunction(Function function) {
  static constexpr std::pair<Function, sluice_graph_function> kPairs[] = {
      {Function::Add, SLUICE_GRAPH_ADD}, {Function::Sub, SLUICE_GRAPH_SUB},
      {Function::Mul, SLUICE_GRAPH_MUL}, {Function::Div, SLUICE_GRAPH_DIV},
      {Function::Max, SLUICE_GRAPH_MAX}, {Function::Min, SLUICE_GRAPH_MIN},
      {Function::Neg, SLUICE_GRAPH_NEG}, {Function::Abs, SLUICE_GRAPH_ABS},
      {Function::Exp, SLUICE_GRAPH_EXP}, {Function::Log, SLUICE_GRAPH_LOG},
      {Function::Erf, SLUICE_GRAPH_ERF}, {Function::Tanh, SLUICE_GRAPH_TANH},
  };
  for (auto [own, theirs] : kPairs)
    if (own == function)
      return theirs;
  return std::nullopt;
}

Strided Strided::makePacked(Value memory, Type element, ArrayRef<Int> sizes) {
  Strided packed{memory, element, Ints(sizes)};
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    packed.strides.push_back(product(sizes.drop_front(axis + 1)));
  return packed;
}

Strided Strided::transpose(ArrayRef<int64_t> permutation) const {
  Strided moved = *this;
  for (auto [axis, source] : llvm::enumerate(permutation)) {
    moved.sizes[axis] = sizes[source];
    moved.strides[axis] = strides[source];
  }
  return moved;
}

Strided Strided::withRank(size_t rank) const {
  Strided longer = *this;
  longer.sizes.insert(longer.sizes.begin(), rank - sizes.size(), 1);
  longer.strides.insert(longer.strides.begin(), rank - sizes.size(), 0);
  return longer;
}

std::optional<Strided> Strided::find(Kernel &kernel, Value tensor) {
  Ints sizes = kernel.sizes.getShape(tensor);
  if (isInMemory(skipReshapes(tensor)))
    return makePacked(kernel.sizes.getPointer(tensor), getElement(tensor), sizes);
  Operation *view = tensor.getDefiningOp();
  bool isView = isa<BroadcastOp, SliceOp, TransposeOp>(view) || isUnitReshape(view) || widensHalves(view);
  std::optional<Strided> inner = isView ? find(kernel, view->getOperand(0)) : std::nullopt;
  if (!inner || widensHalves(view))
    return inner;
  if (auto transpose = dyn_cast<TransposeOp>(view))
    return inner->transpose(transpose.getPermutation());

  Strided outer{inner->memory, inner->element, sizes, Ints(sizes.size(), 0), inner->offset};
  if (auto broadcast = dyn_cast<BroadcastOp>(view)) {
    for (auto [axis, size, stride] : llvm::zip_equal(broadcast.getAxes(), inner->sizes, inner->strides))
      outer.strides[axis] = select(isEqual(size, 1), 0, stride);
  } else if (auto slice = dyn_cast<SliceOp>(view)) {
    for (auto [axis, start, step] : llvm::enumerate(slice.getStarts(), slice.getStrides())) {
      outer.offset = outer.offset + kernel.sizes.getScalar(start) * inner->strides[axis];
      outer.strides[axis] = step * inner->strides[axis];
    }
  } else {
    size_t source = 0;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (sizes[axis].is(1))
        continue;
      while (inner->sizes[source].is(1))
        ++source;
      outer.strides[axis] = inner->strides[source++];
    }
  }
  return outer;
}

CudnnGraph::Id CudnnGraph::add(const Entry &entry) {
  tensors.push_back(entry);
  return std::ssize(tensors) - 1;
}

/// cuDNN has no stride of 0, but repeats an axis of size 1. It wants that one's stride as aligned as any.
CudnnGraph::Id CudnnGraph::read(const Strided &tensor) {
  Strided form = tensor;
  Int span = 1;
  for (auto [size, stride] : llvm::zip_equal(form.sizes, form.strides)) {
    size = select(isEqual(stride, 0), min(size, 1), size);
    span = max(span, size * stride);
  }
  for (Int &stride : form.strides)
    stride = select(isEqual(stride, 0), span, stride);
  return add({form, SLUICE_GRAPH_MEMORY});
}

CudnnGraph::Id CudnnGraph::makeScalar(double number) {
  Ints ones(tensors.front().form.sizes.size(), 1);
  return add({Strided::makePacked({}, kernel.code.getF32Type(), ones), SLUICE_GRAPH_SCALAR,
              static_cast<float>(number)});
}

CudnnGraph::Id CudnnGraph::apply(sluice_graph_function function, Id left, Id right, const Strided &form) {
  Id result = add({{{}, kernel.code.getF32Type(), form.sizes, form.strides}, SLUICE_GRAPH_VIRTUAL});
  steps.push_back({function, left, right, result});
  return result;
}

void CudnnGraph::describe(const Entry &entry, Ints &words) const {
  words.append({getRuntimeDType(entry.form.element), entry.storage, std::bit_cast<uint32_t>(entry.scalar)});
  for (const Ints &numbers : {entry.form.sizes, entry.form.strides}) {
    words.append(numbers);
    words.append(SLUICE_MOST_GRAPH_AXES - numbers.size(), 0);
  }
}

Int CudnnGraph::run(Value memory, Type element, bool isOptional) {
  Code &code = kernel.code;
  Entry &result = tensors[steps.back().result];
  result.storage = SLUICE_GRAPH_MEMORY;
  result.form.memory = memory;
  result.form.element = element;

  bool allowsTensorCores = kernel.module.allowsTf32 || !element.isF32();
  Ints words = {allowsTensorCores ? 1 : 0, isOptional ? 1 : 0, std::ssize(result.form.sizes),
                std::ssize(tensors), std::ssize(steps)};
  window.resize(SLUICE_MOST_SPATIAL_AXES);
  for (auto [padding, stride, dilation] : window)
    words.append({padding, stride, dilation});
  Values memories;
  for (const Entry &entry : tensors) {
    describe(entry, words);
    const Strided &form = entry.form;
    memories.push_back(form.memory ? code.advance(form.memory, getMemoryType(form.element), form.offset)
                                   : LLVM::ZeroOp::create(code, code.getPointerType()));
  }
  for (auto [function, left, right, written] : steps)
    words.append({function, left, right, written});
  Value description =
      code.makeArray(llvm::map_to_vector(words, [&](Int word) { return code.toValue(word); }));
  Value isTaken =
      kernel.callRuntime("sluice_gpu_run_graph", {description, code.makeArray(memories)}, code.getI1Type());
  return code.toInt(arith::ExtUIOp::create(code, code.getI64Type(), isTaken));
}

} // namespace sluice::cuda
