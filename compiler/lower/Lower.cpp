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

/// Reports all the placeholders that are not fed, and all the inputs of unknown rank.
static LogicalResult checkInputs(ModuleOp module) {
  LogicalResult result = success();
  for (graph::FuncOp entry : graph::getGraphEntries(module)) {
    entry.walk([&](graph::NodeOp node) {
      if (graph::isPlaceholder(node))
        result = graph::emitNodeError(node) << "entry '" << entry.getName()
                                            << "' needs its value; add --feed " << node.getName() << ":0";
    });
    if (entry->hasAttr(graph::kDatasetFunctionAttribute))
      continue;
    for (auto [name, argument] : llvm::zip_equal(entry.getInputsAttr().getAsValueRange<StringAttr>(),
                                                 entry.getBody()->getArguments()))
      if (!isa<RankedTensorType>(argument.getType()))
        result = emitError(argument.getLoc()) << "the file does not say what rank the input '" << name
                                              << "' has; give its shape, as in --feed '" << name
                                              << "=?x?' or --feed " << name << "=scalar";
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

static LogicalResult lowerModule(ModuleOp module, lower::Debugging &debugging, bool hasOneBatch,
                                 lower::ShapeObserver observe) {
  if (failed(checkAllSupported(module)) || failed(checkInputs(module)))
    return failure();
  graph::SignatureTable signatures(module.getContext());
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
