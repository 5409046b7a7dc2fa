#include "tools/sluice/report/Reports.h"

#include "tools/sluice/report/GpuReport.h"
#include "tools/sluice/report/HostReport.h"
#include "tools/sluice/report/MemoryReport.h"
#include "tools/sluice/report/Page.h"
#include "tools/sluice/report/PlacementReport.h"

using namespace mlir;

namespace sluice {

LogicalResult writeReports(Compilation &compilation, const Options &options) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  if (const Distribution &distribution = options.passes.distribution; distribution.isAsked()) {
    if (failed(compilation.runThrough(Phase::Specialize)))
      return failure();
    printPlacementReport(compilation.getModule(), distribution.network, stream);
  }
  if (failed(compilation.runThrough(Phase::Schedule)))
    return failure();
  if (options.reportPage.empty())
    printMemoryReport(compilation.getModule(), stream);
  if (options.target.usesGpu) {
    printGpuReport(compilation.getModule(), stream);
    printHostReport(compilation.getModule(), stream);
  }
  if (!options.reportPage.empty())
    return report(writePage(compilation.getModule(), options, text));
  (options.output.path == "-" ? llvm::errs() : llvm::outs()) << text;
  return success();
}

} // namespace sluice
