#include "compiler/distribute/Timeline.h"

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
  Timeline(ArrayRef<func::FuncOp> functions, int64_t rankCount, Link network);

  Prediction run();

private:
  struct Rank {
    SmallVector<Operation *> ops;
    size_t next = 0;
    double now = 0;
    /// When all that it has sent has left.
    double linkFreeAt = 0;
  };

  /// False if the op has to wait for a message that has not been sent yet.
  bool step(int64_t number, Operation *op);
  double transmit(Rank &rank, const std::string &cut, Traffic traffic);
  Traffic countExchange(CallOp call, double passes) const;

  SmallVector<Rank> ranks;
  int64_t rankCount;
  Link network;
  DenseMap<int64_t, double> arrivals;
  Prediction prediction;
};

} // namespace

static constexpr StringLiteral kAllReplicas = "each replica to the others";

Timeline::Timeline(ArrayRef<func::FuncOp> functions, int64_t rankCount, Link network)
    : ranks(functions.size()), rankCount(rankCount), network(network) {
  for (auto [function, rank] : llvm::zip_equal(functions, ranks))
    function->walk([&](Operation *op) { rank.ops.push_back(op); });
  prediction.busySeconds.resize(ranks.size());
}

double Timeline::transmit(Rank &rank, const std::string &cut, Traffic traffic) {
  prediction.cuts[cut].bytes += traffic.bytes;
  prediction.cuts[cut].messages += traffic.messages;
  rank.linkFreeAt = std::max(rank.linkFreeAt, rank.now) + traffic.messages * network.latency +
                    traffic.bytes / network.bytesPerSecond;
  return rank.linkFreeAt;
}

/// In each pass, a replica sends one share to each other.
Traffic Timeline::countExchange(CallOp call, double passes) const {
  double messages = passes * static_cast<double>(rankCount - 1);
  return {messages * estimateBytes(getMessage(call)) / static_cast<double>(rankCount), messages};
}

bool Timeline::step(int64_t number, Operation *op) {
  Rank &rank = ranks[number];
  double runs = estimateRuns(op);
  if (isa<TransferOp>(op)) {
    double bytes = estimateBytes(op->getResult(0));
    Traffic &cut = prediction.cuts[llvm::formatv(
        isOnGpu(op->getResult(0)) ? "cpu:{0} to gpu:{0}" : "gpu:{0} to cpu:{0}", number)];
    cut = {cut.bytes + runs * bytes, cut.messages + runs};
    rank.now += runs * kBus.getSeconds(bytes);
    return true;
  }
  std::optional<Header> header = isMessage(op) ? readHeader(cast<CallOp>(op)) : std::nullopt;
  if (!header) {
    double seconds = runs * estimateSeconds(op, llvm::any_of(op->getResultTypes(),
                                                             [](Type type) { return isOnGpu(type); }));
    rank.now += seconds;
    prediction.busySeconds[number] += seconds;
    return true;
  }
  auto call = cast<CallOp>(op);
  if (calls(op, kSend)) {
    double bytes = getMessage(call) ? estimateBytes(getMessage(call)) : 0;
    arrivals[header->number] =
        transmit(rank, llvm::formatv("rank {0} to rank {1}", number, header->peer), {runs * bytes, runs});
  } else if (calls(op, kStartReduction)) {
    arrivals[header->number] = transmit(rank, kAllReplicas.str(), countExchange(call, 2));
  } else if (calls(op, kGatherRows)) {
    rank.now = transmit(rank, kAllReplicas.str(), countExchange(call, 1));
  } else {
    rank.now = std::max(rank.now, arrivals.lookup(header->number));
  }
  return !calls(op, kReceive) || arrivals.contains(header->number);
}

Prediction Timeline::run() {
  for (bool hasMoved = true; std::exchange(hasMoved, false);) {
    for (auto [number, rank] : llvm::enumerate(ranks)) {
      while (rank.next < rank.ops.size() && step(static_cast<int64_t>(number), rank.ops[rank.next])) {
        ++rank.next;
        hasMoved = true;
      }
      prediction.seconds = std::max(prediction.seconds, rank.now);
    }
  }
  return prediction;
}

Prediction predict(ArrayRef<func::FuncOp> functions, int64_t rankCount, Link network) {
  return Timeline(functions, rankCount, network).run();
}

} // namespace sluice
