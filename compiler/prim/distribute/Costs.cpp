#include "compiler/prim/distribute/Costs.h"

#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Messages.h"
#include "dialects/prim/Sizes.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

namespace {
struct Speeds {
  double operationsPerSecond;
  double bytesPerSecond;
  double secondsToStart;
};
} // namespace

/// One core with wide vectors, and a GPU of a data centre in float32.
static constexpr Speeds kCpu = {1e11, 3e10, 2e-8};
static constexpr Speeds kGpu = {2e13, 1.5e12, 2e-6};
/// Keeps a nest of loops finite.
static constexpr double kMostRuns = 1e9;

/// Whatever a call has to tell counts as the usual size, and arithmetic on that is followed a few steps.
static double estimateSize(Value size, int depth = 6) {
  if (std::optional<int64_t> known = getKnownInteger(size))
    return static_cast<double>(*known);
  Operation *op = size.getDefiningOp();
  if (auto extract = dyn_cast_or_null<ExtractOp>(op); extract && extract.getInput().getDefiningOp<CallOp>())
    return calls(extract.getInput().getDefiningOp(), kOwnProcess) ? 0 : kUsualSize;
  if (auto choice = dyn_cast_or_null<arith::SelectOp>(op); choice && depth > 0)
    return std::max(estimateSize(choice.getTrueValue(), depth - 1),
                    estimateSize(choice.getFalseValue(), depth - 1));
  if (depth == 0 || !isa_and_nonnull<arith::MulIOp, arith::AddIOp, arith::FloorDivSIOp, arith::DivSIOp>(op))
    return kUsualSize;
  double left = estimateSize(op->getOperand(0), depth - 1);
  double right = estimateSize(op->getOperand(1), depth - 1);
  if (isa<arith::MulIOp, arith::AddIOp>(op))
    return isa<arith::MulIOp>(op) ? left * right : left + right;
  return left / std::max(right, 1.0);
}

static SmallVector<double> estimateShape(Value tensor) {
  SmallVector<double> shape;
  for (int64_t size : getTensorType(tensor).getShape())
    shape.push_back(static_cast<double>(ShapedType::isDynamic(size) ? kUsualSize : size));
  if (hasExtents(tensor))
    for (auto [size, extent] : llvm::zip_equal(shape, getExtents(tensor)))
      if (extent.value)
        size = std::max(estimateSize(extent.value), 1.0);
  return shape;
}

static double multiplySizes(ArrayRef<double> sizes) { return llvm::product_of(sizes); }

double estimateBytes(Value value) {
  if (!isTensor(value) || isList(value))
    return sizeof(int64_t);
  return multiplySizes(estimateShape(value)) *
         static_cast<double>(getElementBytes(getTensorType(value).getElementType()));
}

static double countOperations(Operation *op) {
  auto primitive = dyn_cast<Primitive>(op);
  if (!primitive)
    return 0;
  Work work = primitive.getWork();
  return work.countAllTerms<double>(estimateShape) * static_cast<double>(work.operations);
}

bool isWholeView(Operation *op) {
  auto view = dyn_cast_or_null<View>(op);
  return view && view.showsAll();
}

Value skipViews(Value value) {
  while (isWholeView(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

double estimateSeconds(Operation *op, bool onGpu) {
  if (isWholeView(op) || isa<ConstantOp>(op) || !(op->hasTrait<SizedResult>() || isa<CallOp>(op)))
    return 0;
  double bytes = 0;
  for (Value result : op->getResults())
    bytes += estimateBytes(result);
  // Element-wise work is mostly fused, and a gather reads only what it gives.
  if (isa<MapOp>(op))
    bytes /= 2;
  else if (!isa<GatherOp, SliceOp>(op))
    for (Value operand : getTensorOperands(op))
      bytes += estimateBytes(skipViews(operand));
  const Speeds &speeds = onGpu ? kGpu : kCpu;
  return speeds.secondsToStart +
         std::max(countOperations(op) / speeds.operationsPerSecond, bytes / speeds.bytesPerSecond);
}

double estimateRuns(Operation *op) {
  double runs = 1;
  while ((op = op->getParentOfType<scf::WhileOp>()))
    runs = std::min(runs * kUsualTrips, kMostRuns);
  return runs;
}

std::string describeBytes(double bytes) {
  if (bytes < 1e3)
    return llvm::formatv("{0:f0} B", bytes);
  if (bytes < 1e6)
    return llvm::formatv("{0:f1} kB", bytes / 1e3);
  return bytes < 1e9 ? llvm::formatv("{0:f1} MB", bytes / 1e6).str()
                     : llvm::formatv("{0:f2} GB", bytes / 1e9).str();
}

} // namespace sluice
