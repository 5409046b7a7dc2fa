// What each kind of stage does in a step.
#include "compiler/lower/ControlFlow.h"
#include "compiler/lower/Seed.h"
#include "compiler/lower/data/Cache.h"
#include "compiler/lower/data/Stage.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/graph/Nodes.h"

#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace sluice::lower {

using runtime::RecordFormat;

static void rewind(const Stage &stage) { stage.set("position", 0); }

static void clearBuffer(const Stage &stage) { stage.getBuffer().restart(); }

/// Gives an element for each position below `count`.
static Condition walk(const Stage &stage, Size count, Consumer consume,
                      llvm::function_ref<Tensors(Size)> getElement) {
  Size position = stage.get("position");
  Condition hasMore = position >= 0 && position < count;
  stage.emit.when(hasMore, [&] {
    stage.set("position", position + 1);
    consume(getElement(position));
  });
  return hasMore;
}

Size countRange(const Stage &stage) {
  Size span = stage.integer(1) - stage.integer(0);
  Size stride = stage.integer(2);
  return maximum(floorDiv(span - select(stride > 0, 1, -1), stride) + 1, 0);
}

static Condition stepRange(const Stage &stage, Consumer consume) {
  Size start = stage.integer(0);
  Size stride = stage.integer(2);
  stage.emit.require(isUnequal(stride, 0), "the step must not be 0");
  return walk(stage, countRange(stage), consume,
              [&](Size position) { return Tensors{stage.emit.integer(start + position * stride)}; });
}

static Condition stepTensors(const Stage &stage, Consumer consume) {
  return walk(stage, 1, consume, [&](Size) {
    return llvm::map_to_vector<3>(llvm::seq(stage.countInputs()),
                                  [&](size_t index) { return stage.tensor(index); });
  });
}

/// Loading a variable of strings copies them all, so those wait in a queue.
static bool isQueued(const Stage &stage, size_t index) {
  return isa<graph::StringType>(graph::getElement(stage.node->getOperand(index))) && !stage.isConstant(index);
}

static void restartSlices(const Stage &stage) {
  rewind(stage);
  Size count = 0;
  for (size_t index = 0; index < stage.countInputs(); ++index) {
    Tensor rows = stage.tensor(index);
    if (rows.rank() == 0) {
      (void)stage.emit.fail("a scalar has no slices");
      return;
    }
    count = index == 0 ? rows.size(0) : stage.emit.requireEqual(count, rows.size(0), "the numbers of slices");
    if (!isQueued(stage, index))
      continue;
    Queue queue = stage.getBuffer("rows" + Twine(index));
    queue.restart();
    queue.enqueue(rows, runtime::kMany);
  }
  stage.set("count", count);
}

static Condition stepSlices(const Stage &stage, Consumer consume) {
  return walk(stage, stage.get("count"), consume, [&](Size position) {
    Tensors element;
    for (size_t index = 0; index < stage.countInputs(); ++index) {
      Tensors item = isQueued(stage, index) ? stage.getBuffer("rows" + Twine(index)).dequeue()
                                            : Tensors{stage.tensor(index)};
      if (item.empty() || stage.emit.hasFailed() || (!isQueued(stage, index) && item.front().rank() == 0))
        return Tensors();
      element.push_back(isQueued(stage, index) ? item.front()
                                               : item.front().gather(stage.emit.integer(position), 0));
    }
    return element;
  });
}

static void restartFiles(const Stage &stage) {
  Tensor names = stage.tensor(0);
  Queue files = stage.getBuffer("files");
  files.restart();
  files.enqueue(names.reshape(names.count()), runtime::kMany);
  files.close(/*cancelsEnqueues=*/false);
  stage.emit.call("reader_reset", getName(stage.state, stage.getResource(Object::Kind::Reader, "reader")),
                  {});
}

template <RecordFormat format>
static Condition stepFiles(const Stage &stage, Consumer consume) {
  Records records{format};
  size_t compression = 1;
  if (format == RecordFormat::FixedLength) {
    records = {format, stage.integer(1), stage.integer(2), stage.integer(3)};
    compression = 5;
  }
  records.compression = compression < stage.countInputs()
                            ? stage.tensor(compression)
                            : stage.state.program.makeStrings(stage.emit, StringRef(), {});
  if (stage.emit.hasFailed() || records.compression.rank() > 0)
    return succeeded(stage.emit.fail("the compression must be one string"));
  if (graph::NodeOp(stage.node).getOp() == "TFRecordDatasetV2")
    stage.emit.require(isEqual(stage.tensor(3).count(), 0), "byte_offsets are not supported", {},
                       prim::Status::Unimplemented);
  Tensor values = readRecords(stage.state, stage.node, stage.getResource(Object::Kind::Reader, "reader"),
                              stage.getResource(Object::Kind::Queue, "files"), records, 1, runtime::kMayEnd)
                      .back();
  Condition hasOne = values.count() > 0;
  stage.emit.when(hasOne, [&] { consume(values.reshape({})); });
  return hasOne;
}

static Condition passOn(const Stage &stage, Consumer consume) { return stage.input().step(consume); }

static Condition stepMap(const Stage &stage, Consumer consume) {
  return stage.input().step([&](ArrayRef<Tensor> element) { consume(stage.apply(element)); });
}

static Condition stepFilter(const Stage &stage, Consumer consume) {
  return stage.input().step([&](ArrayRef<Tensor> element) {
    Tensors keeps = stage.apply(element);
    if (!keeps.empty())
      stage.emit.when(toCondition(stage.state, keeps.front()), [&] { consume(element); });
  });
}

/// The position is 1 while there is an inner data set.
static Condition stepFlatMap(const Stage &stage, Consumer consume) {
  Condition goesOn = stage.when(
      isEqual(stage.get("position"), 0),
      [&] {
        return stage.input().step([&](ArrayRef<Tensor> element) {
          if (stage.apply(element).empty())
            return;
          stage.getInner().bind();
          stage.getInner().restart();
          stage.set("position", 1);
        });
      },
      /*otherwise=*/true);
  stage.emit.when(isUnequal(stage.get("position"), 0),
                  [&] { stage.set("position", select(stage.getInner().step(consume), 1, 0)); });
  return goesOn;
}

/// Gives `consume` the elements for whose number `keeps` holds.
static Condition stepCounting(const Stage &stage, Consumer consume,
                              llvm::function_ref<Condition(Size)> keeps) {
  return stage.input().step([&](ArrayRef<Tensor> element) {
    Size position = stage.get("position");
    stage.set("position", position + 1);
    stage.emit.when(keeps(position), [&] { consume(element); });
  });
}

static Condition stepTake(const Stage &stage, Consumer consume) {
  Size count = stage.integer(1);
  return stage.when(
      count < 0 || stage.get("position") < count,
      [&] { return stepCounting(stage, consume, [](Size) { return true; }); }, /*otherwise=*/false);
}

static Condition stepSkip(const Stage &stage, Consumer consume) {
  Size count = stage.integer(1);
  return stage.when(
      count >= 0,
      [&] { return stepCounting(stage, consume, [&](Size position) { return position >= count; }); },
      /*otherwise=*/false);
}

static Condition stepShard(const Stage &stage, Consumer consume) {
  Size shards = stage.integer(1);
  Size index = stage.integer(2);
  stage.emit.require(index >= 0 && index < shards, "the shard {} is not in [0, {})", {index, shards});
  return stepCounting(stage, consume,
                      [&](Size position) { return isEqual(floorMod(position, shards), index); });
}

static void restartRepeat(const Stage &stage) {
  stage.set("left", stage.integer(1));
  stage.set("given", 0);
}

/// A round without any element ends it, or an endless repeat would never return.
static Condition stepRepeat(const Stage &stage, Consumer consume) {
  Size left = stage.get("left");
  stage.emit.when(isUnequal(left, 0), [&] {
    Condition goesOn = stage.input().step([&](ArrayRef<Tensor> element) {
      stage.set("given", 1);
      consume(element);
    });
    stage.emit.when(isFalse(goesOn), [&] {
      Size rest = select(isEqual(stage.get("given"), 0), 0, select(left > 0, left - 1, left));
      stage.set("left", rest);
      stage.set("given", 0);
      stage.emit.when(isUnequal(rest, 0), [&] { stage.input().restart(); });
    });
  });
  return isUnequal(left, 0);
}

/// Adds an element to the buffer unless that has `size` already.
static Condition stock(const Stage &stage, const Queue &buffer, Size size) {
  stage.emit.require(size > 0, "its size must be positive, but is {}", size);
  return stage.when(
      buffer.getSize() < size,
      [&] { return stage.input().step([&](ArrayRef<Tensor> element) { buffer.enqueue(element); }); },
      /*otherwise=*/true);
}

template <bool pads>
static Condition stepBatch(const Stage &stage, Consumer consume) {
  Queue buffer = stage.getBuffer();
  Size size = stage.integer(1);
  size_t count = stage.countInputs();
  bool hasFlag = graph::NodeOp(stage.node).getOp().ends_with("V2") ||
                 graph::NodeOp(stage.node).getOp().starts_with("Parallel");
  Condition dropsRest = hasFlag ? isUnequal(stage.integer(--count), 0) : false;
  Condition goesOn = stock(stage, buffer, size);
  Size held = buffer.getSize();
  Condition isReady = held >= size || (isFalse(goesOn) && held > 0 && isFalse(dropsRest));
  stage.emit.when(isReady, [&] {
    Tensors padding;
    for (size_t index = 2; pads && index < count; ++index)
      padding.push_back(stage.tensor(index));
    consume(
        buffer.dequeueMany(dropsRest.getKnown() == true ? size : held, pads ? runtime::kPads : 0, padding));
  });
  return goesOn || isReady;
}

/// Each round has seeds of its own. Without seeds the rounds go on when the iterator is made again.
static void restartShuffle(const Stage &stage) {
  Size seed = stage.integer(2);
  Size seed2 = stage.integer(3);
  graph::NodeOp node = stage.node;
  Size byName = static_cast<int64_t>(llvm::xxh3_64bits(node.getName()));
  Size round = stage.get("round");
  stage.set("round", round + 1);
  bool changes = node.getSettings().getAs<BoolAttr>("reshuffle_each_iteration").getValue();
  if (Condition hasNone = isEqual(seed, 0) && isEqual(seed2, 0); hasNone.getKnown() != false) {
    seed = select(hasNone, byName, seed);
    seed2 = select(hasNone, loadSeed(stage.state), seed2);
  }
  stage.getBuffer().restart({seed, seed2, changes ? round : -1});
}

static void startShuffle(const Stage &stage) {
  stage.emit.when(isUnequal(stage.integer(2), 0) || isUnequal(stage.integer(3), 0),
                  [&] { stage.set("round", 0); });
}

/// A size of -2 asks for a buffer that holds everything.
static Condition stepShuffle(const Stage &stage, Consumer consume) {
  Queue buffer = stage.getBuffer();
  Size size = stage.integer(1);
  size = select(isEqual(size, -2), INT64_MAX, size);
  Condition goesOn = stock(stage, buffer, size);
  Size held = buffer.getSize();
  Condition isReady = held >= size || (isFalse(goesOn) && held > 0);
  stage.emit.when(isReady, [&] { consume(buffer.dequeue()); });
  return goesOn || isReady;
}

static void restartZip(const Stage &stage) {
  for (size_t index = 0; index < stage.countInputs(); ++index)
    stage.getBuffer("buffer" + Twine(index)).restart();
}

static Condition stepZip(const Stage &stage, Consumer consume) {
  SmallVector<Queue> buffers;
  Condition haveAll = true;
  for (size_t index = 0; index < stage.countInputs(); ++index) {
    Queue &buffer = buffers.emplace_back(stage.getBuffer("buffer" + Twine(index)));
    stage.emit.when(haveAll, [&] { stage.input(index).fill(buffer); });
    haveAll = haveAll && buffer.getSize() > 0;
  }
  stage.emit.when(haveAll, [&] {
    Tensors element;
    for (const Queue &buffer : buffers) {
      Tensors part = buffer.dequeue();
      if (part.empty())
        return;
      element.append(part);
    }
    consume(element);
  });
  return haveAll;
}

static Condition stepConcatenate(const Stage &stage, Consumer consume) {
  Queue buffer = stage.getBuffer();
  stage.input(0).fill(buffer);
  stage.input(1).fill(buffer);
  Condition hasOne = buffer.getSize() > 0;
  stage.emit.when(hasOne, [&] { consume(buffer.dequeue()); });
  return hasOne;
}

static Condition stepUnbatch(const Stage &stage, Consumer consume) {
  Queue buffer = stage.getBuffer();
  Condition goesOn = stage.when(
      isEqual(buffer.getSize(), 0),
      [&] {
        return stage.input().step([&](ArrayRef<Tensor> batch) { buffer.enqueue(batch, runtime::kMany); });
      },
      /*otherwise=*/true);
  stage.emit.when(buffer.getSize() > 0, [&] { consume(buffer.dequeue()); });
  return goesOn;
}

ArrayRef<StageKind> getStageKinds() {
  static constexpr StageKind kKinds[] = {
      {"BatchDataset", stepBatch<false>, clearBuffer},
      {"BatchDatasetV2", stepBatch<false>, clearBuffer},
      {"CacheDataset", stepCache, restartCache, startCache},
      {"CacheDatasetV2", stepCache, restartCache, startCache},
      {"ConcatenateDataset", stepConcatenate, clearBuffer},
      {"FilterDataset", stepFilter},
      {"FinalizeDataset", passOn},
      {"FixedLengthRecordDataset", stepFiles<RecordFormat::FixedLength>, restartFiles},
      {"FixedLengthRecordDatasetV2", stepFiles<RecordFormat::FixedLength>, restartFiles},
      {"FlatMapDataset", stepFlatMap, rewind},
      {"MapDataset", stepMap},
      {"MaxIntraOpParallelismDataset", passOn},
      {"ModelDataset", passOn},
      {"OptimizeDataset", passOn},
      {"OptimizeDatasetV2", passOn},
      {"OptionsDataset", passOn},
      {"PaddedBatchDataset", stepBatch<true>, clearBuffer},
      {"PaddedBatchDatasetV2", stepBatch<true>, clearBuffer},
      {"ParallelBatchDataset", stepBatch<false>, clearBuffer},
      {"ParallelMapDataset", stepMap},
      {"ParallelMapDatasetV2", stepMap},
      {"PrefetchDataset", passOn},
      {"PrivateThreadPoolDataset", passOn},
      {"RangeDataset", stepRange, rewind},
      {"RepeatDataset", stepRepeat, restartRepeat},
      {"ShardDataset", stepShard, rewind},
      {"ShuffleDataset", stepShuffle, restartShuffle, startShuffle},
      {"ShuffleDatasetV3", stepShuffle, restartShuffle, startShuffle},
      {"SkipDataset", stepSkip, rewind},
      {"TakeDataset", stepTake, rewind},
      {"TensorDataset", stepTensors, rewind},
      {"TensorSliceDataset", stepSlices, restartSlices},
      {"TextLineDataset", stepFiles<RecordFormat::Lines>, restartFiles},
      {"TFRecordDataset", stepFiles<RecordFormat::TfRecords>, restartFiles},
      {"TFRecordDatasetV2", stepFiles<RecordFormat::TfRecords>, restartFiles},
      {"UnbatchDataset", stepUnbatch, clearBuffer},
      {"ZipDataset", stepZip, restartZip},
  };
  return kKinds;
}

} // namespace sluice::lower
