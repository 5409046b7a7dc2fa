#include "compiler/prim/distribute/Passes.h"
#include "dialects/common/Devices.h"
#include "dialects/common/Processes.h"
#include "dialects/prim/Messages.h"
#include "dialects/prim/Sizes.h"

#include <map>

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_VERIFYTRANSFERSPASS
#include "compiler/prim/distribute/Passes.h.inc"

namespace {

/// What both ends of a transfer must see alike.
struct End {
  bool operator==(const End &) const = default;

  int64_t sender = 0;
  int64_t receiver = 0;
  Type type;
  /// The number of the branch or the loop that it is in, and of the region.
  Attribute skeleton;
  unsigned region = 0;
};

class Verifier {
public:
  LogicalResult add(func::FuncOp function);
  /// Call it after the last process of an entry.
  LogicalResult finish();

private:
  LogicalResult addEnd(CallOp call, const Header &header, int64_t process);

  /// By number: the one end that has been seen.
  std::map<int64_t, std::pair<CallOp, End>> unmatched;
  DenseSet<int64_t> matched;
};

} // namespace

LogicalResult Verifier::addEnd(CallOp call, const Header &header, int64_t process) {
  bool isSend = calls(call, kSend);
  Value tensor = getMessage(call);
  End end = {isSend ? process : header.peer, isSend ? header.peer : process,
             tensor ? tensor.getType() : Type(), call->getParentOp()->getAttr(kControlFlowIdAttribute),
             call->getParentRegion()->getRegionNumber()};
  if (end.sender == end.receiver || matched.contains(header.number))
    return call.emitError() << "transfer " << header.number << " must have one end on each of two ranks";
  auto [found, isNew] = unmatched.try_emplace(header.number, call, end);
  if (isNew)
    return success();
  if (found->second.second != end || found->second.first.getCallee() == call.getCallee())
    return call.emitError() << "the ends of transfer " << header.number
                            << " differ in their ranks, their type or their place in the control flow";
  unmatched.erase(found);
  matched.insert(header.number);
  return success();
}

LogicalResult Verifier::add(func::FuncOp function) {
  int64_t awaited = -1;
  DenseSet<int64_t> started;
  auto verify = [&](CallOp call) -> LogicalResult {
    std::optional<Header> header = readHeader(call);
    if (!header)
      return call.emitError() << "a transfer needs a constant number and peer";
    // Replicas run one function, so they start and finish the same reductions in the same order.
    if (calls(call, kStartReduction))
      started.insert(header->number);
    if (calls(call, kFinishReduction) && !started.erase(header->number))
      return call.emitError() << "reduction " << header->number << " is awaited before it has started";
    if (calls(call, kReceive))
      awaited = std::max(awaited, header->number);
    if (calls(call, kSend) && awaited > header->number)
      return call.emitError() << "transfer " << header->number << " is sent after the wait for transfer "
                              << awaited << ", which could deadlock";
    return calls(call, kSend) || calls(call, kReceive)
               ? addEnd(call, *header, getProcess(function).value_or(0))
               : success();
  };
  WalkResult result = function.walk(
      [&](CallOp call) { return WalkResult(calls(call, RuntimeOp::IsMessage) ? verify(call) : success()); });
  return failure(result.wasInterrupted());
}

LogicalResult Verifier::finish() {
  matched.clear();
  if (unmatched.empty())
    return success();
  return unmatched.begin()->second.first.emitError()
         << "transfer " << unmatched.begin()->first << " has only one end";
}

namespace {
struct VerifyTransfersPass : impl::VerifyTransfersPassBase<VerifyTransfersPass> {
  void runOnOperation() override {
    Verifier verifier;
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>())
      if ((getProcess(function).value_or(0) == 0 && failed(verifier.finish())) ||
          failed(verifier.add(function)))
        return signalPassFailure();
    if (failed(verifier.finish()))
      signalPassFailure();
  }
};
} // namespace

} // namespace sluice
