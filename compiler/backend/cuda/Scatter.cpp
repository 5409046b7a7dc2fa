// Scatters without atomics. One thread applies the updates of an element, in the order of the indices. Where
// very many meet in one element, other threads have combined them in blocks first, which are the same in each
// run.
#include "compiler/backend/cuda/Sweep.h"
#include "compiler/backend/kernel/Functions.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Functions.h"
#include "sluice_gpu.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cuda {

/// So many updates in turn take about as long as sorting them.
static constexpr int64_t kMostUnsorted = 16;
/// A block is so many sorted updates, or so many blocks of the level below. It counts only if it has one key.
static constexpr int64_t kItemsInBlock = 128;
static constexpr int64_t kBlockLevels = 2;
static constexpr int64_t kItemWords = 2;
static_assert(sizeof(sluice_sorted_item) == 8 * kItemWords && offsetof(sluice_sorted_item, key) == 0);

namespace {
class ScatterKernel {
public:
  explicit ScatterKernel(Kernel &kernel)
      : kernel(kernel), scatter(kernel.getAnchor<ScatterOp>()),
        updates(kernel.sizes.getShape(scatter.getIndices()).front()),
        width(kernel.getWidth(kernel.sizes.getShape(scatter).back())),
        vectors(kernel.sizes.getShape(scatter).back() / width) {}

  void emit() {
    if (!kernel.isInPlace)
      launchCopy(kernel, scatter.getInput());
    kernel.code.ifThen(updates <= kMostUnsorted, [&] { launchInTurn(); });
    kernel.code.ifThen(kMostUnsorted < updates, [&] { launchSorted(); });
  }

private:
  Int getRow(Frame &frame, Int source) {
    Value indices = scatter.getIndices();
    Point point = frame.evaluator.makePoint(indices, Lanes(source), {});
    Value index = applyFunction(frame.code, Function::Convert, getElement(indices),
                                frame.evaluator.evaluate(indices, point), frame.code.getI64Type());
    return frame.code.toInt(getFirstLane(frame.code, index));
  }

  Lanes locate(Frame &frame, Int row, Int vector) {
    return getLanes(row * frame.evaluator.getShape(scatter).back() + vector * width, width);
  }

  Value getUpdate(Frame &frame, Int source, Int vector) {
    Point point =
        frame.evaluator.makePoint(scatter.getUpdates(), {source, getLanes(vector * width, width)}, {width});
    return toWidth(frame.code, frame.evaluator.evaluate(scatter.getUpdates(), point), width);
  }

  Value apply(Frame &frame, Value old, Value update) {
    std::optional<Function> function = scatter.getFunction();
    return function ? applyFunction(frame.code, *function, getElement(scatter), {old, update}) : update;
  }

  /// What makes one update of two.
  std::optional<Function> findCombiner() {
    std::optional<Function> function = scatter.getFunction();
    if (function == Function::Sub)
      return Function::Add;
    return llvm::is_contained({Function::Add, Function::Mul, Function::Max, Function::Min}, function)
               ? function
               : std::nullopt;
  }

  /// `change` gives the new value of a vector from the old one.
  void update(Frame &frame, Int row, Int vector, llvm::function_ref<Value(Value)> change) {
    Lanes place = locate(frame, row, vector);
    storeElements(frame, change(loadElements(frame, frame.output, scatter, place, {width})), frame.output,
                  scatter, place, {width});
  }

  void launchInTurn() {
    launchForEach(kernel, vectors, [&](Frame &frame, Int vector) {
      frame.code.forEach(0, frame.receive(updates), 1, [&](Int source) {
        Int row = getRow(frame, source);
        frame.code.ifThen(isInside(row, frame.evaluator.getShape(scatter).front()), [&] {
          update(frame, row, vector,
                 [&](Value old) { return apply(frame, old, getUpdate(frame, source, vector)); });
        });
      });
    });
  }

  /// The end of the run of equal keys that starts at `first`, by doubling and then halving a step.
  static Int findEnd(Code &code, Int first, Int count, llvm::function_ref<Int(Int)> isInRun) {
    Values start = {code.toValue(first), code.toValue(1), code.toValue(1)};
    auto test = [&](OpBuilder &, Location, ValueRange state) {
      scf::ConditionOp::create(code, code.toCondition(code.toInt(state[1])), state);
    };
    auto advance = [&](OpBuilder &, Location, ValueRange state) {
      Int last = code.toInt(state[0]);
      Int step = code.toInt(state[1]);
      Int fits = (last + step < count) * isInRun(min(last + step, count - 1));
      Int grows = code.toInt(state[2]) * fits;
      scf::YieldOp::create(code,
                           ValueRange{code.toValue(last + fits * step),
                                      code.toValue(select(grows, step * 2, step / 2)), code.toValue(grows)});
    };
    return code.toInt(
               scf::WhileOp::create(code, ValueRange(start).getTypes(), start, test, advance).getResult(0)) +
           1;
  }

  Value getWord(Frame &frame, Int item, int64_t word) {
    return frame.code.advance(frame.receive(scratch), frame.code.getI64Type(), item * kItemWords + word);
  }

  Int read(Frame &frame, Int item, int64_t word) {
    return frame.code.toInt(frame.code.load(frame.code.getI64Type(), getWord(frame, item, word)));
  }

  Value getBlocks(Frame &frame, int64_t level) {
    return frame.code.advance(frame.receive(scratch), frame.code.getI8Type(),
                              frame.receive(levelStarts[level - 1]));
  }

  /// At level 0 it is one update, and above that a block's.
  Value getTerm(Frame &frame, int64_t level, Int number, Int vector) {
    if (level == 0)
      return getUpdate(frame, read(frame, number, 1), vector);
    return loadElements(frame, getBlocks(frame, level), scatter, locate(frame, number, vector), {width});
  }

  /// Applies the terms from `begin` up to `end`, by whole blocks where it can.
  Value applyRange(Frame &frame, Value old, int64_t level, Int begin, Int end, Int vector) {
    auto applyInTurn = [&](Value value, Int first, Int last) {
      auto applyNext = [&](Int number, ValueRange carried) {
        return Values{apply(frame, carried.front(), getTerm(frame, level, number, vector))};
      };
      return frame.code.forCarrying(first, last, 1, value, applyNext).front();
    };
    if (level == std::ssize(levelStarts))
      return applyInTurn(old, begin, end);
    Int low = min(ceilDiv(begin, kItemsInBlock) * kItemsInBlock, end);
    Int high = max(end - end % kItemsInBlock, low);
    Value value = applyInTurn(old, begin, low);
    value = applyRange(frame, value, level + 1, low / kItemsInBlock, high / kItemsInBlock, vector);
    return applyInTurn(value, high, end);
  }

  /// Each block of this level stands for `span` updates.
  void launchBlocks(Function combiner, int64_t level, int64_t span) {
    launchForEach(kernel, updates / span * vectors, [&](Frame &frame, Int index) {
      Int block = index / frame.receive(vectors);
      Int vector = index % frame.receive(vectors);
      frame.code.ifThen(isEqual(read(frame, block * span, 0), read(frame, (block + 1) * span - 1, 0)), [&] {
        Value total = frame.fold(combiner, getElement(scatter), width, 0, kItemsInBlock, 1, [&](Int item) {
          return getTerm(frame, level - 1, block * kItemsInBlock + item, vector);
        });
        storeElements(frame, total, getBlocks(frame, level), scatter, locate(frame, block, vector), {width});
      });
    });
  }

  void launchRuns() {
    launchForEach(kernel, updates * vectors, [&](Frame &frame, Int index) {
      Int first = index / frame.receive(vectors);
      Int vector = index % frame.receive(vectors);
      Int row = read(frame, first, 0);
      auto isInRun = [&](Int item) { return isEqual(read(frame, item, 0), row); };
      Int startsRun = max(isEqual(first, 0), 1 - isInRun(max(first - 1, 0)));
      frame.code.ifThen(startsRun * isInside(row, frame.evaluator.getShape(scatter).front()), [&] {
        Int end = findEnd(frame.code, first, frame.receive(updates), isInRun);
        update(frame, row, vector, [&](Value old) {
          return applyRange(frame, old, 0, scatter.getFunction() ? first : end - 1, end, vector);
        });
      });
    });
  }

  void launchSorted() {
    kernel.module.include("Sort.cu");
    std::optional<Function> combiner = findCombiner();
    Int bytes = updates * (2 * int64_t{sizeof(sluice_sorted_item)});
    SmallVector<int64_t> spans;
    for (int64_t span = kItemsInBlock;
         combiner && std::ssize(spans) < kBlockLevels && !(updates < span).is(1); span *= kItemsInBlock) {
      spans.push_back(span);
      levelStarts.push_back(bytes);
      Int blockBytes = updates / span * vectors * (width * getElementBytes(getElement(scatter)));
      bytes = bytes + ceilDiv(blockBytes, kGpuVectorBytes) * kGpuVectorBytes;
    }
    scratch = kernel.getScratch(bytes);
    launchForEach(kernel, updates, [&](Frame &frame, Int source) {
      frame.code.store(frame.code.toValue(getRow(frame, source)), getWord(frame, source, 0));
      frame.code.store(frame.code.toValue(source), getWord(frame, source, 1));
    });
    Value count = kernel.code.toValue(updates);
    kernel.callRuntime("sluice_gpu_sort", {scratch, kernel.code.toValue(1), count, count});
    for (int64_t level = 1; combiner && level <= std::ssize(spans); ++level)
      launchBlocks(*combiner, level, spans[level - 1]);
    launchRuns();
  }

  Kernel &kernel;
  ScatterOp scatter;
  Int updates;
  int64_t width;
  /// In a row.
  Int vectors;
  /// The sorted items, and from these bytes on the blocks of each level.
  Value scratch;
  Ints levelStarts;
};
} // namespace

void emitScatterKernel(Kernel &kernel) { ScatterKernel(kernel).emit(); }

} // namespace sluice::cuda
