// The generated kernel of attention. A block takes some queries through all the keys, a tile at a time. It
// keeps each query's largest logit so far, and rescales its sums when that grows, so the scores never reach
// memory.
#include "compiler/backend/cuda/Attention.h"
#include "compiler/backend/kernel/Functions.h"
#include "dialects/prim/Algorithms.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include <numeric>

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cuda {

/// Shared memory is read in runs of so many floats.
static constexpr int64_t kFloatsInRun = 4;
/// A team shares its queries. Each of its threads has some of the keys, and then some of the result's
/// columns.
static constexpr int64_t kTeamThreads = 8;
static constexpr int64_t kTeams = 16;
static constexpr int64_t kAttentionThreads = kTeams * kTeamThreads;
static constexpr int64_t kKeysInThread = 4;
static constexpr int64_t kKeysInTile = kTeamThreads * kKeysInThread;
static constexpr int64_t kTeamColumns = kTeamThreads * kFloatsInRun;
static constexpr int64_t kLoadsInFlight = 8;

namespace {

/// A matrix in shared memory.
struct SharedTile {
  /// The extra run spreads a column over the banks.
  int64_t getStride() const { return columns + kFloatsInRun; }
  int64_t countFloats() const { return rows * getStride(); }

  int64_t rows;
  int64_t columns;
  Value memory;
};

/// What a thread carries from tile to tile for one query.
struct QueryState {
  Value largest;
  /// Of this thread's keys.
  Value total;
  Values sums;
};

class AttentionEmitter {
public:
  AttentionEmitter(Kernel &kernel, Frame &frame, const Attention &attention, int64_t queriesInTeam);

  void emit();

private:
  using States = SmallVector<QueryState>;

  Point locate(Value matrices, Int row, const Lanes &column, int64_t width = 1) const;
  /// As float32, with zeros outside the matrix.
  Value load(Value matrices, Int row, Int column);
  void fill(const SharedTile &tile, llvm::function_ref<Value(Int row, Int column)> getValue);
  Value getAddress(const SharedTile &tile, Int row, Int column) const;
  Value readRun(const SharedTile &tile, Int row, Int column) const;
  Value compute(Function function, ValueRange operands) const {
    return applyFunction(code, function, code.getF32Type(), operands);
  }
  Value makeFloat(double number) const {
    return makeScalar(code, code.getF32FloatAttr(static_cast<float>(number)));
  }
  Int getOwnRow(int64_t query) const { return team * queriesInTeam + query; }
  Int getOwnKey(int64_t key) const { return member + key * kTeamThreads; }

  Values score() const;
  Value getLogit(Value score, Int query, Int key);
  void weigh(QueryState &state, int64_t query, ValueRange scores, Int firstKey);
  Values mix(ValueRange sums) const;
  Values takeTile(Int firstKey, ValueRange carried);
  States unpack(ValueRange carried) const;
  void store(const QueryState &state, int64_t query);

  Kernel &kernel;
  Frame &frame;
  Code &code;
  const Attention &attention;
  int64_t queriesInTeam;
  Int queryCount;
  Int keyCount;
  Int batch;
  Int firstQuery;
  Int team;
  Int member;
  SharedTile queries;
  SharedTile keys;
  SharedTile values;
  SharedTile weights;
  int64_t runs;
};

} // namespace

static int64_t getHeadSize(Value matrices) { return getTensorType(matrices).getShape().back(); }

AttentionEmitter::AttentionEmitter(Kernel &kernel, Frame &frame, const Attention &attention,
                                   int64_t queriesInTeam)
    : kernel(kernel), frame(frame), code(frame.code), attention(attention), queriesInTeam(queriesInTeam),
      team(frame.thread / kTeamThreads), member(frame.thread % kTeamThreads),
      runs(llvm::divideCeilSigned(getHeadSize(attention.getValues()), kTeamColumns)) {
  Ints shape = frame.evaluator.getShape(attention.logits);
  keyCount = shape.pop_back_val();
  queryCount = shape.pop_back_val();
  int64_t rows = kTeams * queriesInTeam;
  Ints place = delinearize(frame.block, {product(shape), ceilDiv(queryCount, rows)});
  batch = place[0];
  firstQuery = place[1] * rows;

  int64_t depth = llvm::divideCeilSigned(getHeadSize(attention.getQueries()), kFloatsInRun) * kFloatsInRun;
  queries = {rows, depth};
  weights = {rows, kKeysInTile};
  keys = {kKeysInTile, depth};
  values = {kKeysInTile, runs * kTeamColumns};
  for (SharedTile *tile : {&queries, &weights})
    tile->memory = frame.makeShared(code.getF32Type(), tile->countFloats());
  keys.memory = values.memory =
      frame.makeShared(code.getF32Type(), std::max(keys.countFloats(), values.countFloats()));
}

Point AttentionEmitter::locate(Value matrices, Int row, const Lanes &column, int64_t width) const {
  Ints outer = delinearize(batch, ArrayRef(frame.evaluator.getShape(matrices)).drop_back(2));
  Coordinates coordinates(outer.begin(), outer.end());
  coordinates.append({row, column});
  return frame.evaluator.makePoint(matrices, coordinates, {width});
}

Value AttentionEmitter::load(Value matrices, Int row, Int column) {
  Ints shape = frame.evaluator.getShape(matrices);
  Int columns = shape.pop_back_val();
  Int rows = shape.back();
  Point point = locate(matrices, min(row, rows - 1), min(column, columns - 1));
  Value stored = frame.evaluator.evaluate(matrices, point);
  Value wide = applyFunction(code, Function::Convert, getElement(matrices), stored, code.getF32Type());
  return arith::SelectOp::create(code, code.toCondition((row < rows) * (column < columns)), wide,
                                 makeFloat(0));
}

void AttentionEmitter::fill(const SharedTile &tile, llvm::function_ref<Value(Int, Int)> getValue) {
  int64_t count = tile.rows * tile.columns;
  int64_t loads = std::min(llvm::divideCeilSigned(count, kAttentionThreads), kLoadsInFlight);
  int64_t together = loads * kAttentionThreads;
  code.forEach(0, llvm::divideCeilSigned(count, together), 1, [&](Int trip) {
    Ints places;
    Values loaded;
    for (int64_t next = 0; next < loads; ++next) {
      Int place = places.emplace_back(trip * together + next * kAttentionThreads + frame.thread);
      loaded.push_back(getValue(place / tile.columns, place % tile.columns));
    }
    for (auto [place, value] : llvm::zip_equal(places, loaded))
      code.ifThen(count % together == 0 ? 1 : place < count,
                  [&] { code.store(value, getAddress(tile, place / tile.columns, place % tile.columns)); });
  });
}

Value AttentionEmitter::getAddress(const SharedTile &tile, Int row, Int column) const {
  return code.advance(tile.memory, code.getF32Type(), row * tile.getStride() + column);
}

Value AttentionEmitter::readRun(const SharedTile &tile, Int row, Int column) const {
  return code.load(VectorType::get(kFloatsInRun, code.getF32Type()), getAddress(tile, row, column), {},
                   kFloatsInRun);
}

/// For each of the team's queries, those of this thread's keys.
Values AttentionEmitter::score() const {
  Values zeros(queriesInTeam * kKeysInThread, makeFloat(0));
  return code.forCarrying(0, keys.columns, kFloatsInRun, zeros, [&](Int depth, ValueRange carried) {
    Values columns;
    for (int64_t key = 0; key < kKeysInThread; ++key)
      columns.push_back(readRun(keys, getOwnKey(key), depth));
    Values scores;
    for (int64_t query = 0; query < queriesInTeam; ++query) {
      Value row = readRun(queries, getOwnRow(query), depth);
      for (Value column : columns) {
        Value sum = carried[scores.size()];
        for (int64_t lane = 0; lane < kFloatsInRun; ++lane)
          sum = multiplyAdd(code, vector::ExtractOp::create(code, row, lane),
                            vector::ExtractOp::create(code, column, lane), sum);
        scores.push_back(sum);
      }
    }
    return scores;
  });
}

Value AttentionEmitter::getLogit(Value score, Int query, Int key) {
  Value scores = attention.scoring->getResult(0);
  // A score that is only rounded to be widened again keeps all its bits.
  if (!attention.steps.empty() && widensHalves(attention.steps.front()->getOwner()))
    scores = attention.steps.front()->getOwner()->getResult(0);
  frame.evaluator.bind(scores,
                       applyFunction(code, Function::Convert, code.getF32Type(), score, getElement(scores)));
  Point point = locate(attention.logits, min(query, queryCount - 1), min(key, keyCount - 1));
  return arith::SelectOp::create(code, code.toCondition(key < keyCount),
                                 frame.evaluator.evaluate(attention.logits, point), makeFloat(-HUGE_VAL));
}

/// Leaves the weights of the tile's keys in shared memory, not yet divided by their total.
void AttentionEmitter::weigh(QueryState &state, int64_t query, ValueRange scores, Int firstKey) {
  Values logits;
  Value largest = state.largest;
  for (auto [key, score] : llvm::enumerate(scores)) {
    logits.push_back(getLogit(score, firstQuery + getOwnRow(query), firstKey + getOwnKey(key)));
    largest = compute(Function::Max, {largest, logits.back()});
  }
  largest = frame.combine(Function::Max, code.getF32Type(), largest, 1, kTeamThreads);
  // While all keys are hidden, subtracting their logit would give NaN.
  Value shift = compute(Function::Select,
                        {compute(Function::Eq, {largest, makeFloat(-HUGE_VAL)}), makeFloat(0), largest});
  auto getPower = [&](Value logit) { return compute(Function::Exp, compute(Function::Sub, {logit, shift})); };
  Value rescaling = getPower(std::exchange(state.largest, largest));
  state.total = compute(Function::Mul, {state.total, rescaling});
  for (Value &sum : state.sums)
    sum = compute(Function::Mul, {sum, rescaling});
  for (auto [key, logit] : llvm::enumerate(logits)) {
    Value power = getPower(logit);
    state.total = compute(Function::Add, {state.total, power});
    code.store(power, getAddress(weights, getOwnRow(query), getOwnKey(key)));
  }
}

Values AttentionEmitter::mix(ValueRange sums) const {
  return code.forCarrying(0, kKeysInTile, kFloatsInRun, sums, [&](Int firstKey, ValueRange carried) {
    Values rows;
    for (int64_t query = 0; query < queriesInTeam; ++query)
      rows.push_back(readRun(weights, getOwnRow(query), firstKey));
    Values mixed(carried);
    for (int64_t lane = 0; lane < kFloatsInRun; ++lane) {
      for (int64_t run = 0; run < runs; ++run) {
        Value terms = readRun(values, firstKey + lane, run * kTeamColumns + member * kFloatsInRun);
        for (auto [query, row] : llvm::enumerate(rows)) {
          Value weight = toWidth(code, vector::ExtractOp::create(code, row, lane), kFloatsInRun);
          mixed[query * runs + run] = multiplyAdd(code, weight, terms, mixed[query * runs + run]);
        }
      }
    }
    return mixed;
  });
}

/// What is carried is the sums of all queries, then each one's largest logit and total.
AttentionEmitter::States AttentionEmitter::unpack(ValueRange carried) const {
  States states;
  ValueRange scalars = carried.drop_front(queriesInTeam * runs);
  for (int64_t query = 0; query < queriesInTeam; ++query)
    states.push_back({scalars[2 * query], scalars[2 * query + 1], Values(carried.slice(query * runs, runs))});
  return states;
}

Values AttentionEmitter::takeTile(Int firstKey, ValueRange carried) {
  frame.barrier();
  fill(keys, [&](Int key, Int depth) { return load(attention.getKeys(), depth, firstKey + key); });
  frame.barrier();
  Values scores = score();
  Values sums;
  Values scalars;
  for (auto [query, state] : llvm::enumerate(unpack(carried))) {
    weigh(state, query, ArrayRef(scores).slice(query * kKeysInThread, kKeysInThread), firstKey);
    sums.append(state.sums);
    scalars.append({state.largest, state.total});
  }
  frame.barrier();
  fill(values, [&](Int key, Int column) { return load(attention.getValues(), firstKey + key, column); });
  frame.barrier();
  sums = mix(sums);
  sums.append(scalars);
  return sums;
}

void AttentionEmitter::store(const QueryState &state, int64_t query) {
  Value result = attention.mixing->getResult(0);
  Value total = frame.combine(Function::Add, code.getF32Type(), state.total, 1, kTeamThreads);
  // Without keys, the result is a sum of nothing.
  Value scale = arith::SelectOp::create(code, code.toCondition(0 < keyCount),
                                        compute(Function::Div, {makeFloat(1), total}), makeFloat(0));
  int64_t columns = getHeadSize(result);
  int64_t width = std::gcd(columns, kFloatsInRun);
  Int row = firstQuery + getOwnRow(query);
  for (auto [run, sums] : llvm::enumerate(state.sums)) {
    Value means = compute(Function::Mul, {sums, scale});
    for (int64_t lane = 0; lane < kFloatsInRun; lane += width) {
      Int column = member * kFloatsInRun + (static_cast<int64_t>(run) * kTeamColumns + lane);
      code.ifThen((row < queryCount) * (column < columns), [&] {
        Value lanes =
            vector::ShuffleOp::create(code, means, means, llvm::to_vector(llvm::seq(lane, lane + width)));
        Value rounded = applyFunction(code, Function::Convert, code.getF32Type(), toWidth(code, lanes, width),
                                      getElement(result));
        kernel.finish(frame, result, locate(result, row, getLanes(column, width), width), rounded);
      });
    }
  }
}

void AttentionEmitter::emit() {
  fill(queries, [&](Int row, Int depth) { return load(attention.getQueries(), firstQuery + row, depth); });
  Values start(queriesInTeam * runs, code.getZero(VectorType::get(kFloatsInRun, code.getF32Type())));
  for (int64_t query = 0; query < queriesInTeam; ++query)
    start.append({makeFloat(-HUGE_VAL), makeFloat(0)});
  Values end = code.forCarrying(0, keyCount, kKeysInTile, start, [&](Int firstKey, ValueRange carried) {
    return takeTile(firstKey, carried);
  });
  for (auto [query, state] : llvm::enumerate(unpack(end)))
    store(state, query);
}

/// With more, a thread reads less for each product. But the tiles must fit, and there must be blocks enough.
static int64_t chooseQueriesInTeam(const Attention &attention, Int batches, Int queries) {
  constexpr int64_t kMultiprocessors = 128;
  constexpr int64_t kLongSequence = 512;
  int64_t head = std::max(getHeadSize(attention.getQueries()), getHeadSize(attention.getValues()));
  int64_t count = 2 * head <= kLargestHead ? 4 : 2;
  auto countBlocks = [&] {
    return batches.getKnown().value_or(kMultiprocessors / 2) *
           llvm::divideCeilSigned(queries.getKnown().value_or(kLongSequence), kTeams * count);
  };
  while (count > 1 && (countBlocks() < kMultiprocessors || (queries <= kTeams * count / 2).is(1)))
    count /= 2;
  return count;
}

void emitAttentionKernel(Kernel &kernel) {
  MatMulOp mixing = llvm::to_vector(kernel.body.getOps<MatMulOp>()).back();
  std::optional<Attention> attention = Attention::find(mixing);
  if (!attention)
    llvm::reportFatalUsageError("a kernel of the kind `attention` holds something else");
  kernel.code.ifThen(1 - callFusedAttention(kernel, *attention), [&] {
    kernel.runBeforeTranspose();
    Ints shape = kernel.sizes.getShape(mixing);
    Int batches = product(ArrayRef(shape).drop_back(2));
    Int queries = shape[shape.size() - 2];
    int64_t queriesInTeam = chooseQueriesInTeam(*attention, batches, queries);
    kernel.launch({batches * ceilDiv(queries, kTeams * queriesInTeam), kAttentionThreads},
                  [&](Frame &frame) { AttentionEmitter(kernel, frame, *attention, queriesInTeam).emit(); });
  });
}

} // namespace sluice::cuda
