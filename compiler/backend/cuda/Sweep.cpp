#include "compiler/backend/cuda/Sweep.h"

#include "dialects/common/ElementTypes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cuda {

/// Narrow vectors reach the memory's bandwidth only if each thread has several under way.
static constexpr int64_t kMostItems = 4;
static constexpr int64_t kLeastVectorsForItems = 1 << 18;

Vectors::Vectors(Kernel &kernel, Value tensor, bool isFlat) : tensor(tensor), isFlat(isFlat) {
  Ints shape = kernel.sizes.getRealShape(tensor);
  width = kernel.getWidth(isFlat || shape.empty() ? product(shape) : shape.back());
}

Point Vectors::getPoint(Frame &frame, Int number) const {
  Ints shape = frame.evaluator.getRealShape(tensor);
  number = assumeBelow(number, count(frame.evaluator));
  Point point{.vector = {width}, .position = getLanes(number * width, width)};
  point.coordinates.resize(shape.size());
  if (isFlat || shape.empty())
    return point;
  shape.back() = shape.back() / width;
  Ints coordinates = delinearize(number, shape);
  point.coordinates.assign(coordinates.begin(), coordinates.end());
  point.coordinates.back() = getLanes(coordinates.back() * width, width);
  return point;
}

Sweep::Sweep(Kernel &kernel, Value tensor, bool isFlat) : vectors(kernel, tensor, isFlat) {
  if (vectors.count(kernel.sizes).getKnown().value_or(INT64_MAX) >= kLeastVectorsForItems)
    items = std::clamp<int64_t>(kGpuVectorBytes / (vectors.width * getElementBytes(getElement(tensor))), 1,
                                kMostItems);
}

void Sweep::emit(Frame &frame, Int block, Visitor visit) const {
  Int count = vectors.count(frame.evaluator);
  Int first = block * (kThreads * items) + frame.thread;
  frame.code.ifThen(first < count, [&] {
    SmallVector<Point, kMostItems> points;
    for (int64_t item = 0; item < items; ++item) {
      points.push_back(vectors.getPoint(frame, item == 0 ? first : min(first + item * kThreads, count - 1)));
      frame.evaluator.evaluate(vectors.tensor, points.back());
    }
    for (int64_t item = 0; item < items; ++item)
      visit(points[item], item == 0 ? 1 : first + item * kThreads < count);
  });
}

void launchForEach(Kernel &kernel, Int count, llvm::function_ref<void(Frame &, Int)> visit) {
  kernel.launch({ceilDiv(count, Sweep::kThreads), Sweep::kThreads}, [&](Frame &frame) {
    Int index = frame.block * Sweep::kThreads + frame.thread;
    frame.code.ifThen(index < frame.receive(count), [&] { visit(frame, index); });
  });
}

void launchCopy(Kernel &kernel, Value tensor) {
  Sweep sweep(kernel, tensor);
  kernel.launch({sweep.countBlocks(kernel.sizes), Sweep::kThreads}, [&](Frame &frame) {
    sweep.emit(frame, frame.block, [&](Point &point, Int) {
      storeElements(frame, frame.evaluator.evaluate(tensor, point), frame.output, tensor, *point.position,
                    point.vector);
    });
  });
}

void emitLoopKernel(Kernel &kernel) {
  if (tryToLaunchTransposing(kernel))
    return;
  Sweep sweep(kernel, kernel.root, isPurelyElementwise(kernel.body));
  kernel.launch({sweep.countBlocks(kernel.sizes), Sweep::kThreads}, [&](Frame &frame) {
    sweep.emit(frame, frame.block, [&](Point &point, Int isOwn) { kernel.store(frame, point, isOwn); });
  });
}

/// One launch, in which each input has its own blocks.
void emitConcatKernel(Kernel &kernel) {
  auto concat = kernel.getAnchor<ConcatOp>();
  SmallVector<Sweep> sweeps;
  Ints starts = {0};
  for (Value input : concat.getInputs())
    starts.push_back(starts.back() + sweeps.emplace_back(kernel, input).countBlocks(kernel.sizes));
  kernel.launch({starts.back(), Sweep::kThreads}, [&](Frame &frame) {
    for (auto [index, input] : llvm::enumerate(concat.getInputs())) {
      auto write = [&](Point &point, Int) {
        storeElements(frame, frame.evaluator.evaluate(input, point), frame.output, input,
                      frame.evaluator.locateInConcat(concat, index, input, point), point.vector);
      };
      Int blocks = sweeps[index].countBlocks(frame.evaluator);
      Int block = frame.block - frame.receive(starts[index]);
      frame.code.ifThen(blocks.is(0) ? 0 : isInside(block, blocks),
                        [&] { sweeps[index].emit(frame, block, write); });
    }
  });
}

} // namespace sluice::cuda
