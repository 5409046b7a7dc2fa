// What the passes on `graph` know about an op. Each op's record in compiler/lower/ops/ lists its traits, so a
// pass asks `has(node, Trait::View)` and needs no list of names.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace sluice::graph {

enum class Trait : uint8_t {
  //===-- What its lowering is given --===//
  /// 16-bit floats come as float32, and results are rounded back. It is arithmetic, so it refuses strings.
  Widened,
  /// The type `T` of an input or an output may also be that of a handle or a list.
  Handles,

  //===-- Ranks --===//
  /// Its inputs broadcast to the shape of its output.
  Elementwise,
  /// Output 0 has the rank of the data input.
  KeepsRank,
  /// All outputs have the rank of the data input.
  Splits,
  /// Output 0 has one axis more than the data input.
  AddsAxis,
  /// It works along the last axis of its one input, whatever the others are.
  AlongLastAxis,
  /// Its lowering copes with inputs whose rank is known only at run time. See compiler/lower/Ranks.h.
  TakesOpenRanks,

  //===-- Buffers --===//
  /// Its outputs are its inputs, unchanged.
  Identity,
  /// Its output shares the buffer of its input, and so is no copy of a ref variable.
  View,
  /// It overwrites the buffer of input 0, although that is no variable.
  OverwritesInput,
  /// It depends on the shapes of its inputs, and not on their elements.
  IgnoresValues,

  //===-- State. Without one of the first two, an op writes each ref or handle that it takes --===//
  /// It depends on a variable's buffer, but not on its elements.
  OnlyLooks,
  OnlyReads,
  AsksIfInitialized,
  /// It changes a whole variable: it replaces the value, unless it adds or subtracts.
  Assigns,
  Adds,
  Subtracts,
  /// It is the update of one of TensorFlow's optimisers.
  Optimizer,
  DeclaresVariable,
  DeclaresTable,
  DeclaresMutableTable,
  DeclaresQueue,
  DeclaresReader,
  DeclaresIterator,
  /// What it declares has no name to be shared by.
  Anonymous,
  /// Its input 0 is a lookup table.
  UsesTable,
  FillsTable,
  /// It puts items into the queue that is its input 0.
  Enqueues,
  /// It gives the next element of a queue or a data set.
  Pulls,
  /// It fills the items of a batch up to one shape.
  PadsItems,
  MakesDataset,
  /// Its function returns a data set, whose elements it gives.
  FlattensDatasets,
  /// Its input 0 is a data set, which it starts.
  RunsDataset,
  /// Its list is a TensorArray or a stack, which all its users share. Other lists are values.
  SharesList,

  //===-- Files and text --===//
  WritesCheckpoint,
  ReadsCheckpoint,
  /// It belongs to a saver or to the summaries, and not to the model.
  Housekeeping,
  /// Its strings are only those of its inputs or attributes. Leaving this out may cost a flag, never a file.
  PassesText,
  /// Its strings are pieces of those of input 0.
  CutsText,

  //===-- Its part in a model --===//
  Placeholder,
  /// It runs the function in its attribute `f`.
  Calls,
  /// Its lowering calls the functions in its attributes.
  AppliesFunctions,
  Random,
  BatchNorm,
  CrossEntropy,
  /// It keeps as many of its input's items as the data decides.
  Selects,
  /// TensorFlow computes its gradient from its inputs alone.
  GradientFromInputs,
  /// Its work may be far more than the size of its tensors.
  Heavy,

  //===-- For `sluice ops` --===//
  /// It computes nothing, or hands its inputs on.
  NoOp,
  /// The compiler adds it, and no file holds it.
  Internal,
  /// It cannot be compiled.
  Unsupported,
};
static_assert(static_cast<int>(Trait::Unsupported) < 64);

/// TensorFlow computes the op's gradient from its output and that output's gradient, with one more op.
struct OutputGradient {
  std::string_view op;
  bool takesOutputFirst = false;
};

/// A set of traits, and the facts that take a number or a name. Records join them with `|`.
struct OpTraits {
  constexpr OpTraits() = default;
  constexpr OpTraits(Trait trait) : bits(uint64_t{1} << static_cast<int>(trait)) {}

  constexpr bool has(Trait trait) const { return (bits & OpTraits(trait).bits) != 0; }

  uint64_t bits = 0;
  /// The ranks that the first inputs, and output 0, must have.
  std::array<std::optional<int8_t>, 3> inputRanks;
  std::optional<int8_t> outputRank;
  /// The input with one element for each axis of output 0: a shape or a permutation.
  std::optional<int8_t> shapeInput;
  /// The input that holds an axis of the data input. A negative number counts from the last.
  std::optional<int8_t> axisInput;
  int8_t dataInput = 0;
  /// The input that is a queue from which it takes items.
  std::optional<int8_t> dequeuedInput;
  /// The input that names the files which it reads.
  std::optional<int8_t> fileInput;
  std::optional<OutputGradient> outputGradient;
  /// The op that this is another name of.
  std::string_view original;
};

constexpr OpTraits operator|(OpTraits traits, const OpTraits &more) {
  auto take = [](auto &field, const auto &given) { field = given ? given : field; };
  traits.bits |= more.bits;
  for (size_t input = 0; input < traits.inputRanks.size(); ++input)
    take(traits.inputRanks[input], more.inputRanks[input]);
  take(traits.outputRank, more.outputRank);
  take(traits.shapeInput, more.shapeInput);
  take(traits.axisInput, more.axisInput);
  take(traits.dataInput, more.dataInput);
  take(traits.dequeuedInput, more.dequeuedInput);
  take(traits.fileInput, more.fileInput);
  take(traits.outputGradient, more.outputGradient);
  traits.original = more.original.empty() ? traits.original : more.original;
  return traits;
}

constexpr OpTraits operator|(Trait trait, const OpTraits &more) { return OpTraits(trait) | more; }

/// The words in which a record states those facts.
namespace traits {

template <typename Field, typename Value>
constexpr OpTraits with(Field OpTraits::*field, Value value) {
  OpTraits traits;
  traits.*field = value;
  return traits;
}

constexpr OpTraits takesRanks(std::optional<int8_t> first, std::optional<int8_t> second = {},
                              std::optional<int8_t> third = {}) {
  return with(&OpTraits::inputRanks, std::array{first, second, third});
}
/// Of both input 0 and output 0.
constexpr OpTraits ofRank(int8_t rank) { return takesRanks(rank) | with(&OpTraits::outputRank, rank); }
constexpr OpTraits shapeIn(int8_t input) { return with(&OpTraits::shapeInput, input); }
constexpr OpTraits axisIn(int8_t input) { return with(&OpTraits::axisInput, input); }
constexpr OpTraits dataIn(int8_t input) { return with(&OpTraits::dataInput, input); }
constexpr OpTraits dequeuesFrom(int8_t input) { return with(&OpTraits::dequeuedInput, input); }
constexpr OpTraits readsFilesIn(int8_t input) { return with(&OpTraits::fileInput, input); }
constexpr OpTraits gradientBy(std::string_view op, bool takesOutputFirst = false) {
  return with(&OpTraits::outputGradient, OutputGradient{op, takesOutputFirst});
}
constexpr OpTraits aliasOf(std::string_view op) { return with(&OpTraits::original, op); }
} // namespace traits

} // namespace sluice::graph
