// The ops of sampled losses, which look at a few of many classes.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/math/Streams.h"
#include "compiler/lower/ops/text/TextCalls.h"
#include "runtime/ops/CandidateKinds.h"

using namespace mlir;

namespace sluice::lower {

namespace {
/// Walker's method picks a column, and keeps that by its chance or else takes its alias.
struct AliasTable {
  SmallVector<float> chances;
  SmallVector<int64_t> aliases;
};
} // namespace

template <typename T>
static Tensor makeVectorOf(Emitter &emit, Type element, ArrayRef<T> items) {
  return emit.constant(DenseElementsAttr::get(RankedTensorType::get(std::ssize(items), element), items));
}

/// Null after an error.
static Tensor getTrueClasses(Node &node) {
  if (!node.hasRank(0, 2) || !isBetween(node, "num_true", 1))
    return {};
  return node.input(0).withSize(1, node.integer("num_true"), "the columns of true_classes and num_true");
}

/// `getChances` tells how likely one draw is to give each of some classes.
static Results drawCandidates(Node &node, int64_t flags, const AliasTable &table,
                              llvm::function_ref<Tensor(Tensor)> getChances) {
  constexpr int64_t kBlocksPerCandidate = 512;
  Emitter &emit = node.emit;
  Tensor trueClasses = getTrueClasses(node);
  int64_t range = node.integer("range_max");
  int64_t count = node.integer("num_sampled");
  if (!trueClasses || !isBetween(node, "range_max", 1, INT64_MAX) ||
      !isBetween(node, "num_sampled", 1, node.flag("unique") ? range : INT32_MAX))
    return {};
  Type index = emit.builder.getI64Type();
  Stream inputs = advance(node, count * kBlocksPerCandidate);
  inputs.append({emit.integer(range),
                 emit.integer(flags | (node.flag("unique") ? runtime::kUniqueCandidates : 0)),
                 makeVectorOf<float>(emit, emit.builder.getF32Type(), table.chances),
                 makeVectorOf<int64_t>(emit, index, table.aliases)});
  Tensors drawn = emit.call("draw_candidates", inputs, {{index, {count}}, {index, {}}});
  auto getExpectedCounts = [&](Tensor classes) {
    Tensor chances = getChances(classes).to(emit.builder.getF32Type());
    Tensor draws = drawn[1].to(chances.element());
    return where(drawn[1] == emit.integer(count), chances * draws,
                 -map(Function::Expm1, {draws * map(Function::Log1p, {-chances})}));
  };
  return {drawn[0], getExpectedCounts(checkIndices(trueClasses, range)), getExpectedCounts(drawn[0])};
}

static Results lowerUniformCandidates(Node &node) {
  return drawCandidates(node, 0, {}, [&](Tensor classes) {
    double chance = 1 / static_cast<double>(node.integer("range_max"));
    return node.emit.scalar(node.emit.builder.getF64Type(), chance).broadcastTo(classes.shape());
  });
}

static Results lowerLogUniformCandidates(Node &node) {
  return drawCandidates(node, runtime::kLogUniform, {}, [&](Tensor classes) {
    Tensor ranks = classes.to(node.emit.builder.getF64Type()) + 1;
    return map(Function::Log1p, {1 / ranks}) / std::log1p(static_cast<double>(node.integer("range_max")));
  });
}

static AliasTable makeAliasTable(ArrayRef<float> weights, double total) {
  AliasTable table = {SmallVector<float>(weights.size(), 1), getAxisRange(0, std::ssize(weights))};
  SmallVector<double> shares;
  SmallVector<int64_t> poor;
  SmallVector<int64_t> rich;
  for (auto [column, weight] : llvm::enumerate(weights)) {
    shares.push_back(weight * static_cast<float>(weights.size()) / total);
    (shares.back() < 1 ? poor : rich).push_back(static_cast<int64_t>(column));
  }
  while (!poor.empty() && !rich.empty()) {
    int64_t taker = poor.pop_back_val();
    int64_t giver = rich.pop_back_val();
    table.chances[taker] = static_cast<float>(shares[taker]);
    table.aliases[taker] = giver;
    shares[giver] = shares[giver] + shares[taker] - 1;
    (shares[giver] < 1 ? poor : rich).push_back(giver);
  }
  return table;
}

static Results lowerUnigramCandidates(Node &node) {
  if (!node.text("vocab_file").empty() || node.integer("num_shards") != 1)
    return node.fail("vocab_file and shards are not supported; give it the `unigrams`");
  if (!isBetween(node, "num_reserved_ids", 0, 1 << 24))
    return {};
  SmallVector<float> weights(node.integer("num_reserved_ids"), 0);
  for (const APFloat &count : cast<ArrayAttr>(node.get("unigrams")).getAsValueRange<FloatAttr>())
    weights.push_back(std::pow(count.convertToFloat(), static_cast<float>(node.real("distortion"))));
  double total = llvm::sum_of(weights, 0.0);
  int64_t possible = llvm::count_if(weights, [](float weight) { return weight > 0; });
  if (std::ssize(weights) != node.integer("range_max") || !std::isfinite(total) ||
      possible < (node.flag("unique") ? node.integer("num_sampled") : 1) || *llvm::min_element(weights) < 0)
    return node.fail("it needs a finite count for each of range_max classes, and enough that are positive");
  return drawCandidates(node, 0, makeAliasTable(weights, total), [&](Tensor classes) {
    return makeVectorOf<float>(node.emit, node.emit.builder.getF32Type(), weights).gather(classes, 0) / total;
  });
}

static Results lowerAllCandidates(Node &node) {
  Tensor trueClasses = getTrueClasses(node);
  if (!trueClasses || !isBetween(node, "num_sampled", 1))
    return {};
  Tensor all = node.emit.iota(node.integer("num_sampled"));
  Tensor one = node.emit.scalar(node.outputType(1), 1);
  return {all, one.broadcastTo(checkIndices(trueClasses, all.count()).shape()), one.broadcastTo(all.shape())};
}

/// Of a candidate that has been drawn twice, the last counts.
static Results lowerAccidentalHits(Node &node) {
  Tensor trueClasses = getTrueClasses(node);
  if (!trueClasses || !node.hasRank(1, 1))
    return {};
  Emitter &emit = node.emit;
  Tensor fromEnd = matchRows(flatten(trueClasses).insertAxis(1), node.input(1).reverse(0).insertAxis(1));
  Tensor hits = findTrue(fromEnd >= 0);
  return {(hits / emit.integer(trueClasses.size(1))).to(node.outputType(0)),
          emit.integer(node.input(1).count() - 1) - fromEnd.gather(hits, 0),
          emit.scalar(node.outputType(2), std::numeric_limits<float>::lowest()).broadcastTo(hits.shape())};
}

ArrayRef<OpRecord> getCandidateOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"AllCandidateSampler", lowerAllCandidates},
      {"ComputeAccidentalHits", lowerAccidentalHits},
      {"FixedUnigramCandidateSampler", lowerUnigramCandidates, Random, "Without `vocab_file` or shards"},
      {"LogUniformCandidateSampler", lowerLogUniformCandidates, Random},
      {"UniformCandidateSampler", lowerUniformCandidates, Random},
  };
  return kOps;
}

} // namespace sluice::lower
