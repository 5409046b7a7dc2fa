#include "compiler/lower/ops/math/Streams.h"

#include "compiler/graph/Variables.h"
#include "compiler/lower/Seed.h"
#include "compiler/lower/ops/nn/Xla.h"
#include "dialects/graph/Nodes.h"

#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace sluice::lower {

static Type getWordType(Node &node) { return node.emit.builder.getIntegerType(64, /*isSigned=*/false); }

static Tensor makeWords(Node &node, ArrayRef<Size> words) {
  return node.emit.fromSizes(words, node.emit.builder.getI64Type(), std::ssize(words)).to(getWordType(node));
}

Stream getOwnStream(Node &node, Size position) {
  int64_t seed = node.has("seed") ? node.integer("seed") : 0;
  Size seed2 = node.has("seed") ? node.integer("seed2") : 0;
  if (seed == 0 && seed2 == 0) {
    seed = static_cast<int64_t>(llvm::xxh3_64bits(graph::getNodePath(node.op)));
    seed2 = loadSeed(node.state);
  }
  return {makeWords(node, Size(seed)), makeWords(node, {position, seed2})};
}

Stream advance(Node &node, Size blocks) {
  Object &position = node.program.getOwnVariable(
      ":" + graph::kOwnKeyPrefix + "random/" + graph::getNodePath(node.op), prim::Role::Optional,
      RankedTensorType::get({}, node.emit.builder.getI64Type()));
  Tensor first = node.state.load(position);
  node.state.store(position, first + node.emit.integer(blocks));
  return getOwnStream(node, first.toSizes().front());
}

/// One block of a fixed stream mixes the two seeds.
Stream mixSeeds(Node &node) {
  size_t input = node.findInput("seed").value_or(0);
  if (!node.hasRank(input, 1))
    return {};
  Tensor seeds =
      node.input(input).toIndex().withShape(Size(2), "the number of seeds and 2").to(getWordType(node));
  if (xla::compiles(node))
    seeds = seeds & UINT32_MAX;
  Tensor mixed =
      node.emit
          .call("random_bits", {makeWords(node, Size(0x02461e293ec8f720)), seeds}, {{seeds.element(), {2}}})
          .front();
  return {mixed.slice(0, 0, 1), concat({makeWords(node, Size(0)), mixed.slice(0, 1, 1)}, 0)};
}

static void requirePhilox(Node &node) {
  constexpr int64_t kPhilox = 1;
  constexpr int64_t kAnyAlgorithm = 3;
  for (StringRef name : {"alg", "algorithm"}) {
    std::optional<size_t> input = node.findInput(name);
    Size algorithm = input ? node.size(*input).value_or(kPhilox) : kPhilox;
    node.emit.require(isEqual(algorithm, kPhilox) || isEqual(algorithm, kAnyAlgorithm),
                      "the algorithm must be Philox");
  }
}

/// The counter's low word comes first, and the key last.
Tensor advanceGenerator(Node &node, Size blocks) {
  requirePhilox(node);
  Object *variable = node.object(0);
  Tensor state = variable ? node.state.load(*variable, prim::Status::NotFound) : Tensor();
  if (state && (state.rank() != 1 || !state.element().isSignlessInteger(64)))
    (void)node.fail("a generator's state must be a vector of int64");
  if (!variable || node.emit.hasFailed())
    return {};
  node.emit.require(state.count() >= 3, "a generator's state must have 3 elements, but has {}",
                    state.count());
  Tensor words = state.to(getWordType(node));
  Tensor low = words.slice(0, 0, 1) + makeWords(node, blocks);
  Tensor high = words.slice(0, 1, 1) + (low < words.slice(0, 0, 1)).to(low.element());
  Tensor next = concat({low, high, words.slice(0, 2, state.count() - 2)}, 0);
  node.state.store(*variable, next.reshape(state.shape()));
  return words.slice(0, 0, 3);
}

Stream getStream(Node &node, Size blocks) {
  if (node.findInput("seed"))
    return mixSeeds(node);
  if (node.findInput("resource")) {
    Tensor words = advanceGenerator(node, blocks);
    return words ? Stream{words.slice(0, 2, 1), words.slice(0, 0, 2)} : Stream();
  }
  if (!node.findInput("key"))
    return advance(node, blocks);
  requirePhilox(node);
  if (!node.hasRank(1, 1) || !node.hasRank(2, 1))
    return {};
  node.emit.require(node.input(2).count() >= 2, "the counter must have two elements");
  return {node.input(1).withShape(Size(1), "the length of the key and 1"), node.input(2).slice(0, 0, 2)};
}

} // namespace sluice::lower
