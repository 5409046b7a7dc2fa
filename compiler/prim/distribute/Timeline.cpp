#include "compiler/prim/distribute/Timeline.h"

#include "dialects/common/Devices.h"
#include "dialects/prim/Messages.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

namespace {

/// A loop counts as one trip in which everything takes as long as in all.
class Timeline {
public:
  Timeline(ArrayRef<func::FuncOp> functions, int64_t processCount, Link network);

  Prediction run();

private:
  struct Process {
    SmallVector<Operation *> ops;
    size_t next = 0;
    double now = 0;
    /// When all that it has sent has left.
    double linkFreeAt = 0;
  };

  /// False if the op has to wait for a message that has not been sent yet.
  bool step(int64_t number, Operation *op);
  double transmit(Process &process, const std::string &cut, Traffic traffic);
  Traffic countExchange(CallOp call, double passes) const;

  SmallVector<Process> processes;
  int64_t processCount;
  Link network;
  DenseMap<int64_t, double> arrivals;
  Prediction prediction;
};

} // namespace

static constexpr StringLiteral kAllReplicas = "each replica to the others";

Timeline::Timeline(ArrayRef<func::FuncOp> functions, int64_t processCount, Link network)
    : processes(functions.size()), processCount(processCount), network(network) {
  for (auto [function, process] : llvm::zip_equal(functions, processes))
    function->walk([&](Operation *op) { process.ops.push_back(op); });
  prediction.busySeconds.resize(processes.size());
}

double Timeline::transmit(Process &process, const std::string &cut, Traffic traffic) {
  prediction.cuts[cut].bytes += traffic.bytes;
  prediction.cuts[cut].messages += traffic.messages;
  process.linkFreeAt = std::max(process.linkFreeAt, process.now) + traffic.messages * network.latency +
                       traffic.bytes / network.bytesPerSecond;
  return process.linkFreeAt;
}

/// In each pass, a replica sends one share to each other.
Traffic Timeline::countExchange(CallOp call, double passes) const {
  double messages = passes * static_cast<double>(processCount - 1);
  return {messages * estimateBytes(getMessage(call)) / static_cast<double>(processCount), messages};
}

bool Timeline::step(int64_t number, Operation *op) {
  Process &process = processes[number];
  double runs = estimateRuns(op);
  if (isa<TransferOp>(op)) {
    double bytes = estimateBytes(op->getResult(0));
    Traffic &cut = prediction.cuts[llvm::formatv(
        isOnGpu(op->getResult(0)) ? "cpu:{0} to gpu:{0}" : "gpu:{0} to cpu:{0}", number)];
    cut = {cut.bytes + runs * bytes, cut.messages + runs};
    process.now += runs * kBus.getSeconds(bytes);
    return true;
  }
  std::optional<Header> header =
      calls(op, RuntimeOp::IsMessage) ? readHeader(cast<CallOp>(op)) : std::nullopt;
  if (!header) {
    double seconds = runs * estimateSeconds(op, llvm::any_of(op->getResultTypes(),
                                                             [](Type type) { return isOnGpu(type); }));
    process.now += seconds;
    prediction.busySeconds[number] += seconds;
    return true;
  }
  auto call = cast<CallOp>(op);
  if (calls(op, kSend)) {
    double bytes = getMessage(call) ? estimateBytes(getMessage(call)) : 0;
    arrivals[header->number] =
        transmit(process, llvm::formatv("rank {0} to rank {1}", number, header->peer), {runs * bytes, runs});
  } else if (calls(op, kStartReduction)) {
    arrivals[header->number] = transmit(process, kAllReplicas.str(), countExchange(call, 2));
  } else if (calls(op, kGatherRows)) {
    process.now = transmit(process, kAllReplicas.str(), countExchange(call, 1));
  } else {
    process.now = std::max(process.now, arrivals.lookup(header->number));
  }
  return !calls(op, kReceive) || arrivals.contains(header->number);
}

Prediction Timeline::run() {
  for (bool hasMoved = true; std::exchange(hasMoved, false);) {
    for (auto [number, process] : llvm::enumerate(processes)) {
      while (process.next < process.ops.size() &&
             step(static_cast<int64_t>(number), process.ops[process.next])) {
        ++process.next;
        hasMoved = true;
      }
      prediction.seconds = std::max(prediction.seconds, process.now);
    }
  }
  return prediction;
}

Prediction predict(ArrayRef<func::FuncOp> functions, int64_t processCount, Link network) {
  return Timeline(functions, processCount, network).run();
}

} // namespace sluice
