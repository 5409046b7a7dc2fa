// Scatters without atomics. One thread applies all the updates of an element, in the order of the indices, so
// the result has the same bits as on the CPU.
#include "compiler/backend/cuda/Sweep.h"
#include "compiler/backend/kernel/Functions.h"
#include "sluice_gpu.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cuda {

/// So many updates in turn take about as long as sorting them.
static constexpr int64_t kMostUnsorted = 16;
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

  Value apply(Frame &frame, Value old, Int source, Int vector) {
    Point point =
        frame.evaluator.makePoint(scatter.getUpdates(), {source, getLanes(vector * width, width)}, {width});
    Value value = toWidth(frame.code, frame.evaluator.evaluate(scatter.getUpdates(), point), width);
    std::optional<Function> function = scatter.getFunction();
    return function ? applyFunction(frame.code, *function, getElement(scatter), {old, value}) : value;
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
          update(frame, row, vector, [&](Value old) { return apply(frame, old, source, vector); });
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

  void launchSorted() {
    kernel.module.include("Sort.cu");
    Value items = kernel.getScratch(updates * (2 * int64_t{sizeof(sluice_sorted_item)}));
    auto getWord = [&](Frame &frame, Int item, int64_t word) {
      return frame.code.advance(frame.receive(items), frame.code.getI64Type(), item * kItemWords + word);
    };
    launchForEach(kernel, updates, [&](Frame &frame, Int source) {
      frame.code.store(frame.code.toValue(getRow(frame, source)), getWord(frame, source, 0));
      frame.code.store(frame.code.toValue(source), getWord(frame, source, 1));
    });
    Value count = kernel.code.toValue(updates);
    kernel.callRuntime("sluice_gpu_sort", {items, kernel.code.toValue(1), count, count});

    launchForEach(kernel, updates * vectors, [&](Frame &frame, Int index) {
      Code &code = frame.code;
      auto read = [&](Int item, int64_t word) {
        return code.toInt(code.load(code.getI64Type(), getWord(frame, item, word)));
      };
      Int first = index / frame.receive(vectors);
      Int vector = index % frame.receive(vectors);
      Int row = read(first, 0);
      auto isInRun = [&](Int item) { return isEqual(read(item, 0), row); };
      Int startsRun = max(isEqual(first, 0), 1 - isInRun(max(first - 1, 0)));
      code.ifThen(startsRun * isInside(row, frame.evaluator.getShape(scatter).front()), [&] {
        Int end = findEnd(code, first, frame.receive(updates), isInRun);
        update(frame, row, vector, [&](Value old) {
          auto applyNext = [&](Int item, ValueRange carried) {
            return Values{apply(frame, carried.front(), read(item, 1), vector)};
          };
          return code.forCarrying(scatter.getFunction() ? first : end - 1, end, 1, old, applyNext).front();
        });
      });
    });
  }

  Kernel &kernel;
  ScatterOp scatter;
  Int updates;
  int64_t width;
  /// In a row.
  Int vectors;
};
} // namespace

void emitScatterKernel(Kernel &kernel) { ScatterKernel(kernel).emit(); }

} // namespace sluice::cuda
