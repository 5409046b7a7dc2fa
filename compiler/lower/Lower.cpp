#include "compiler/lower/Lower.h"

#include "compiler/graph/Pipelines.h"
#include "compiler/graph/Variables.h"
#include "compiler/lower/Entry.h"
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/Passes.h"
#include "compiler/lower/Unsupported.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice {

#define GEN_PASS_DEF_LOWERPASS
#include "compiler/lower/Passes.h.inc"

/// An op in a branch is missed only if the branch does not fold away.
static LogicalResult checkAllSupported(ModuleOp module) {
  for (graph::FuncOp entry : graph::getGraphEntries(module))
    for (graph::NodeOp node : entry.getOps<graph::NodeOp>())
      if (!lower::findRecord(node) && !graph::isPlaceholder(node))
        return lower::reportUnsupported(module);
  return success();
}

/// Reports all the placeholders that are not fed.
static LogicalResult checkAllFed(ModuleOp module) {
  LogicalResult result = success();
  for (graph::FuncOp entry : graph::getGraphEntries(module)) {
    entry.walk([&](graph::NodeOp node) {
      if (graph::isPlaceholder(node))
        result = graph::emitNodeError(node) << "entry '" << entry.getName()
                                            << "' needs its value; add --feed " << node.getName() << ":0";
    });
  }
  return result;
}

/// Goes on after an entry fails, because a later one may tell the rank of a variable that it reads.
static LogicalResult attempt(lower::Program &program, ModuleOp lowered, lower::ShapeObserver observe) {
  bool allLowered = true;
  for (graph::FuncOp entry : graph::getGraphEntries(program.source))
    if (!entry->hasAttr(graph::kDatasetFunctionAttribute))
      allLowered &= succeeded(lower::lowerEntry(entry, program, lowered, observe));
  return success(allLowered && succeeded(lower::lowerFirstValues(program, lowered)) &&
                 succeeded(program.declareAll(lowered)));
}

/// Whether the entry has no error. The others go along, since they may tell about its variables and queues.
static bool lowersWithoutError(graph::FuncOp entry, graph::SignatureTable &signatures) {
  ScopedDiagnosticHandler silencer(entry.getContext(), [](Diagnostic &) {});
  // Lowering declares some things in the source.
  OwningOpRef<ModuleOp> source = entry->getParentOfType<ModuleOp>().clone();
  lower::Facts facts;
  lower::Debugging debugging;
  bool hasNoError = false;
  do {
    facts.startAttempt();
    OwningOpRef<ModuleOp> lowered = ModuleOp::create(entry.getLoc());
    lower::Program program(*source, facts, signatures, debugging);
    for (graph::FuncOp each : graph::getGraphEntries(*source)) {
      bool isLowered = !each->hasAttr(graph::kDatasetFunctionAttribute) &&
                       succeeded(lower::lowerEntry(each, program, *lowered, nullptr));
      hasNoError = each.getName() == entry.getName() ? isLowered : hasNoError;
    }
  } while (facts.isStale);
  return hasNoError;
}

/// Tries each rank on an input that has none, which asks the lowerings of all the ops that follow it. If
/// several fit, it gets the highest and stays open.
static LogicalResult inferInputRank(graph::FuncOp entry, BlockArgument input,
                                    graph::SignatureTable &signatures, bool hasOneBatch) {
  StringRef name = cast<StringAttr>(entry.getInputsAttr()[input.getArgNumber()]).getValue();
  auto unranked = cast<TensorType>(input.getType());
  auto ofRank = [&](int64_t rank) {
    return unranked.clone(SmallVector<int64_t>(rank, ShapedType::kDynamic));
  };
  auto fits = [&](int64_t rank) {
    input.setType(ofRank(rank));
    return lowersWithoutError(entry, signatures);
  };
  bool mayBeUnbounded = graph::isOpenInput(entry, name);
  int64_t highest = mayBeUnbounded && hasOneBatch ? 0 : lower::kHighestOpenRank;
  while (highest >= 0 && !fits(highest))
    --highest;
  bool hasSeveral = highest > 0 && (mayBeUnbounded || llvm::any_of(llvm::seq(highest), fits));
  bool isBounded = highest < lower::kHighestOpenRank || mayBeUnbounded;
  if (highest < 0 || (hasSeveral && (!isBounded || hasOneBatch))) {
    input.setType(unranked);
    return emitError(input.getLoc()) << "the file does not say what rank the input '" << name
                                     << "' has; give its shape, as in --feed '" << name << "=?x?' or --feed "
                                     << name << "=scalar";
  }
  input.setType(ofRank(highest));
  if (hasSeveral)
    graph::markOpenInput(entry, name);
  return success();
}

static LogicalResult inferInputRanks(ModuleOp module, graph::SignatureTable &signatures, bool hasOneBatch) {
  bool allKnown = true;
  for (graph::FuncOp entry : graph::getGraphEntries(module))
    for (BlockArgument input : entry.getBody()->getArguments())
      if (!entry->hasAttr(graph::kDatasetFunctionAttribute) && !isa<RankedTensorType>(input.getType()))
        allKnown &= succeeded(inferInputRank(entry, input, signatures, hasOneBatch));
  return success(allKnown);
}

static LogicalResult lowerModule(ModuleOp module, lower::Debugging &debugging, bool hasOneBatch,
                                 lower::ShapeObserver observe) {
  graph::SignatureTable signatures(module.getContext());
  if (failed(checkAllSupported(module)) || failed(checkAllFed(module)) ||
      failed(inferInputRanks(module, signatures, hasOneBatch)))
    return failure();
  lower::Facts facts;
  OwningOpRef<ModuleOp> lowered;
  std::optional<Diagnostic> firstError;
  do {
    // An error may be due to a fact that has been widened since.
    firstError.reset();
    ScopedDiagnosticHandler collector(module.getContext(), [&](Diagnostic &diagnostic) {
      if (!firstError)
        firstError = std::move(diagnostic);
    });
    facts.startAttempt();
    lowered = ModuleOp::create(module.getLoc());
    lower::Program program(module, facts, signatures, debugging);
    program.hasOneBatch = hasOneBatch;
    (void)attempt(program, *lowered, observe);
  } while (facts.isStale);
  if (firstError) {
    module.getContext()->getDiagEngine().emit(std::move(*firstError));
    return failure();
  }
  module.getBodyRegion().takeBody(lowered->getBodyRegion());
  module->removeAttr(graph::kAssetsAttribute);
  if (Attribute strings = lowered.get()->getAttr(kStringsAttribute))
    module->setAttr(kStringsAttribute, strings);
  return success();
}

namespace {
struct LowerPass : impl::LowerPassBase<LowerPass> {
  using LowerPassBase::LowerPassBase;

  void runOnOperation() override {
    if (failed(run(getOperation())))
      signalPassFailure();
  }

  LogicalResult run(ModuleOp module) {
    lower::Debugging debugging{.checksNumerics = checksNumerics,
                               .hasMatched = SmallVector<bool>(watched.size())};
    for (const std::string &text : watched) {
      llvm::Expected<llvm::GlobPattern> pattern = llvm::GlobPattern::create(text);
      if (!pattern)
        return emitError(module.getLoc()) << "--watch '" << text << "': " << toString(pattern.takeError());
      debugging.watched.push_back(*pattern);
    }
    if (failed(lowerModule(module, debugging, hasOneBatch, observe)))
      return failure();
    for (auto [text, hasMatched] : llvm::zip_equal(watched, debugging.hasMatched))
      if (!hasMatched)
        return emitError(module.getLoc())
               << "--watch '" << text << "' matches no tensor that the entries compute; "
               << "`sluice inspect --nodes` lists them";
    return success();
  }

  lower::ShapeObserver observe;
};
} // namespace

std::unique_ptr<Pass> lower::createObservedLowerPass(ShapeObserver observe) {
  auto pass = std::make_unique<LowerPass>();
  pass->observe = observe;
  return pass;
}

} // namespace sluice
