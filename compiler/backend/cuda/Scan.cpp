// Scans. CUB takes long rows; elsewhere each thread walks the scanned axis.
#include "compiler/backend/cuda/Sweep.h"
#include "compiler/backend/kernel/Functions.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Functions.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cuda {

static constexpr int64_t kMostStepsToWalk = 64;

static void scanWithCub(Kernel &kernel, ScanOp scan) {
  Ints shape = kernel.sizes.getShape(scan);
  std::string type = describeElement(getElement(scan));
  StringRef combiner = stringifyEnum(scan.getFunction());
  kernel.module.include("Scan.cu");
  kernel.module.source.insert(llvm::formatv("SCAN({0}, {1})", combiner, type));
  auto getName = [&](StringRef step) {
    return kernel.getText(llvm::formatv("{0}_{1}_{2}", step, combiner, type).str());
  };
  launchCopy(kernel, scan.getInput());
  kernel.callRuntime("sluice_gpu_scan",
                     {getName("total"), getName("scan"), kernel.output,
                      kernel.code.toValue(product(ArrayRef(shape).take_front(scan.getAxis()))),
                      kernel.code.toValue(shape[scan.getAxis()])});
}

void emitScanKernel(Kernel &kernel) {
  auto scan = kernel.getAnchor<ScanOp>();
  size_t axis = scan.getAxis();
  Type element = getElement(scan);
  Ints sizes = kernel.sizes.getShape(scan);
  if (product(ArrayRef(sizes).drop_front(axis + 1)).is(1) && !(sizes[axis] <= kMostStepsToWalk).is(1) &&
      !isHalf(element) && !element.isInteger(1))
    return scanWithCub(kernel, scan);

  sizes[axis] = 1;
  launchForEach(kernel, product(sizes), [&](Frame &frame, Int line) {
    Ints shape = frame.evaluator.getShape(scan);
    Int steps = std::exchange(shape[axis], 1);
    Ints start = delinearize(line, shape);
    Value identity = makeScalar(frame.code, getIdentity(scan.getFunction(), element));
    frame.code.forCarrying(0, steps, 1, identity, [&](Int step, ValueRange carried) {
      Coordinates coordinates(start.begin(), start.end());
      coordinates[axis] = step;
      Point point = frame.evaluator.makePoint(scan, coordinates, {});
      Value term = toWidth(frame.code, frame.evaluator.evaluate(scan.getInput(), point), 1);
      Value total = applyFunction(frame.code, scan.getFunction(), element, {carried.front(), term});
      storeElements(frame, total, frame.output, scan, frame.evaluator.getPosition(scan, point), {});
      return Values{total};
    });
  });
}

} // namespace sluice::cuda
