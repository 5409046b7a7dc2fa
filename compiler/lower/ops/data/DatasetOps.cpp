// What each kind of dataset does in a step.
#include "compiler/lower/ControlFlow.h"
#include "compiler/lower/Seed.h"
#include "compiler/lower/ops/data/CacheDataset.h"
#include "compiler/lower/ops/data/Dataset.h"
#include "compiler/lower/ops/data/NestedDatasets.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/graph/Nodes.h"

#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace sluice::lower {

using runtime::RecordFormat;

static void rewind(const Dataset &dataset) { dataset.set("position", 0); }

static void clearBuffer(const Dataset &dataset) { dataset.getBuffer().restart(); }

/// Gives an element for each position below `count`.
static Condition walk(const Dataset &dataset, Size count, Consumer consume,
                      llvm::function_ref<Tensors(Size)> getElement) {
  Size position = dataset.get("position");
  Condition hasMore = position >= 0 && position < count;
  dataset.emit.when(hasMore, [&] {
    dataset.set("position", position + 1);
    consume(getElement(position));
  });
  return hasMore;
}

Size countRange(const Dataset &dataset) {
  Size span = dataset.integer(1) - dataset.integer(0);
  Size stride = dataset.integer(2);
  return maximum(floorDiv(span - select(stride > 0, 1, -1), stride) + 1, 0);
}

static Condition stepRange(const Dataset &dataset, Consumer consume) {
  Size start = dataset.integer(0);
  Size stride = dataset.integer(2);
  dataset.emit.require(isUnequal(stride, 0), "the step must not be 0");
  return walk(dataset, countRange(dataset), consume,
              [&](Size position) { return Tensors{dataset.emit.integer(start + position * stride)}; });
}

static Condition stepTensors(const Dataset &dataset, Consumer consume) {
  return walk(dataset, 1, consume, [&](Size) {
    return llvm::map_to_vector<3>(llvm::seq(dataset.countInputs()),
                                  [&](size_t index) { return dataset.tensor(index); });
  });
}

/// Loading a variable of strings copies them all, so those wait in a queue.
static bool isQueued(const Dataset &dataset, size_t index) {
  return isa<graph::StringType, graph::VariantType>(graph::getElement(dataset.node->getOperand(index))) &&
         !dataset.isConstant(index);
}

static void restartSlices(const Dataset &dataset) {
  rewind(dataset);
  Size count = 0;
  for (size_t index = 0; index < dataset.countInputs(); ++index) {
    Tensor rows = dataset.tensor(index);
    if (rows.rank() == 0) {
      (void)dataset.emit.fail("a scalar has no slices");
      return;
    }
    count =
        index == 0 ? rows.size(0) : dataset.emit.requireEqual(count, rows.size(0), "the numbers of slices");
    if (!isQueued(dataset, index))
      continue;
    Queue queue = dataset.getBuffer("rows" + Twine(index));
    queue.restart();
    queue.enqueue(rows, runtime::kMany);
  }
  dataset.set("count", count);
}

static Condition stepSlices(const Dataset &dataset, Consumer consume) {
  return walk(dataset, dataset.get("count"), consume, [&](Size position) {
    Tensors element;
    for (size_t index = 0; index < dataset.countInputs(); ++index) {
      Tensors item = isQueued(dataset, index) ? dataset.getBuffer("rows" + Twine(index)).dequeue()
                                              : Tensors{dataset.tensor(index)};
      if (item.empty() || dataset.emit.hasFailed() || (!isQueued(dataset, index) && item.front().rank() == 0))
        return Tensors();
      element.push_back(isQueued(dataset, index) ? item.front()
                                                 : item.front().gather(dataset.emit.integer(position), 0));
    }
    return element;
  });
}

static void restartFiles(const Dataset &dataset) {
  Tensor names = dataset.tensor(0);
  Queue files = dataset.getBuffer("files");
  files.restart();
  files.enqueue(names.reshape(names.count()), runtime::kMany);
  files.close(/*cancelsEnqueues=*/false);
  dataset.emit.call("reader_reset",
                    getName(dataset.state, dataset.getResource(Object::Kind::Reader, "reader")), {});
}

template <RecordFormat format>
static Condition stepFiles(const Dataset &dataset, Consumer consume) {
  Records records{format};
  size_t compression = 1;
  if (format == RecordFormat::FixedLength) {
    records = {format, dataset.integer(1), dataset.integer(2), dataset.integer(3)};
    compression = 5;
  }
  records.compression = compression < dataset.countInputs()
                            ? dataset.tensor(compression)
                            : dataset.state.program.makeStrings(dataset.emit, StringRef(), {});
  if (dataset.emit.hasFailed() || records.compression.rank() > 0)
    return succeeded(dataset.emit.fail("the compression must be one string"));
  if (graph::NodeOp(dataset.node).getOp() == "TFRecordDatasetV2")
    dataset.emit.require(isEqual(dataset.tensor(3).count(), 0), "byte_offsets are not supported", {},
                         prim::Status::Unimplemented);
  Tensor values =
      readRecords(dataset.state, dataset.node, dataset.getResource(Object::Kind::Reader, "reader"),
                  dataset.getResource(Object::Kind::Queue, "files"), records, 1, runtime::kMayEnd)
          .back();
  Condition hasOne = values.count() > 0;
  dataset.emit.when(hasOne, [&] { consume(values.reshape({})); });
  return hasOne;
}

static Condition passOn(const Dataset &dataset, Consumer consume) { return dataset.input().step(consume); }

static Condition stepMap(const Dataset &dataset, Consumer consume) {
  return dataset.input().step([&](ArrayRef<Tensor> element) { consume(dataset.apply(element)); });
}

static Condition stepFilter(const Dataset &dataset, Consumer consume) {
  return dataset.input().step([&](ArrayRef<Tensor> element) {
    Tensors keeps = dataset.apply(element);
    if (!keeps.empty())
      dataset.emit.when(toCondition(dataset.state, keeps.front()), [&] { consume(element); });
  });
}

/// The position is 1 once an element has failed the test.
static Condition stepTakeWhile(const Dataset &dataset, Consumer consume) {
  auto test = [&](ArrayRef<Tensor> element) {
    Tensors keeps = dataset.apply(element);
    Condition isKept = !keeps.empty() ? toCondition(dataset.state, keeps.front()) : false;
    dataset.set("position", select(isKept, 0, 1));
    dataset.emit.when(isKept, [&] { consume(element); });
  };
  return dataset.when(
      isEqual(dataset.get("position"), 0), [&] { return dataset.input().step(test); }, /*otherwise=*/false);
}

/// The buffer's one item is the state.
static void restartScan(const Dataset &dataset) {
  Tensors initial;
  for (size_t index = 1; index <= dataset.countListed("Tstate"); ++index)
    initial.push_back(dataset.tensor(index));
  clearBuffer(dataset);
  dataset.getBuffer().enqueue(initial);
}

static Condition stepScan(const Dataset &dataset, Consumer consume) {
  return dataset.input().step([&](ArrayRef<Tensor> element) {
    Tensors arguments = dataset.getBuffer().dequeue();
    size_t count = arguments.size();
    llvm::append_range(arguments, element);
    Tensors results = dataset.apply(arguments);
    if (results.size() <= count)
      return;
    dataset.getBuffer().enqueue(ArrayRef(results).take_front(count));
    consume(ArrayRef(results).drop_front(count));
  });
}

/// Gives `consume` the elements for whose number `keeps` holds.
static Condition stepCounting(const Dataset &dataset, Consumer consume,
                              llvm::function_ref<Condition(Size)> keeps) {
  return dataset.input().step([&](ArrayRef<Tensor> element) {
    Size position = dataset.get("position");
    dataset.set("position", position + 1);
    dataset.emit.when(keeps(position), [&] { consume(element); });
  });
}

static Condition stepAssertCardinality(const Dataset &dataset, Consumer consume) {
  Size expected = dataset.integer(1);
  Condition goesOn = stepCounting(dataset, consume, [&](Size position) {
    dataset.emit.require(expected < 0 || position < expected, "the data set has more than {} elements",
                         expected, prim::Status::FailedPrecondition);
    return true;
  });
  Size count = dataset.get("position");
  dataset.emit.require(goesOn || isEqual(count, expected), "the data set has {} elements, not {}",
                       {count, expected}, prim::Status::FailedPrecondition);
  return goesOn;
}

static Condition stepTake(const Dataset &dataset, Consumer consume) {
  Size count = dataset.integer(1);
  return dataset.when(
      count < 0 || dataset.get("position") < count,
      [&] { return stepCounting(dataset, consume, [](Size) { return true; }); }, /*otherwise=*/false);
}

static Condition stepSkip(const Dataset &dataset, Consumer consume) {
  Size count = dataset.integer(1);
  return dataset.when(
      count >= 0,
      [&] { return stepCounting(dataset, consume, [&](Size position) { return position >= count; }); },
      /*otherwise=*/false);
}

static Condition stepShard(const Dataset &dataset, Consumer consume) {
  Size shards = dataset.integer(1);
  Size index = dataset.integer(2);
  dataset.emit.require(index >= 0 && index < shards, "the shard {} is not in [0, {})", {index, shards});
  return stepCounting(dataset, consume,
                      [&](Size position) { return isEqual(floorMod(position, shards), index); });
}

static void restartRepeat(const Dataset &dataset) {
  dataset.set("left", dataset.integer(1));
  dataset.set("given", 0);
}

/// A round without any element ends it, or an endless repeat would never return.
static Condition stepRepeat(const Dataset &dataset, Consumer consume) {
  Size left = dataset.get("left");
  dataset.emit.when(isUnequal(left, 0), [&] {
    Condition goesOn = dataset.input().step([&](ArrayRef<Tensor> element) {
      dataset.set("given", 1);
      consume(element);
    });
    dataset.emit.when(isFalse(goesOn), [&] {
      Size rest = select(isEqual(dataset.get("given"), 0), 0, select(left > 0, left - 1, left));
      dataset.set("left", rest);
      dataset.set("given", 0);
      dataset.emit.when(isUnequal(rest, 0), [&] { dataset.input().restart(); });
    });
  });
  return isUnequal(left, 0);
}

/// Adds an element to the buffer unless that has `size` already.
static Condition stock(const Dataset &dataset, const Queue &buffer, Size size) {
  dataset.emit.require(size > 0, "its size must be positive, but is {}", size);
  return dataset.when(
      buffer.getSize() < size,
      [&] { return dataset.input().step([&](ArrayRef<Tensor> element) { buffer.enqueue(element); }); },
      /*otherwise=*/true);
}

template <bool pads>
static Condition stepBatch(const Dataset &dataset, Consumer consume) {
  Queue buffer = dataset.getBuffer();
  Size size = dataset.integer(1);
  size_t count = dataset.countInputs();
  bool hasFlag = dataset.hasInput("drop_remainder");
  Condition dropsRest = hasFlag ? isUnequal(dataset.integer(--count), 0) : false;
  Condition goesOn = stock(dataset, buffer, size);
  Size held = buffer.getSize();
  Condition isReady = held >= size || (isFalse(goesOn) && held > 0 && isFalse(dropsRest));
  dataset.emit.when(isReady, [&] {
    Tensors padding;
    for (size_t index = 2; pads && index < count; ++index)
      padding.push_back(dataset.tensor(index));
    consume(
        buffer.dequeueMany(dropsRest.getKnown() == true ? size : held, pads ? runtime::kPads : 0, padding));
  });
  return goesOn || isReady;
}

/// Each round has seeds of its own. Without seeds the rounds go on when the iterator is made again.
static void restartShuffle(const Dataset &dataset) {
  Size seed = dataset.integer(2);
  Size seed2 = dataset.integer(3);
  graph::NodeOp node = dataset.node;
  Size byName = static_cast<int64_t>(llvm::xxh3_64bits(node.getName()));
  Size round = dataset.get("round");
  dataset.set("round", round + 1);
  bool changes = node.getSettings().getAs<BoolAttr>("reshuffle_each_iteration").getValue();
  if (Condition hasNone = isEqual(seed, 0) && isEqual(seed2, 0); hasNone.getKnown() != false) {
    seed = select(hasNone, byName, seed);
    seed2 = select(hasNone, loadSeed(dataset.state), seed2);
  }
  dataset.getBuffer().restart({seed, seed2, changes ? round : -1});
}

static void startShuffle(const Dataset &dataset) {
  dataset.emit.when(isUnequal(dataset.integer(2), 0) || isUnequal(dataset.integer(3), 0),
                    [&] { dataset.set("round", 0); });
}

/// A size of -2 asks for a buffer that holds everything.
static Condition stepShuffle(const Dataset &dataset, Consumer consume) {
  Queue buffer = dataset.getBuffer();
  Size size = dataset.integer(1);
  size = select(isEqual(size, -2), INT64_MAX, size);
  Condition goesOn = stock(dataset, buffer, size);
  Size held = buffer.getSize();
  Condition isReady = held >= size || (isFalse(goesOn) && held > 0);
  dataset.emit.when(isReady, [&] { consume(buffer.dequeue()); });
  return goesOn || isReady;
}

static void restartZip(const Dataset &dataset) {
  for (size_t index = 0; index < dataset.countInputs(); ++index)
    dataset.getBuffer("buffer" + Twine(index)).restart();
}

static Condition stepZip(const Dataset &dataset, Consumer consume) {
  SmallVector<Queue> buffers;
  Condition haveAll = true;
  for (size_t index = 0; index < dataset.countInputs(); ++index) {
    Queue &buffer = buffers.emplace_back(dataset.getBuffer("buffer" + Twine(index)));
    dataset.emit.when(haveAll, [&] { dataset.input(index).fill(buffer); });
    haveAll = haveAll && buffer.getSize() > 0;
  }
  dataset.emit.when(haveAll, [&] {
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

static Condition stepConcatenate(const Dataset &dataset, Consumer consume) {
  Queue buffer = dataset.getBuffer();
  dataset.input(0).fill(buffer);
  dataset.input(1).fill(buffer);
  Condition hasOne = buffer.getSize() > 0;
  dataset.emit.when(hasOne, [&] { consume(buffer.dequeue()); });
  return hasOne;
}

static Condition stepUnbatch(const Dataset &dataset, Consumer consume) {
  Queue buffer = dataset.getBuffer();
  Condition goesOn = dataset.when(
      isEqual(buffer.getSize(), 0),
      [&] {
        return dataset.input().step([&](ArrayRef<Tensor> batch) { buffer.enqueue(batch, runtime::kMany); });
      },
      /*otherwise=*/true);
  dataset.emit.when(buffer.getSize() > 0, [&] { consume(buffer.dequeue()); });
  return goesOn;
}

static constexpr StringLiteral kInterleaveNote =
    "`cycle_length` must be a constant up to 32. AUTOTUNE means 4, on any machine";
static constexpr StringLiteral kWindowNote = "The elements of one window must have one shape";
static constexpr StringLiteral kCacheNote = "It keeps the elements in memory, also if it names a file";

ArrayRef<DatasetKind> getDatasetKinds() {
  using enum Trait;
  static constexpr DatasetKind kKinds[] = {
      {"AssertCardinalityDataset", stepAssertCardinality, rewind},
      {"BatchDataset", stepBatch<false>, clearBuffer},
      {"BatchDatasetV2", stepBatch<false>, clearBuffer},
      {"CacheDataset", stepCache, restartCache, startCache, {}, kCacheNote},
      {"CacheDatasetV2", stepCache, restartCache, startCache, {}, kCacheNote},
      {"ConcatenateDataset", stepConcatenate, clearBuffer},
      {"FilterDataset", stepFilter},
      {"FinalizeDataset", passOn},
      {"FixedLengthRecordDataset", stepFiles<RecordFormat::FixedLength>, restartFiles, nullptr,
       readsFilesIn(0)},
      {"FixedLengthRecordDatasetV2", stepFiles<RecordFormat::FixedLength>, restartFiles, nullptr,
       readsFilesIn(0)},
      {"FlatMapDataset", stepFlatMap, rewind, nullptr, FlattensDatasets},
      {"InterleaveDataset", stepInterleave, restartInterleave, nullptr, FlattensDatasets, kInterleaveNote},
      {"MapDataset", stepMap},
      {"MaxIntraOpParallelismDataset", passOn},
      {"ModelDataset", passOn},
      {"OptimizeDataset", passOn},
      {"OptimizeDatasetV2", passOn},
      {"OptionsDataset", passOn},
      {"PaddedBatchDataset", stepBatch<true>, clearBuffer},
      {"PaddedBatchDatasetV2", stepBatch<true>, clearBuffer},
      {"ParallelBatchDataset", stepBatch<false>, clearBuffer},
      {"ParallelFilterDataset", stepFilter},
      {"ParallelInterleaveDatasetV2", stepInterleave, restartInterleave, nullptr, FlattensDatasets,
       kInterleaveNote},
      {"ParallelInterleaveDatasetV3", stepInterleave, restartInterleave, nullptr, FlattensDatasets,
       kInterleaveNote},
      {"ParallelInterleaveDatasetV4", stepInterleave, restartInterleave, nullptr, FlattensDatasets,
       kInterleaveNote},
      {"ParallelMapDataset", stepMap},
      {"ParallelMapDatasetV2", stepMap},
      {"PrefetchDataset", passOn},
      {"PrivateThreadPoolDataset", passOn},
      {"RangeDataset", stepRange, rewind},
      {"RepeatDataset", stepRepeat, restartRepeat},
      {"RewriteDataset", passOn},
      {"ScanDataset", stepScan, restartScan},
      {"ShardDataset", stepShard, rewind},
      {"ShuffleDataset", stepShuffle, restartShuffle, startShuffle, Random},
      {"ShuffleDatasetV3", stepShuffle, restartShuffle, startShuffle, Random},
      {"SkipDataset", stepSkip, rewind},
      {"SlidingWindowDataset", stepWindow, restartWindow},
      {"TakeDataset", stepTake, rewind},
      {"TakeWhileDataset", stepTakeWhile, rewind},
      {"TensorDataset", stepTensors, rewind},
      {"TensorSliceDataset", stepSlices, restartSlices},
      {"TextLineDataset", stepFiles<RecordFormat::Lines>, restartFiles, nullptr, readsFilesIn(0)},
      {"TFRecordDataset", stepFiles<RecordFormat::TfRecords>, restartFiles, nullptr, readsFilesIn(0)},
      {"TFRecordDatasetV2", stepFiles<RecordFormat::TfRecords>, restartFiles, nullptr, readsFilesIn(0)},
      {"UnbatchDataset", stepUnbatch, clearBuffer},
      {"WindowDataset", stepWindow, restartWindow, nullptr, {}, kWindowNote},
      {"ZipDataset", stepZip, restartZip},
      {"_WindowElements", stepSlices, restartSlices, nullptr, Internal},
  };
  return kKinds;
}

} // namespace sluice::lower
