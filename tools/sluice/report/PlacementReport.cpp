#include "tools/sluice/report/PlacementReport.h"

#include "compiler/prim/distribute/DeviceName.h"
#include "compiler/prim/distribute/Groups.h"
#include "compiler/prim/distribute/Timeline.h"
#include "dialects/common/Devices.h"
#include "dialects/common/NodeNames.h"
#include "dialects/common/Processes.h"
#include "dialects/prim/Messages.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

using namespace mlir;

namespace sluice {

static constexpr size_t kMostNamesShown = 12;

namespace {
struct Holdings {
  llvm::SetVector<StringRef> nodes;
  DenseSet<Attribute> counted;
  double bytes = 0;
};
} // namespace

static Holdings findHoldings(func::FuncOp function, bool onGpu) {
  Holdings holdings;
  function.walk([&](Operation *op) {
    if (op->getNumResults() == 0 || isOnGpu(op->getResult(0).getType()) != onGpu)
      return;
    if (isa<prim::ConstantOp, prim::LoadOp>(op)) {
      if (holdings.counted.insert(op->getAttr(isa<prim::LoadOp>(op) ? "variable" : "value")).second)
        holdings.bytes += estimateBytes(op->getResult(0));
    } else if (takesDevice(op) && !prim::calls(op, prim::RuntimeOp::IsMessage) &&
               !isa<prim::TransferOp>(op)) {
      holdings.nodes.insert_range(getNodeNames(op->getLoc()));
    }
  });
  return holdings;
}

/// Too many nodes are shown by their outermost scopes.
static std::string summarize(ArrayRef<StringRef> nodes) {
  llvm::SetVector<std::string, SmallVector<std::string>, std::set<std::string>> names;
  for (StringRef node : nodes)
    names.insert(nodes.size() > kMostNamesShown && node.contains('/') ? node.split('/').first.str() + "/*"
                                                                      : node.str());
  ArrayRef<std::string> all = names.getArrayRef();
  if (all.size() <= kMostNamesShown)
    return llvm::join(all, " ");
  return llvm::join(all.take_front(kMostNamesShown / 2), " ") + " ... " +
         llvm::join(all.take_back(kMostNamesShown / 2), " ");
}

static void printEntry(ArrayRef<func::FuncOp> functions, int64_t processCount, Link network,
                       raw_ostream &stream) {
  Prediction prediction = predict(functions, processCount, network);
  stream << "placement of entry " << getEntryInterface(functions.front()).name;
  if (std::ssize(functions) < processCount)
    stream << ", on each of " << processCount << " replicas";
  stream << "\n";
  for (auto [process, function] : llvm::enumerate(functions))
    for (bool onGpu : {false, true})
      if (Holdings holdings = findHoldings(function, onGpu); !onGpu || !holdings.nodes.empty())
        stream << llvm::formatv("  {0,-8}{1,6} nodes {2,10} of weights   {3}\n",
                                DeviceName{onGpu, static_cast<int64_t>(process)}.str(), holdings.nodes.size(),
                                describeBytes(holdings.bytes), summarize(holdings.nodes.getArrayRef()));
  for (const auto &[cut, traffic] : prediction.cuts)
    stream << llvm::formatv("  {0}: {1} in {2:f0} messages\n", cut, describeBytes(traffic.bytes),
                            traffic.messages);
  stream << llvm::formatv("  predicted time: {0:f3} ms, of which the ranks compute for",
                          prediction.seconds * 1e3);
  for (double seconds : prediction.busySeconds)
    stream << llvm::formatv(" {0:f3}", seconds * 1e3);
  stream << "\n\n";
}

void printPlacementReport(ModuleOp module, Link network, raw_ostream &stream) {
  auto functions = llvm::to_vector(module.getOps<func::FuncOp>());
  for (ArrayRef<func::FuncOp> rest = functions; !rest.empty();) {
    size_t count =
        1 + rest.drop_front().take_while([](func::FuncOp next) { return getProcess(next) > 0; }).size();
    if (!isInitializer(rest.front()))
      printEntry(rest.take_front(count), countProcesses(module), network, stream);
    rest = rest.drop_front(count);
  }
  stream << "A prediction takes each open size as " << kUsualSize << " and each loop as " << kUsualTrips
         << " trips.\n\n";
}

} // namespace sluice
