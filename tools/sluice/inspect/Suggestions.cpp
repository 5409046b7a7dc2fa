#include "tools/sluice/inspect/Suggestions.h"

#include "compiler/graph/NodeOrder.h"
#include "compiler/graph/Pipelines.h"
#include "compiler/graph/TensorLookup.h"
#include "compiler/graph/Variables.h"
#include "compiler/pipeline/guess/FeedHints.h"
#include "dialects/graph/Nodes.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace sluice::inspect {

using graph::NodeOp;
using Ranks = SmallVector<int64_t>;

static constexpr size_t kMostGuesses = 40;

static std::string formatFeed(const FeedOption &feed) {
  if (!feed.shape)
    return feed.name;
  return feed.name + "=" +
         (feed.shape->empty() ? "scalar" : llvm::join(SmallVector<StringRef>(feed.shape->size(), "?"), "x"));
}

std::vector<std::string> Suggestion::getFlags(const ImportedModel &model) const {
  std::vector<std::string> flags;
  auto add = [&](const char *flag, const std::string &value) { flags.insert(flags.end(), {flag, value}); };
  for (const std::string &node : settings.initializers)
    add("--init", node);
  for (const NamedValue &binding : bindings)
    add("--bind", binding.name + "=" + binding.value);
  auto isPlainSignature = [](const EntryOptions &entry) {
    return !entry.signature.empty() && entry.feeds.empty();
  };
  if (model.isSelfContained && entries.size() == model.signatures.size() &&
      llvm::all_of(entries, isPlainSignature))
    return flags;
  for (const EntryOptions &entry : entries) {
    if (entry.name != "main")
      add("--entry", entry.name);
    if (!entry.signature.empty())
      add("--signature", entry.signature);
    for (const FeedOption &feed : entry.feeds)
      add("--feed", formatFeed(feed));
    for (const std::string &fetch : entry.fetches)
      add("--fetch", fetch);
    for (const std::string &target : entry.targets)
      add("--run", target);
  }
  return flags;
}

EntryOptions Suggester::makeEntry(StringRef name, ValueRange fetches, ValueRange targets) const {
  EntryOptions entry{.name = name.str()};
  SmallVector<Value> roots(fetches);
  llvm::append_range(roots, targets);
  for (Value feed : roles.findFeeds(roots))
    if (llvm::none_of(assets, [&](const Binding &asset) { return asset.tensor == getTensorPath(feed); }))
      entry.feeds.push_back({getTensorPath(feed)});
  for (Value fetch : fetches)
    entry.fetches.push_back(getTensorPath(fetch));
  for (Value target : targets)
    entry.targets.push_back(target.getDefiningOp<NodeOp>().getName().str());
  return entry;
}

/// The symbols of the tables that the entries use and no initializer does, and of the variables without a
/// value.
static llvm::StringSet<> findEmptyObjects(ModuleOp pruned) {
  SymbolTable symbols(pruned);
  llvm::StringSet<> used[2];
  for (graph::FuncOp entry : graph::getGraphEntries(pruned)) {
    for (NodeOp node : entry.getOps<NodeOp>()) {
      // A mutable table may start empty.
      if (!graph::isVariable(node) && !has(node, graph::Trait::DeclaresTable))
        continue;
      auto variable = symbols.lookup<graph::VariableOp>(graph::getVariableSymbol(node));
      if (!variable || !variable.getValue())
        used[entry.getInitializer()].insert(graph::getVariableSymbol(node));
    }
  }
  for (StringRef filled : used[1].keys())
    used[0].erase(filled);
  return used[0];
}

static bool fills(NodeOp node) {
  return graph::replacesVariable(node) || has(node, graph::Trait::FillsTable);
}

/// A node such as `init`, which runs just these, or null. It may run more, unless that would `overwrite`
/// values.
static NodeOp findGroup(ArrayRef<NodeOp> initializers, bool mayRunMore) {
  for (Operation *user : NodeOp(initializers.front()).getDone().getUsers()) {
    auto group = cast<NodeOp>(user);
    DenseSet<Value> members(llvm::from_range, group.getAfter());
    if (group.getOp() == "NoOp" && (mayRunMore || members.size() == initializers.size()) &&
        llvm::all_of(initializers, [&](NodeOp node) { return members.contains(node.getDone()); }))
      return group;
  }
  return nullptr;
}

/// Returns whether it has added any.
bool Suggester::addInitializers(Suggestion &suggestion) const {
  llvm::StringSet<> empty = findEmptyObjects(*suggestion.trial.pruned);
  SmallVector<NodeOp> initializers;
  SmallVector<StringRef> untrained;
  auto needsNoFeed = [&](NodeOp node) { return makeEntry("", {}, node.getDone()).feeds.empty(); };
  for (NodeOp node : graph::FuncOp(roles.graph).getOps<NodeOp>()) {
    if (!fills(node) || node.getInputs().empty() || roles.isHousekeeping(node) || roles.isInLoop(node))
      continue;
    auto object = node.getInputs().front().getDefiningOp<NodeOp>();
    if (!empty.contains(graph::getVariableSymbol(object)) || !needsNoFeed(node))
      continue;
    empty.erase(graph::getVariableSymbol(object));
    initializers.push_back(node);
    if (graph::isVariable(object))
      untrained.push_back(object.getName());
  }
  if (!empty.empty())
    suggestion.notes.push_back(
        llvm::formatv("nothing fills '{0}'{1}; add --checkpoint",
                      graph::getVariableName(std::ranges::min(llvm::to_vector(empty.keys()))),
                      empty.size() > 1 ? " and others" : ""));
  if (initializers.empty())
    return false;
  if (!untrained.empty() && model.checkpoint.empty())
    suggestion.notes.emplace_back(
        "the variables start untrained; for trained ones, inspect with --checkpoint");
  else if (!untrained.empty())
    suggestion.notes.push_back(llvm::formatv("the checkpoint lacks '{0}'{1}, so that starts untrained",
                                             untrained.front(), untrained.size() > 1 ? " and others" : ""));
  if (NodeOp group = findGroup(initializers, model.checkpoint.empty()); group && needsNoFeed(group))
    initializers = {group};
  for (NodeOp node : initializers)
    suggestion.settings.initializers.push_back(node.getName().str());
  return true;
}

namespace {
/// An input whose rank the file leaves open.
struct OpenInput {
  std::string name;
  /// The likeliest first.
  Ranks ranks;
};
} // namespace

/// Labels have the rank of what they are compared with.
static Ranks listLikelyRanks(BlockArgument input, bool isSetting, const ShapeMap &shapes) {
  llvm::SmallSetVector<int64_t, 8> ranks;
  if (isSetting)
    ranks.insert(0);
  for (Operation *user : input.getUsers())
    if (auto shape =
            user->getNumResults() > 1 ? shapes.find(getTensorPath(user->getResult(0))) : shapes.end();
        shape != shapes.end() && !shape->second.empty())
      ranks.insert(std::ssize(shape->second));
  if (isa<graph::StringType>(graph::getElement(input)))
    ranks.insert(1);
  ranks.insert_range(Ranks{2, 1, 3, 4, 0, 5});
  return Ranks(ranks.getArrayRef());
}

/// First all inputs move on together, then they count up like the digits of a number.
static std::vector<Ranks> listGuesses(ArrayRef<OpenInput> inputs) {
  std::vector<Ranks> guesses;
  size_t choices = 6;
  for (size_t attempt = 0; attempt < kMostGuesses; ++attempt) {
    Ranks guess;
    size_t digits = attempt - choices;
    for (const OpenInput &input : llvm::reverse(inputs)) {
      guess.insert(guess.begin(), input.ranks[attempt < choices ? attempt : digits % choices]);
      digits /= choices;
    }
    if (!llvm::is_contained(guesses, guess))
      guesses.push_back(guess);
  }
  return guesses;
}

static void setRank(EntryOptions &entry, const std::string &name, int64_t rank) {
  auto feed = std::ranges::find(entry.feeds, name, &FeedOption::name);
  (feed == entry.feeds.end() ? entry.feeds.emplace_back(name) : *feed).shape =
      Ranks(rank, ShapedType::kDynamic);
}

void Suggester::guessRanks(Suggestion &suggestion, size_t index) const {
  EntryOptions &entry = suggestion.entries[index];
  auto function = suggestion.trial.pruned->lookupSymbol<graph::FuncOp>(entry.name);
  graph::TensorLookup lookup(roles.graph);
  SmallVector<OpenInput, 2> open;
  for (auto [name, input] : llvm::zip_equal(function.getInputsAttr().getAsValueRange<StringAttr>(),
                                            function.getBody()->getArguments())) {
    auto [node, port] = graph::parseTensorName(name);
    bool holdsData = entry.signature.empty() && roles.holdsData(lookup.lookup(node).getResult(port));
    bool isSetting = entry.signature.empty() && !holdsData && roles.hasLayers();
    auto type = dyn_cast<RankedTensorType>(input.getType());
    if (!type || (holdsData && type.getRank() == 0 && suggestion.trial.assumedScalars.contains(node)))
      open.push_back({name.str(), listLikelyRanks(input, isSetting, suggestion.trial.shapes)});
  }
  if (open.empty())
    return;
  for (const Ranks &guess : listGuesses(open)) {
    EntryOptions guessed = entry;
    for (auto [input, rank] : llvm::zip_equal(open, guess))
      setRank(guessed, input.name, rank);
    if (tryToCompile(model, guessed, suggestion.settings).error.empty()) {
      entry = guessed;
      return;
    }
  }
}

Suggestion Suggester::complete(std::vector<EntryOptions> entries) const {
  Suggestion suggestion{.entries = std::move(entries), .settings = {.bindings = assets}};
  auto retry = [&] { suggestion.trial = tryToCompile(model, suggestion.entries, suggestion.settings); };
  retry();
  if (suggestion.trial.pruned && addInitializers(suggestion))
    retry();
  if (!suggestion.trial.pruned)
    return suggestion;
  bool hasGuessed = false;
  for (auto [index, entry] : llvm::enumerate(suggestion.entries)) {
    guessRanks(suggestion, index);
    hasGuessed |= llvm::any_of(entry.feeds, [](const FeedOption &feed) { return feed.shape.has_value(); });
  }
  if (hasGuessed) {
    retry();
    suggestion.notes.emplace_back("the file does not give the ranks after '=', so they are guesses");
  }
  auto scalars = llvm::to_vector(suggestion.trial.assumedScalars.keys());
  llvm::sort(scalars);
  if (!scalars.empty())
    suggestion.notes.push_back("taken as scalars, since the file gives no rank: " +
                               llvm::join(scalars, ", "));
  return suggestion;
}

Suggestion Suggester::suggestSignatures() const {
  std::vector<EntryOptions> entries;
  entries.reserve(model.signatures.size());
  for (const ModelSignature &signature : model.signatures)
    entries.push_back({.name = signature.key, .signature = signature.key});
  Suggestion all = complete(entries);
  if (all.trial.error.empty() || entries.size() == 1)
    return all;
  std::vector<std::string> notes;
  llvm::erase_if(entries, [&](const EntryOptions &entry) {
    std::string error = complete({entry}).trial.error;
    if (!error.empty())
      notes.push_back("the signature '" + entry.signature + "' is left out: " + error);
    return !error.empty();
  });
  if (entries.empty())
    return all;
  Suggestion some = complete(entries);
  llvm::append_range(some.notes, notes);
  return some;
}

std::optional<Suggestion> Suggester::suggestEntries() const {
  std::optional<Suggestion> signatures;
  if (!model.signatures.empty())
    signatures = suggestSignatures();
  if (roles.outputs.empty() || (signatures && signatures->trial.error.empty()))
    return signatures;
  Suggestion likely = complete({makeEntry("main", roles.outputs, {})});
  if (!signatures)
    return likely;
  if (!likely.trial.error.empty())
    return signatures;
  likely.notes.push_back("no signature compiles: " + signatures->trial.error);
  return likely;
}

/// Whether the scalar that a placeholder has as its default is the same as the literal.
static bool hasDefault(NodeOp placeholder, StringRef literal) {
  return formatScalar(graph::getConstantValue(graph::skipIdentities(placeholder.getResult(0)))) == literal;
}

/// Dropout and batch normalisation behave otherwise in training.
static void turnTrainingOff(Suggestion &suggestion) {
  llvm::StringSet<> seen;
  for (graph::FuncOp entry : graph::getGraphEntries(*suggestion.trial.pruned)) {
    for (auto [name, input] : llvm::zip_equal(entry.getInputsAttr().getAsValueRange<StringAttr>(),
                                              entry.getBody()->getArguments()))
      if (StringRef value = findInferenceValue(name, input); !value.empty() && seen.insert(name).second)
        suggestion.notes.push_back(llvm::formatv("for inference, give '{0}' the value {1}", name, value));
    for (NodeOp node : entry.getOps<NodeOp>()) {
      // Only a node outside all functions can be bound.
      if (node.getOp() != "PlaceholderWithDefault" || !graph::isIdentity(node) ||
          graph::getNodePath(node) != node.getName() || entry->hasAttr(graph::kDatasetFunctionAttribute) ||
          !graph::getConstantValue(graph::skipIdentities(node.getResult(0))))
        continue;
      StringRef value = findInferenceValue(node.getName(), node.getResult(0));
      if (!value.empty() && !hasDefault(node, value) && seen.insert(node.getName()).second)
        suggestion.bindings.push_back({getTensorPath(node.getResult(0)), value.str()});
    }
  }
}

std::optional<Suggestion> Suggester::suggestInference() const {
  std::optional<Suggestion> suggestion = suggestEntries();
  if (suggestion && suggestion->trial.pruned)
    turnTrainingOff(*suggestion);
  return suggestion;
}

std::optional<Suggestion> Suggester::suggestTraining() const {
  std::vector<EntryOptions> entries;
  for (TrainingStep step : roles.trainingSteps)
    entries.push_back(makeEntry(entries.empty() ? "train" : "train_" + std::to_string(entries.size() + 1),
                                step.losses, step.node.getDone()));
  return entries.empty() ? std::nullopt : std::optional(complete(entries));
}

} // namespace sluice::inspect
